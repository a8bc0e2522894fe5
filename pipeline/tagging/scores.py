"""Accuracy, and F1 of spans as conlleval counts them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.tagging.labels import Numbers, Spans

Statistics = Mapping[str, float]
_COUNTS = ("gold", "found", "right")


class Counted(NamedTuple):
    """Of tokens or of spans: those of the reference, those of the tagger, and those of both."""

    classes: Sequence[str]  # labels, or types of spans
    tokens: tuple[Numbers, Numbers, Numbers]  # where each begins
    numbers: tuple[Numbers, Numbers, Numbers]  # and its class

    def statistics(self) -> dict[str, float]:
        """Sums such as `gold NP`, which add up over pieces."""
        counts = [np.bincount(each, minlength=len(self.classes)).tolist() for each in self.numbers]
        by_name = (
            (f"{kind} {name}", n)
            for kind, row in zip(_COUNTS, counts, strict=True)
            for name, n in zip(self.classes, row, strict=True)
        )
        return {key: count for key, count in by_name if count}

    def by_sentence(self, starts: Numbers) -> Numbers:
        """A row of the three counts for each sentence."""
        return np.column_stack([np.diff(np.searchsorted(tokens, starts)) for tokens in self.tokens]).astype(np.float64)


def count_tokens(labels: Sequence[str], gold: Numbers, found: Numbers, starts: Numbers) -> Counted:
    everywhere, right = np.arange(len(gold)), np.flatnonzero(gold == found)
    return Counted(labels, (everywhere, everywhere, right), (gold, found, gold[right]))


def count_spans(labels: Sequence[str], gold: Numbers, found: Numbers, starts: Numbers) -> Counted:
    spans = Spans(labels)
    (gold_first, gold_last), (first, last) = spans.bounds(gold, starts), spans.bounds(found, starts)
    gold_ends = np.full(len(gold), -1)
    gold_ends[gold_first] = gold_last
    right = first[(gold_ends[first] == last) & (spans.type[gold[first]] == spans.type[found[first]])]
    types = spans.type[gold[gold_first]], spans.type[found[first]], spans.type[found[right]]
    return Counted(spans.types, (gold_first, first, right), types)


class Score(NamedTuple):
    """The counts of one class, or of all. The shares are in percent. For all tokens, each of them is the accuracy."""

    name: str
    gold: float
    found: float
    right: float

    @property
    def precision(self) -> float:
        return 100 * self.right / max(1, self.found)

    @property
    def recall(self) -> float:
        return 100 * self.right / max(1, self.gold)

    @property
    def f1(self) -> float:
        return 200 * self.right / max(1, self.gold + self.found)


def by_class(statistics: Statistics) -> Iterator[Score]:
    names = {found[1] for key in statistics if (found := re.fullmatch("(?:gold|found) (.*)", key, re.DOTALL))}
    return (Score(name, *(statistics.get(f"{kind} {name}", 0) for kind in _COUNTS)) for name in sorted(names))


def overall(statistics: Statistics) -> Score:
    scores = list(by_class(statistics))
    return Score("all", *(sum(getattr(score, kind) for score in scores) for kind in _COUNTS))
