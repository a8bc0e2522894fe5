"""A slice of the training pairs that stands in for dev. It stays in the translation model, but is not trained on."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from mixing.weights import Vector
from pipeline.metrics.bleu import CORPUS_ORDER
from pipeline.rows import Candidates
from pipeline.translation.decoded import DecoderSource
from shards.bitext import Sentence
from shards.corpus import Corpus, Positions
from shards.errors import InputError

_SHARE, _MOST = 6, 1500  # every sixth pair, up to so many
_LEAST_OF_SAMPLE = 300  # a small --sample has a smaller slice, as that is decoded several times in each epoch
_LEAST_SOURCES = 120  # a slice of fewer could judge nothing


def can_hold_out(corpus: Corpus) -> bool:
    """Whether it has enough different sources, with references that are long enough for BLEU to be above zero."""
    sources = set[bytes]()
    for sentence in map(Sentence.of, corpus):
        if len(sentence.references[0].split()) >= CORPUS_ORDER:
            sources.add(sentence.source)
        if len(sources) == _LEAST_SOURCES:
            return True
    return False


def slice_size(sources: int, trained: int) -> int:
    """For a corpus with so many different sources, of whose pairs an epoch takes `trained`."""
    return min(sources // _SHARE, _MOST, max(_LEAST_OF_SAMPLE, trained // 3))


def slice_of(corpus: Corpus, seed: int, sample: int | None) -> tuple[Positions, Positions]:
    """The positions of the slice, whose sources all differ, and those of all lines that have one of these sources."""
    key = seed.to_bytes(4)
    digests = (hashlib.blake2b(Sentence.of(line).source, digest_size=8, key=key).digest() for line in corpus)
    marks = np.frombuffer(b"".join(digests), "<u8")
    distinct, firsts = np.unique(marks, return_index=True)
    if not (size := slice_size(len(distinct), sample or len(corpus))):
        raise InputError(f"{corpus.name}: has too few different sources to hold some out; give --dev")
    return np.sort(firsts[:size]), np.flatnonzero(marks < distinct[size])


def copy_lines(source: Corpus, positions: Positions, target: Corpus) -> None:
    """The lines are numbered anew."""
    text = b"".join(source.text(positions))
    sizes = np.array([len(line) + 1 for line in text.split(b"\n")[:-1]], np.int32)
    target.append(text, np.arange(len(positions)), sizes, source.lengths[positions])
    target.end_part(len(positions))


@dataclass(frozen=True)
class LeftOutSource:
    """Decodes held-out sentences as training sentences are: the model forgets the pair that each comes from."""

    source: DecoderSource

    def candidates(self, sentence: Sentence, weights: Vector, seed: int) -> Candidates | None:
        return self.source.candidates(sentence, weights, seed)

    def held_out(self, sentence: Sentence, weights: Vector, whole_list: bool = False) -> Candidates | None:
        conf = self.source.options
        options = replace(conf, k=conf.k if whole_list else 1, unique_kbest=True, forest_sample=False)
        return replace(self.source, options=options).candidates(sentence, weights, 0)
