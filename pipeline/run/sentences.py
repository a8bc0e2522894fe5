"""Reading the sentences of train, dev and test into corpora."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TypeVar

from pipeline.config.keyfile import listed_files
from pipeline.config.kind import Part
from pipeline.config.request import Request
from shards import streams
from shards.bitext import EVERY_LINE, add_bitext, parallel_blocks
from shards.corpus import Corpus
from shards.errors import InputError
from shards.lines import blocks

C = TypeVar("C", bound=Corpus)

NO_INPUT = "no input; name a bitext with -i or bitext=, or files with source= and reference="


class ModelText(Corpus):
    """Training pairs, with what else goes into a translation model that is built from them."""

    def __init__(self, name: str, folder: Path | None = None) -> None:
        super().__init__(name, folder)
        self.monolingual: list[Corpus] = []
        self.conventions: bytes | None = None  # those of raw text, as the model stores them

    def new_monolingual(self, name: str) -> Corpus:
        self.monolingual.append(self._open.enter_context(Corpus(name, self.folder)))
        return self.monolingual[-1]


class Spool(NamedTuple):
    """Where the text of corpora waits, in files without names, until `stack` closes."""

    stack: ExitStack
    folder: Path | None  # None for the system's temporary folder

    def corpus(self, part: Part, kind: type[C]) -> C:
        """An empty corpus for `part`, named after its first file."""
        name = part.source_file or (part.references[0] if part.references else "the input")
        corpus = kind(streams.label(name), self.folder)
        self.stack.enter_context(corpus)
        return corpus


def bitexts_of(part: Part, encoding: str) -> list[str]:
    """The one bitext of a part, or under `-s 0` one for each shard; none if it has parallel files."""
    if not part.bitext:
        return []
    return listed_files(part.bitext, encoding) if part.lists_shards else [part.bitext]


def read_sentences(request: Request, spool: Spool) -> dict[str, Corpus]:
    """Each part's sources and references, from bitexts or from parallel files."""
    corpora, encoding = {}, request.conf.encoding
    for name, part in request.parts.items():
        corpus = corpora[name] = spool.corpus(part, ModelText if name == "train" else Corpus)
        limit = request.conf.max_length if name == "train" else EVERY_LINE
        if part.bitext:
            for path in bitexts_of(part, encoding):
                add_bitext(corpus, blocks(path, encoding), streams.label(path), limit, needs_source=True)
        elif part.source and part.references:
            text = parallel_blocks(part.source, part.references, encoding)
            add_bitext(corpus, text, part.source, limit, needs_source=True)
        else:
            raise InputError(NO_INPUT)
    return corpora
