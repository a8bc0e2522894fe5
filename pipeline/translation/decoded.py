"""The decoder as a source of candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline.config.settings import Conf
from pipeline.metrics.base import Metric, Table
from pipeline.rows import Candidates, Matrix, Texts, first_of
from pipeline.translation.decoder.decoder import Decoder
from pipeline.translation.decoder.markup import Segment, parse_segment
from pipeline.translation.neural import LIST_SIZE
from shards.bitext import Sentence

if TYPE_CHECKING:
    from pipeline.translation.neural.rescorer import Rescorer
    from pipeline.translation.text.conventions import Conventions


@dataclass(frozen=True)
class DecoderSource:
    """Decodes each sentence afresh. A prepared model leaves out the pair that a training sentence comes from."""

    decoder: Decoder
    options: Conf
    metric: Metric
    names: NameTable
    file: str | None  # where the sentences came from; their grammars may lie beside it
    conventions: "Conventions | None" = None  # set for held-out raw text, whose candidates are joined to be scored
    rescorer: "Rescorer | None" = None  # set if held-out lists are reranked

    def candidates(self, sentence: Sentence, weights: Vector, seed: int) -> Candidates | None:
        texts, features = self.decoder.decode(
            parse_segment(sentence.source, self.file),
            self.names,
            weights,
            self.options.k,
            unique=self.options.unique_kbest,
            sample_seed=seed if self.options.forest_sample else None,
            without=sentence.references[0],
        )
        return self._scored(sentence, texts, features, weights)

    def held_out(self, sentence: Sentence, weights: Vector, whole_list: bool = False) -> Candidates | None:
        segment = parse_segment(sentence.source, self.file)
        if not (words := segment.words.split()):
            return None
        if len(words) <= self.options.max_length:
            return self._scored(sentence, *self._decode(segment, weights, whole_list), weights)
        from pipeline.translation.forms import pieces  # a long line is cut, as in `shardtune translate`

        found = [self._decode(piece, weights, False)[0] for piece in pieces(segment, self.options.max_length)]
        words = [text for texts in found for text in texts.all()]
        no_features = Matrix(np.zeros(0, np.int32), np.zeros(0), np.zeros(2, np.int64))
        return self._scored(sentence, Texts.of([b" ".join(words)], NameTable()), no_features, weights)

    def _decode(self, segment: Segment, weights: Vector, whole_list: bool) -> tuple[Texts, Matrix]:
        k = self.options.k if whole_list else 1
        texts, features = self.decoder.decode(segment, self.names, weights, LIST_SIZE if self.rescorer else k)
        if self.rescorer:
            texts, features = self.rescorer.reranked(segment.words, texts, features, self.names, weights)
            texts, features = (texts, features) if whole_list else first_of(texts, features, 1)
        return texts, features

    def _scored(self, sentence: Sentence, texts: Texts, features: Matrix, weights: Vector) -> Candidates | None:
        if not features.rows:
            return None
        text, statistics = self._statistics(texts, sentence)
        ids, values = features.row(0)
        copied = float(values[ids == self.names.find(b"PassThrough")].sum())
        words = len(parse_segment(sentence.source, self.file).words.split())
        return Candidates(text, features, features.scores(weights), np.arange(features.rows), statistics, words, copied)

    def _statistics(self, texts: Texts, sentence: Sentence) -> tuple[Callable[[int], bytes], Table]:
        """The metric's row for each candidate, after the function that gives a candidate's text as it was scored."""
        if self.conventions is None:
            return texts.text, self.metric.statistics(texts, sentence.references)
        from pipeline.translation.text.translations import held_out_source, raw_references, raw_translations

        joined = raw_translations(self.conventions, held_out_source(sentence.source), texts.all())
        statistics = self.metric.statistics(Texts.of(joined, NameTable()), raw_references(sentence.references))
        return joined.__getitem__, statistics
