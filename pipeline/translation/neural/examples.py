"""From a bitext to what the sequence model is trained on: pieces of words, a size, and batches."""

import io
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import sentencepiece
import torch
from torch import Tensor

from pipeline.translation.neural.network import END, PADDING, Shape

Pair = tuple[bytes, bytes]
Coded = tuple[list[int], list[int]]  # a pair as pieces

_SOURCE_PIECES, _TARGET_PIECES = 32, 16  # for each unit of the width; the output layer costs more than a table
_MOST_LINES = 200_000  # that pieces are learned from
_BATCH_PIECES, _LEAST_BATCHES = 1200, 10
_SIZES = {5000: (32, 1), 50_000: (64, 2), 4_000_000: (128, 2), math.inf: (256, 3)}  # target words → width, layers
_DROPOUT = 0.1
_WORDS_IN_ALL, _EPOCHS = 4_000_000, (4, 20)  # the target words of all epochs together; the least and most epochs


class Size(NamedTuple):
    """What a corpus can bear."""

    width: int
    layers: int
    dropout: float
    epochs: int

    @classmethod
    def of(cls, target_words: int) -> Self:
        epochs = int(np.clip(round(_WORDS_IN_ALL / target_words), *_EPOCHS))
        width, layers = next(size for most, size in _SIZES.items() if target_words < most)
        return cls(width, layers, _DROPOUT, epochs)


def _learned(lines: Sequence[bytes], size: int) -> bytes:
    texts, model = [line.decode() for line in lines[:: len(lines) // _MOST_LINES + 1]], io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type="bpe",
        vocab_size=size + len(set("".join(texts))),
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        split_by_unicode_script=False,
        max_sentence_length=1 << 20,
        pad_id=PADDING,
        eos_id=END,
        bos_id=-1,
        control_symbols=["<forward>", "<backward>"],
        unk_id=4,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


class Pieces:
    """Cuts the words of either side into the pieces that the network knows."""

    def __init__(self, source: bytes, target: bytes) -> None:
        """The two are SentencePiece's models."""
        self.models = source, target
        self.source, self.target = (sentencepiece.SentencePieceProcessor(model_proto=each) for each in self.models)

    @classmethod
    def learn(cls, pairs: Sequence[Pair], size: Size) -> Self:
        sources, targets = zip(*pairs, strict=True)
        return cls(_learned(sources, _SOURCE_PIECES * size.width), _learned(targets, _TARGET_PIECES * size.width))

    def coded(self, pairs: Sequence[Pair]) -> list[Coded]:
        return [(self.source.encode(source), self.target.encode(target)) for source, target in pairs]

    def shape(self, size: Size) -> Shape:
        return Shape(len(self.source), len(self.target), size.width, size.layers, size.dropout)


def batch_size(pairs: Sequence[Coded]) -> int:
    """So many pairs have the pieces of a batch, on average."""
    most = min(_BATCH_PIECES, sum(len(target) for _, target in pairs) // _LEAST_BATCHES)
    return max(1, round(most * len(pairs) / sum(map(_cost, pairs))))


def _cost(pair: Coded) -> int:
    return max(len(pair[0]) // 2, len(pair[1])) + 1


def length(pair: Coded) -> int:
    """Orders pairs roughly by the length of their source, and then by that of their target."""
    return round(6 * math.log(len(pair[0]) + 1)) * 100_000 + len(pair[1])


def parts(pairs: Sequence[Coded]) -> Iterator[Sequence[Coded]]:
    """A batch of long pairs is padded in several parts."""
    size = max(1, 2 * _BATCH_PIECES // max(map(_cost, pairs)))
    return (pairs[start : start + size] for start in range(0, len(pairs), size))


def _padded(rows: Sequence[list[int]]) -> Tensor:
    longest = max(map(len, rows))
    return torch.tensor([[*row, END, *[PADDING] * (longest - len(row))] for row in rows])


def tensors(pairs: Sequence[Coded]) -> tuple[Tensor, Tensor]:
    """The arguments of `Network.loss`."""
    sources, targets = zip(*pairs, strict=True)
    return _padded(sources), torch.cat([_padded(targets), _padded([target[::-1] for target in targets])], 1)
