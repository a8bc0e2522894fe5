"""Signs that text which is taken as tokenised is raw."""

import logging
from collections.abc import Sequence

import numpy as np
import regex

from pipeline.metrics.preparation import looks_untokenised, share
from pipeline.translation.text.tokens import PHRASE_LETTERS
from shards.corpus import Corpus

log = logging.getLogger("shardtune")

_SAMPLE, _PLAIN_SHARE = 2000, 0.1
_UNSEGMENTED = regex.compile(
    rf"[\p{{Han}}\p{{Hiragana}}]{{12}}|[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}][、。，]|[{PHRASE_LETTERS}]{{25}}"
)


def looks_unsegmented(sentence: str) -> bool:
    return _UNSEGMENTED.search(sentence) is not None


def has_capitals(sentence: str) -> bool:
    """Whether the sentence is in a script with capitals, and uses them. A Latin name in Japanese text is not enough."""
    words = [word for word in sentence.split() if any(map(str.isalpha, word))]
    cased = [word for word in words if all(c.lower() != c.upper() for c in word if c.isalpha())]
    return sentence != sentence.lower() and len(cased) >= max(2, 0.9 * len(words))


def raw_form(sentences: Sequence[bytes]) -> str | None:
    """What is plainly wrong with sentences that should be tokenised, if anything."""
    for form, looks in (("unsegmented", looks_unsegmented), ("untokenised", looks_untokenised)):
        if share(sentences, looks) > _PLAIN_SHARE:
            return form
    return None


def warn_if_raw(corpus: Corpus, cure: str = "give --languages SRC-TGT, or tokenise it") -> None:
    """For a bitext or for lines of one language."""
    positions = np.arange(0, len(corpus), len(corpus) // _SAMPLE + 1)
    rows = [line.split(b" ||| ") for block in corpus.text(positions) for line in block.splitlines()]
    if form := raw_form([row[0] for row in rows]) or raw_form([row[-1] for row in rows]):
        log.warning(
            "%s: looks %s, but is taken as tokenised, so translations will be worse; %s", corpus.name, form, cure
        )
