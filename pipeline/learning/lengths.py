"""The figures that show what is wrong with translations: their length, unknown words, and scores by sentence length.

A learner adds them to its statistics under the names here. The table of epochs and the report read them back.
"""

import bisect
from collections.abc import Mapping

LENGTH, REFERENCE_LENGTH = "length", "reference length"  # of the best candidates, as the metric counts
SOURCE_WORDS, UNKNOWN_WORDS = "source words", "unknown words"

_LONGEST = (10, 20, 30, 50)  # words, in each band but the last
BANDS = (*(f"{low + 1} to {high}" for low, high in zip((0, *_LONGEST), _LONGEST, strict=False)), f"over {_LONGEST[-1]}")

Statistics = Mapping[str, float]


def _quotient(statistics: Statistics, part: str, whole: str) -> float | None:
    return statistics.get(part, 0) / statistics[whole] if statistics.get(whole) else None


def length_ratio(statistics: Statistics) -> float | None:
    """Below 1, the translations are shorter than their references."""
    return _quotient(statistics, LENGTH, REFERENCE_LENGTH)


def unknown_share(statistics: Statistics) -> float | None:
    """The share of the source words that the decoder copied instead of translating them."""
    return _quotient(statistics, UNKNOWN_WORDS, SOURCE_WORDS)


def in_band(words: float, statistics: Statistics) -> dict[str, float]:
    """The statistics of a sentence of so many words, under names that add up only with those of its band."""
    band = BANDS[bisect.bisect_left(_LONGEST, words)]
    return {f"{band}: {name}": value for name, value in statistics.items()}


def of_band(band: str, statistics: Statistics) -> dict[str, float]:
    """The reverse of `in_band`."""
    prefix = f"{band}: "
    return {name.removeprefix(prefix): value for name, value in statistics.items() if name.startswith(prefix)}
