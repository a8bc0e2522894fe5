"""Labels as spans, the schemes that spell spans, and the states of the chain."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray

from shards.errors import InputError

Numbers = NDArray[Any]
Flags = NDArray[np.bool_]

MOST_LABELS = 1000
_MOST_SPLIT = 100  # labels; the time for a token grows with the square of the states
_NOISE = 0.2  # a corpus has a scheme even if it breaks it at this share of its spans

ENDS_SPAN, THEN = "¶", "»"  # in the names of states, and between the two of a pair
_SPAN_LABEL = re.compile(r"([BIMELSU])[-_](.+)", re.DOTALL)
_BIOES = {"M": "I", "L": "E", "U": "S"}


def neighbours(labels: Numbers, starts: Numbers) -> tuple[Numbers, Numbers]:
    """The label before and the one after each token. It is -1 beyond the ends of a sentence."""
    before, after = np.roll(labels, 1), np.roll(labels, -1)
    before[starts[:-1]], after[starts[1:] - 1] = -1, -1
    return before, after


class Spans:
    """Reads labels as conlleval does, and BILOU and BMES as BIOES. Its methods take labels by their numbers.

    A label of another form lies outside all spans, as does -1.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        are_letters = set(labels) <= set("BIMELSUO")
        found = [_SPAN_LABEL.fullmatch(f"{label}-_" if are_letters else label) for label in (*labels, "O")]
        self.types = sorted({match[2] for match in found if match})
        numbers = {name: number for number, name in enumerate(self.types)}
        letters = np.array([_BIOES.get(match[1], match[1]) if match else "O" for match in found])
        self._is = {group: np.isin(letters, list(group)) for group in ("B", "BI", "IE", "ES", "BIES")}
        self.type = np.array([numbers[match[2]] if match else -1 for match in found])
        self.may_go_on = self._is["BI"]

    def continues(self, before: Numbers, after: Numbers) -> Flags:
        """Whether two neighbours are in one span."""
        same: Flags = self._is["BI"][before] & self._is["IE"][after] & (self.type[before] == self.type[after])
        return same

    def bounds(self, labels: Numbers, starts: Numbers) -> tuple[Numbers, Numbers]:
        """The first and the last token of each span."""
        (before, after), inside = neighbours(labels, starts), self.type[labels] >= 0
        return (
            np.flatnonzero(inside & ~self.continues(before, labels)),
            np.flatnonzero(inside & ~self.continues(labels, after)),
        )

    def forbids(self, scheme: str, before: Numbers, after: Numbers) -> Flags:
        """Whether the scheme never has these neighbours."""
        parted = ~self.continues(before, after)
        if scheme == "IOB1":  # B only parts two spans of one type
            return np.asarray(self._is["B"][after] & (self.type[before] != self.type[after]))
        return np.asarray(parted & (self._is["IE"][after] | (self._is["BI"][before] & (scheme == "BIOES"))))

    def scheme(self, pairs: Numbers) -> str | None:
        """That of a corpus in which each label has followed each other so often. The last of both is -1."""
        before, after = np.meshgrid(*[np.arange(len(pairs))] * 2, indexing="ij")
        spans = pairs[self._is["BIES"][after] & ~self.continues(before, after)].sum()
        schemes = ("BIOES",) if self._is["ES"].any() else ("IOB2", "IOB1")
        breaks = {scheme: pairs[self.forbids(scheme, before, after)].sum() for scheme in schemes}
        best = min(schemes, key=breaks.__getitem__)
        is_spelled = self._is["IE"].any() and 2 * np.count_nonzero(self.type >= 0) >= len(self.type) - 2
        return best if is_spelled and breaks[best] <= _NOISE * spans else None


def _state_name(label: str, ends_span: bool = False) -> str:
    return re.sub(f"[%→{THEN}{ENDS_SPAN}]", lambda sign: quote(sign[0]), label) + ENDS_SPAN * ends_span


def label_of_state(name: str) -> str:
    return unquote(name.removesuffix(ENDS_SPAN))


@dataclass(frozen=True)
class States:
    """What the chain can be in at a token. That is a label, but in IOB1 and IOB2 also whether the span ends there.

    The last word of a span thus has weights of its own, as it would in BIOES.
    """

    names: tuple[str, ...]
    scheme: str | None

    @classmethod
    def of(cls, labels: Iterable[str], scheme: str | None, earlier: Sequence[str] = ()) -> Self:
        """The states of these labels, and the `earlier` ones of a model that training goes on from."""
        known = sorted({*labels, *map(label_of_state, earlier)})
        was_split = any(name.endswith(ENDS_SPAN) for name in earlier)
        is_split = was_split or (scheme in ("IOB1", "IOB2") and len(known) <= _MOST_SPLIT)
        ending = [label for label, may in zip(known, Spans(known).may_go_on, strict=False) if may and is_split]
        return cls(tuple(sorted([*map(_state_name, known), *(_state_name(label, True) for label in ending)])), scheme)

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def labels(self) -> list[str]:
        return sorted(set(map(label_of_state, self.names)))

    @cached_property
    def _label_numbers(self) -> dict[str, int]:
        return {label: number for number, label in enumerate(self.labels)}

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    @cached_property
    def label(self) -> Numbers:
        """The number of each state's label."""
        return np.array([self._label_numbers[label_of_state(name)] for name in self.names], np.int32)

    @cached_property
    def _spans(self) -> Spans:
        return Spans(self.labels)

    @cached_property
    def _by_label(self) -> Numbers:
        """For each label, its state within a span and that at the end of one."""
        within = [self._numbers[_state_name(label)] for label in self.labels]
        at_end = [self._numbers.get(self.names[state] + ENDS_SPAN, state) for state in within]
        return np.array([within, at_end], np.int32)

    def gold(self, names: Sequence[str], labels: Numbers, starts: Numbers) -> Numbers:
        """The state of each token, whose label is given by its place in `names`."""
        labels = np.array([self._label_numbers[name] for name in names])[labels]
        goes_on = self._spans.continues(labels, neighbours(labels, starts)[1])
        return np.asarray(np.where(goes_on, *self._by_label[:, labels]))

    @cached_property
    def allowed(self) -> Flags:
        """Which state may follow which, with a last row and column for a sentence's ends. Empty if any may."""
        within, at_end = self._by_label
        if not self.scheme and (within == at_end).all():
            return np.zeros(0, bool)
        before, after = np.meshgrid(*[np.append(self.label, -1)] * 2, indexing="ij")
        allowed = ~self._spans.forbids(self.scheme, before, after) if self.scheme else np.ones(before.shape, bool)
        continues, is_split = self._spans.continues(before, after), within != at_end
        allowed[at_end[is_split]] &= ~continues[at_end[is_split]]
        allowed[within[is_split]] &= continues[within[is_split]]
        return allowed

    def target(self, name: str) -> int:
        """The number of a state or a pair of states, as a feature's name ends in it."""
        states = name.split(THEN)
        if len(states) > 2 or not set(states) <= self._numbers.keys():
            raise InputError(f"has a weight for '{name}', which is no label of this tagger")
        *before, state = (self._numbers[each] for each in states)
        return len(self) * (before[0] + 1) + state if before else state
