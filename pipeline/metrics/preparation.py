"""Making candidates and references comparable before they are scored."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

from pipeline.config.settings import MetricOptions
from pipeline.rows import Texts

log = logging.getLogger("shardtune")


@cache
def _tokenizer(name: str) -> Callable[[str], str]:
    from sacrebleu.metrics.bleu import BLEU

    tokenizer: Callable[[str], str] = BLEU(tokenize=name).tokenizer
    return tokenizer


@dataclass(frozen=True)
class Preparation:
    """What is done to a text before it is scored. Calling it prepares one sentence."""

    lowercase: bool = False
    tokenize: str = "none"
    subwords: str = "none"

    @classmethod
    def of(cls, options: MetricOptions) -> Self:
        return cls(options.lowercase, options.tokenize, options.subwords)

    def join_subwords(self, sentence: bytes) -> bytes:
        if self.subwords == "bpe":
            return sentence.replace(b"@@ ", b"").removesuffix(b"@@")
        if self.subwords == "sentencepiece" and "▁".encode() in sentence:
            return b"".join(sentence.split()).replace("▁".encode(), b" ").strip()
        return sentence

    def __call__(self, sentence: bytes) -> bytes:
        text = self.join_subwords(sentence).decode()
        text = text.lower() if self.lowercase else text
        return (text if self.tokenize == "none" else _tokenizer(self.tokenize)(text)).encode()

    def of_texts(self, texts: Texts) -> Texts:
        return texts if self == _AS_IT_IS else Texts.of(map(self, texts.all()), texts.vocabulary)


_AS_IT_IS = Preparation()


def looks_cased(sentence: str) -> bool:
    return sentence != sentence.lower()


def looks_untokenised(sentence: str) -> bool:
    """Moses's tokeniser writes escapes such as `&apos;`, whose semicolon is no punctuation."""
    return re.search(r"[^\W\d]{2}[.!?]$|[^\W\d][,;!?] ", re.sub(r"&\w+;", "&", sentence)) is not None


def share(sentences: Sequence[bytes], looks: Callable[[str], bool]) -> float:
    return sum(looks(sentence.decode()) for sentence in sentences) / max(1, len(sentences))


_SIGNS: tuple[tuple[Callable[[str], bool], float, str, str], ...] = (
    (looks_cased, 0.5, "are cased", "lowercase=true"),
    (looks_untokenised, 0.5, "are not tokenised", "tokenize=13a"),
    (lambda sentence: "@@ " in sentence, 0.1, "hold BPE subwords", "subwords=bpe"),
    (lambda sentence: "▁" in sentence, 0.1, "hold SentencePiece subwords", "subwords=sentencepiece"),
)


def warn_of_mismatch(candidates: Sequence[bytes], references: Sequence[bytes], prepare: Preparation) -> None:
    """Say where samples of the two sides plainly differ, even after preparation."""
    sides = {"candidates": list(map(prepare, candidates)), "references": list(map(prepare, references))}
    for looks, gap, what, cure in _SIGNS:
        (less, other), (more, side) = sorted((share(texts, looks), side) for side, texts in sides.items())
        if more - less > gap and more > 4 * less:
            log.warning("the %s %s, unlike the %s; consider %s", side, what, other, cure)
