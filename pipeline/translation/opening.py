"""Opening a cdec.ini: the one place where the decoder meets a prepared translation model."""

import logging
from collections.abc import Callable

from pipeline import _native
from pipeline.lm import files
from pipeline.run import digests
from pipeline.translation.decoder.decoder import Decoder
from pipeline.translation.decoder.ini import Ini
from pipeline.translation.text.masks import MASKS, token_of
from shards import flatfile
from shards.errors import in_file
from shards.lines import UTF8

log = logging.getLogger("shardtune")


class CorpusIndex:
    """The indexed bitext that `corpus_index` names, as the decoder's `RuleCorpus`."""

    def __init__(self, path: str, ini: Ini) -> None:
        self._about, self._tables = flatfile.load(path)
        self._path, self._ini = path, ini

    def rule_source(self, workspace: _native.Workspace) -> _native.RuleSource:
        ini = self._ini
        with in_file(self._path):
            return _native.Extractor(
                self._tables,
                workspace,
                ini.split_unknown_words,
                ini.pass_through_common_words,
                ini.extra_rule_features,
                ini.min_rule_share,
                ini.keep_names_and_numbers,
            )

    def is_counted_in(self, language_model: str, class_map: str | None) -> bool:
        about = flatfile.load(language_model)[0]
        if about["corpus"] != self._about["corpus"]:
            return False
        if about.get("classes") != (class_map and digests.of_file(class_map)):
            log.warning("%s: was counted with another class map, so leave-one-out cannot apply to it", language_model)
            return False
        return True


def open_decoder(
    ini: Ini, encoding: str = UTF8, open_model: Callable[[str], _native.NgramModel] = files.open_model
) -> Decoder:
    """A decoder with the grammars, the corpus index and the language models that `ini` names."""
    corpus = CorpusIndex(ini.corpus_index, ini) if ini.corpus_index else None
    decoder = Decoder(ini, encoding, open_model, corpus)
    for kind, mask in MASKS.items() if ini.raw_text else ():
        decoder.add_mask(token_of(kind), *mask)
    return decoder
