"""Masks: the tokens that stand for text which is no language. The model learns where each kind goes, not what it says.

The decoder keeps every mask, and those of one order in their order, so the text is put back by counting.
"""

from collections.abc import Iterable
from typing import NamedTuple


class Mask(NamedTuple):
    """How the decoder treats a kind of span. `role` names a `_native.MaskRole`."""

    order: int
    role: str = "PLAIN"


IN_ORDER = 0  # the order of all that a program takes by its position

# Models store these names. Their first four letters differ, as the aligner sees no more.
MASKS = {
    "string": Mask(IN_ORDER),
    "count": Mask(IN_ORDER),
    "tag": Mask(IN_ORDER),
    "open": Mask(IN_ORDER, "OPENING"),
    "close": Mask(IN_ORDER, "CLOSING"),
    "break": Mask(IN_ORDER, "WALL"),
    "named": Mask(1),
    "flag": Mask(2),
    "path": Mask(3),
    "address": Mask(4),
    "code": Mask(5),
    "small": Mask(6),
    "year": Mask(7),
    "number": Mask(8),
}


def token_of(kind: str) -> str:
    return f"⟦{kind}⟧"


def given_token(words: Iterable[str]) -> str:
    """A source token that the decoder can translate only as these words."""
    return "".join(f"\1{word}" for word in words)


def given_words(tokens: Iterable[str]) -> set[str]:
    """Those of each `given_token` among the tokens."""
    return {word for token in tokens if token[0] == "\1" for word in token.split("\1")}
