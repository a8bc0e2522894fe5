"""All that a translation model for raw text stores about its two languages."""

import dataclasses
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from pipeline.translation.text.casing import Style, learn_styles
from pipeline.translation.text.joining import Joiner
from pipeline.translation.text.scripts import Transcriber, learn_scripts
from pipeline.translation.text.segmenter import MECAB
from pipeline.translation.text.splitting import Language, Splitter
from pipeline.translation.text.tokens import Punctuation
from shards import streams
from shards.errors import InputError

log = logging.getLogger("shardtune")

_VERSION = 1


@dataclass(frozen=True)
class Conventions:
    """How sources are split, and how translations are split for training and joined for reading."""

    source: Language
    target: Language
    target_scripts: list[str]
    target_styles: dict[Style, Style]  # by the style of the source

    @classmethod
    def learn(cls, codes: tuple[str, str], pairs: Sequence[tuple[str, str]]) -> Self:
        """From raw sentence pairs. The same pairs always give the same conventions."""
        sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
        source, target = Language.learn(codes[0], True, sources), Language.learn(codes[1], False, targets)
        return cls(source, target, learn_scripts(targets), learn_styles(pairs))

    def to_bytes(self) -> bytes:
        return json.dumps({"version": _VERSION, **dataclasses.asdict(self)}, ensure_ascii=False).encode()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = json.loads(content)
        if stored.pop("version") != _VERSION:
            raise ValueError("another version")
        for side in ("source", "target"):
            stored[side] = Language(**stored[side] | {"punctuation": Punctuation(*stored[side]["punctuation"])})
        return cls(**stored)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        content = b"".join(streams.chunks(path))
        try:
            return cls.from_bytes(content)
        except (ValueError, AttributeError, KeyError, TypeError):
            cause = "is damaged, or from a later version of shardtune"
            raise InputError(f"{path}: {cause}; prepare the model again") from None

    @property
    def codes(self) -> tuple[str, str]:
        return self.source.code, self.target.code

    @property
    def scoring_tokeniser(self) -> str:
        """sacrebleu's default for the target. Where that would find no words, characters are compared."""
        if self.target.code == "ko" and not find_spec("mecab_ko"):
            log.warning("scores use 13a, as sacrebleu's default for Korean needs: pip install 'sacrebleu[ko]'")
            return "13a"
        by_code = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
        return by_code.get(self.target.code, "char" if self.target.segmenter else "13a")

    @cached_property
    def source_splitter(self) -> Splitter:
        return Splitter(self.source)

    @cached_property
    def target_splitter(self) -> Splitter:
        return Splitter(self.target)

    @cached_property
    def joiner(self) -> Joiner:
        return Joiner(self.target, Transcriber(self.target_scripts, self.source.segmenter == MECAB))
