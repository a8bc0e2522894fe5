"""Candidates from our decoder, with a translation model that is built from the training bitext."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import mixing
from pipeline.config.catalogue import Catalogue
from pipeline.config.conflicts import refuse_conflicts
from pipeline.config.request import Request
from pipeline.config.settings import Conf
from pipeline.run import digests, inputs
from pipeline.run.folder import WorkFolder
from pipeline.run.sentences import ModelText, Spool, read_sentences
from pipeline.run.trainer import Checked, Corpora
from pipeline.translation.held_out import can_hold_out
from pipeline.translation.kind import TRANSLATION, ModelFacts
from pipeline.translation.model import MODEL_FOLDER
from pipeline.translation.trainer import DecoderTrainer
from shards import access, streams
from shards.bitext import add_lines
from shards.errors import InputError

if TYPE_CHECKING:  # no worker builds a model or reads the user's text, so those modules are imported late
    from pipeline.translation.model.prepare import Recipe

log = logging.getLogger("shardtune")


def _read(request: Request, spool: Spool, work: WorkFolder | None = None) -> tuple[Corpora, ModelFacts]:
    """All text of a model that is to be built. The training corpus is a `ModelText`."""
    from pipeline.translation.model.language_model import refuse_bitext
    from pipeline.translation.text.signs import warn_if_raw

    conf = request.conf
    if conf.languages:
        from pipeline.translation.raw import earlier_conventions, read_raw

        corpora, conventions = read_raw(request, spool, earlier_conventions(request, work) if work else None)
        return corpora, ModelFacts(
            prepared_model=True, languages=conf.languages, tokenize=conventions.scoring_tokeniser
        )
    corpora = read_sentences(request, spool)
    train = corpora["train"]
    assert isinstance(train, ModelText)
    for path in conf.monolingual:
        text = train.new_monolingual(streams.label(path))
        add_lines(text, path, conf.encoding)
        refuse_bitext(text)
    for corpus in (*corpora.values(), *train.monolingual):
        warn_if_raw(corpus)
    return corpora, ModelFacts(prepared_model=True)


def _build(corpora: Corpora, root: Path, recipe: "Recipe") -> None:
    from pipeline.translation.model.prepare import prepare_model

    train = corpora["train"]
    assert isinstance(train, ModelText)
    prepare_model(train, root, replace(recipe, monolingual=tuple(train.monolingual), raw_text=train.conventions))


def build_alone(conf: Conf, root: Path, recipe: "Recipe") -> None:
    """`shardtune prepare`: build the translation model in `root` just as a run does."""
    from pipeline.translation.model.prepare import check_recipe

    if not (conf.bitext or (conf.source and conf.reference)):
        raise InputError("name either a BITEXT, or --source and --reference")
    kinds = Catalogue(TRANSLATION)
    request = kinds.request(conf, kinds.read_run({"processes_at_once": recipe.processes} if recipe.processes else {}))
    refuse_conflicts(request)
    check_recipe(root, recipe, files := [conf.bitext or conf.source or "", *conf.reference, *conf.monolingual])
    with ExitStack() as stack, access.like([*files, *recipe.own_files], root):
        _build(_read(request, Spool(stack, None))[0], root, recipe)


class BuiltTrainer(DecoderTrainer):
    """Builds the translation model in the work folder. From then on it is like one that the user has named."""

    @property
    def _main_ini(self) -> str:
        return str(self._work.subfolder(MODEL_FOLDER) / "cdec.ini")

    def check(self, spool: Spool) -> Checked:
        self._check_torch()
        files = {"alignment": self._conf.alignment, "language_model": self._conf.lm}
        found = {id: digests.of_file(path) for id, path in files.items() if path}
        corpora, facts = _read(self._request, spool, self._work)
        train = corpora["train"]
        assert isinstance(train, ModelText)
        if any(b"<seg grammar" in block for block in train.text()):
            raise InputError(f"{train.name}: its sentences name grammars, so set decoder_conf too")
        found |= {f"monolingual:{number}": text.digest() for number, text in enumerate(train.monolingual, 1)}
        if train.conventions:
            found["conventions"] = digests.of_bytes(train.conventions)
        return Checked(corpora, found, replace(facts, can_hold_out=can_hold_out(train)))

    def prepare(self, corpora: Corpora) -> mixing.Weights:
        from pipeline.translation.model.prepare import Recipe

        conf = self._conf
        if conf.lm:
            log.info("note: leave-one-out cannot apply to %s; it should not be trained on this bitext", conf.lm)
        recipe = Recipe(conf.alignment, conf.lm, encoding=conf.encoding, processes=self._request.run.processes_at_once)
        _build(corpora, self._work.subfolder(MODEL_FOLDER), recipe)
        if not self._request.alone:
            self._refuse_changed_model()
        return super().prepare(corpora)

    def _refuse_changed_model(self) -> None:
        """A user may edit the translation model between runs, but not within one."""
        found, before = self._digests_of_inis(), self._work.read("run.model")
        if before is None:
            self._work.write("run.model", found)
        elif changes := inputs.differences(before, found):
            ini = self._inis[self._main_ini]
            paths = {f"decoder_file:{kind.replace(' ', '_')}:1": path for kind, path in ini.files_by_kind()}
            paths |= {"decoder_conf:1": self._main_ini, "decoder_weights:1": ini.weights or self._main_ini}
            first = next(id for id in found | before if found.get(id) != before.get(id))
            raise InputError(
                f"{paths.get(first, self._main_ini)}: is damaged, or was edited after the run began ({changes[0]}); "
                "restore it, remove it to have it made again, or start again with --overwrite"
            )
