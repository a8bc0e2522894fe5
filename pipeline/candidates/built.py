"""Candidates from our decoder, with a translation model that is built from the training bitext."""

import logging

import mixing
from pipeline.candidates.decoder import DecoderProvider
from pipeline.candidates.provider import Checked, Corpora
from pipeline.candidates.sentences import Spool, read_sentences
from pipeline.config.resolve import Facts
from pipeline.work import digests
from shards.errors import InputError

log = logging.getLogger("shardtune")


class BuiltProvider(DecoderProvider):
    """Builds the translation model in the work folder. From then on it is like one that the user has named."""

    @property
    def _main_ini(self) -> str:
        return str(self._work.model / "cdec.ini")

    def check(self, spool: Spool) -> Checked:
        corpora = read_sentences(self._request, spool)
        if any(b"<seg grammar" in block for block in corpora["train"].text()):
            raise InputError(f"{corpora['train'].name}: its sentences name grammars, so set decoder_conf too")
        files = {"alignment": self._conf.alignment, "language_model": self._conf.lm}
        found = {id: digests.of_file(path) for id, path in files.items() if path}
        return Checked(corpora, found, Facts(prepared_model=True))

    def prepare(self, corpora: Corpora) -> mixing.Weights:
        from pipeline.translation.model.prepare import Recipe, prepare_model  # no worker needs this

        conf = self._conf
        if conf.lm:
            log.info("note: leave-one-out cannot apply to %s; it should not be trained on this bitext", conf.lm)
        recipe = Recipe(conf.alignment, conf.lm, encoding=conf.encoding, processes=self._request.run.processes_at_once)
        prepare_model(corpora["train"], self._work.model, recipe)
        return super().prepare(corpora)
