"""Making candidates and references comparable before they are scored."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Self

import numpy as np

from pipeline.metrics.options import MetricOptions
from pipeline.rows import Texts
from shards.errors import InputError

log = logging.getLogger("shardtune")

_UNSEGMENTED = re.compile("[一-鿿ぁ-ゖ]{12}|[一-鿿ぁ-ヺ][、。，]|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{25}")
_PLAIN_SHARE = 0.1  # of raw sentences, about three quarters show a sign of it, and of tokenised ones next to none


@cache
def tokenizer(name: str) -> Callable[[str], str]:
    """One of sacrebleu's."""
    from sacrebleu.metrics.bleu import BLEU

    try:
        tokenize: Callable[[str], str] = BLEU(tokenize=name).tokenizer
    except RuntimeError:
        raise InputError(f"tokenize={name} needs more packages: pip install 'sacrebleu[{name[:2]}]'") from None
    if name != "13a":
        return tokenize
    # No rule of 13a looks past a space, and the candidates of a sentence share most of their words.
    of_word = lru_cache(maxsize=200_000)(tokenize)
    return lambda sentence: " ".join(map(of_word, sentence.split()))


@dataclass(frozen=True)
class Preparation:
    """What is done to a text before it is scored. Calling it prepares one sentence."""

    lowercase: bool = False
    tokenize: str = "none"
    subwords: str = "none"
    all_spaces: bool = False  # whether spaces outside ASCII part words too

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
        text = text if self.tokenize == "none" else tokenizer(self.tokenize)(text)
        return (" ".join(text.split()) if self.all_spaces else text).encode()

    def of_texts(self, texts: Texts) -> Texts:
        if self == _AS_IT_IS or (self == _ONLY_SPLIT and not _has_other_spaces(texts)):
            return texts
        return Texts.of(map(self, texts.all()), texts.vocabulary)


_AS_IT_IS, _ONLY_SPLIT = Preparation(), Preparation(all_spaces=True)


def _has_other_spaces(texts: Texts) -> bool:
    return re.search(r"\s", texts.vocabulary.pack(np.unique(texts.words)).decode()) is not None


def looks_cased(sentence: str) -> bool:
    return sentence != sentence.lower()


def looks_untokenised(sentence: str) -> bool:
    """Moses's tokeniser writes escapes such as `&apos;`, whose semicolon is no punctuation."""
    return re.search(r"[^\W\d]{2}[.!?]$|[^\W\d][,;!?] ", re.sub(r"&\w+;", "&", sentence)) is not None


def looks_unsegmented(sentence: str) -> bool:
    """A long run of Chinese characters and hiragana, or of Thai, Lao, Burmese or Khmer, or a word glued to its stop."""
    return _UNSEGMENTED.search(sentence) is not None


def raw_form(sentences: Sequence[bytes]) -> str | None:
    """What is plainly wrong with sentences that are taken as tokenised, if anything."""
    for form, looks in (("unsegmented", looks_unsegmented), ("untokenised", looks_untokenised)):
        if share(sentences, looks) > _PLAIN_SHARE:
            return form
    return None


def bleu_tokenizer(candidates: Sequence[bytes], references: Sequence[bytes], file: str) -> str:
    """The default of `tokenize` for BLEU: sacrebleu's own for raw text, and none for text that is tokenised."""
    forms = {raw_form(side[:2000]) for side in (candidates, references)}
    if "unsegmented" in forms:
        cure = "give --tokenize zh, ja-mecab or char, or none to take it as it is"
        raise InputError(f"{file}: BLEU needs words, but the text is not split into any; {cure}")
    return "13a" if "untokenised" in forms else "none"


def share(sentences: Sequence[bytes], looks: Callable[[str], bool]) -> float:
    return sum(looks(sentence.decode()) for sentence in sentences) / max(1, len(sentences))


_SIGNS: tuple[tuple[Callable[[str], bool], float, str, str], ...] = (
    (looks_cased, 0.5, "are cased", "lowercase=true"),
    (looks_untokenised, 0.5, "are not tokenised", "tokenize=13a"),
    (lambda sentence: "@@ " in sentence, 0.1, "hold BPE subwords", "subwords=bpe"),
    (lambda sentence: "▁" in sentence, 0.1, "hold SentencePiece subwords", "subwords=sentencepiece"),
)


def check_alike(candidates: Sequence[bytes], references: Sequence[bytes], prepare: Preparation) -> None:
    """Say where samples of the two sides plainly differ, even after preparation. Subwords are refused."""
    sides = {"candidates": candidates, "references": references}
    prepared = {side: list(map(prepare, texts)) for side, texts in sides.items()}
    joined = {side: list(map(prepare.join_subwords, texts)) for side, texts in sides.items()}  # 13a would split @@
    for looks, gap, what, cure in _SIGNS:
        samples = joined if (of_subwords := cure.startswith("subwords")) else prepared
        (less, other), (more, side) = sorted((share(texts, looks), side) for side, texts in samples.items())
        if more - less > gap and more > 4 * less:
            if of_subwords:
                raise InputError(f"the {side} {what}, unlike the {other}; have them joined with {cure}")
            log.warning("the %s %s, unlike the %s; consider %s", side, what, other, cure)
