"""Signs that text which is taken as tokenised is raw."""

import logging

import numpy as np

from pipeline.metrics.preparation import raw_form
from shards.corpus import Corpus

log = logging.getLogger("shardtune")

_SAMPLE = 2000


def has_capitals(sentence: str) -> bool:
    """Whether the sentence is in a script with capitals, and uses them. A Latin name in Japanese text is not enough."""
    words = [word for word in sentence.split() if any(map(str.isalpha, word))]
    cased = [word for word in words if all(c.lower() != c.upper() for c in word if c.isalpha())]
    return sentence != sentence.lower() and len(cased) >= max(2, 0.9 * len(words))


def warn_if_raw(corpus: Corpus, cure: str = "give --languages SRC-TGT, or tokenise it") -> None:
    """For a bitext or for lines of one language."""
    positions = np.arange(0, len(corpus), len(corpus) // _SAMPLE + 1)
    rows = [line.split(b" ||| ") for block in corpus.text(positions) for line in block.splitlines()]
    if form := raw_form([row[0] for row in rows]) or raw_form([row[-1] for row in rows]):
        log.warning("%s: looks %s, but is taken as tokenised; %s", corpus.name, form, cure)
