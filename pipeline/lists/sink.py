"""What a format of lists is, and where it puts what it reads."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from pipeline._native import ListParser
from shards.errors import bad_line
from shards.lines import Block

GOLD = "gold"  # the feature that holds a supplied gold score

FIRST_NAMED = 2**31  # until a file is read, the lists whose ids are no small numbers are numbered from here


class Candidate(NamedTuple):
    """One candidate, as a format hands it to the sink."""

    sentence: int
    words: bytes
    features: Mapping[str, float]
    total: float = math.nan  # NaN if the list gives none; a candidate whose total is -inf is skipped


@dataclass
class Sink:
    """Where a format puts what it finds. Some lists bring their sources and references along."""

    parser: ListParser
    documents: dict[int, bytes] | None = None  # if they are wanted: the candidates' own ids, by their place in the file
    sources: dict[int, bytes] = field(default_factory=dict)
    references: dict[int, bytes] = field(default_factory=dict)
    named: dict[bytes, int] = field(default_factory=dict)  # the numbers of the ids that are text
    first_without_text: int = 0  # the line of such a candidate

    def number(self, id: bytes) -> int:
        return self.named.setdefault(id, FIRST_NAMED + len(self.named))

    def name_next(self, document: bytes | None) -> None:
        """Give the candidate that is added next an id of its own."""
        if document and self.documents is not None:
            self.documents[self.parser.candidates] = document

    def add(self, file: str, line: int, candidate: Candidate) -> None:
        """The values must be finite floats."""
        sentence, words, features, total = candidate
        names = "\0".join([*features, ""])
        if "" in features or names.count("\0") != len(features):
            raise bad_line(file, line, "a feature's name is empty, or holds NUL")
        try:
            self.parser.add(file, line, sentence, words, names.encode(), list(features.values()), total)
        except UnicodeEncodeError:  # JSON can spell half of a surrogate pair
            raise bad_line(file, line, "a feature's name is not valid Unicode") from None


class Format(ABC):
    """Reads one file of lists. There is a new one for each file, so it may keep state between blocks."""

    writers: ClassVar[str]  # who writes this format, for the message about a file that has none
    score: ClassVar[str | None] = None  # the default of that option for its lists, if it has one of its own

    def __init__(self, path: str, encoding: str) -> None:
        self._path, self._encoding = path, encoding
        self.beside: str | None = None  # another file that it has read
        self.by_hand = False  # whether users write it themselves, so that no decoder's habits can be counted on

    @staticmethod
    @abstractmethod
    def recognises(first_line: bytes, text: bytes) -> bool:
        """Whether a file has this format, given its first line that is not blank and a block near its start."""

    @abstractmethod
    def read(self, block: Block, sink: Sink) -> None:
        """Hand the block's candidates to the sink."""

    def finish(self, sink: Sink) -> None:  # noqa: B027
        """Hand over what has been held back, at the end of the file."""
