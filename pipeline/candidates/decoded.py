"""The decoder as a source of candidates."""

from dataclasses import dataclass

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline.config.settings import CandidateOptions
from pipeline.metrics.base import Metric
from pipeline.rows import Candidates, Matrix, Texts
from pipeline.translation.decoder.decoder import Decoder
from pipeline.translation.decoder.markup import parse_segment
from shards.bitext import Sentence


@dataclass(frozen=True)
class DecoderSource:
    """Decodes each sentence afresh. A prepared model leaves out the pair that a training sentence comes from."""

    decoder: Decoder
    options: CandidateOptions
    metric: Metric
    names: NameTable
    file: str | None  # where the sentences came from; their grammars may lie beside it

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

    def held_out(self, sentence: Sentence, weights: Vector) -> Candidates | None:
        texts, features = self.decoder.decode(parse_segment(sentence.source, self.file), self.names, weights)
        return self._scored(sentence, texts, features, weights)

    def _scored(self, sentence: Sentence, texts: Texts, features: Matrix, weights: Vector) -> Candidates | None:
        if not features.rows:
            return None
        statistics = self.metric.statistics(texts, sentence.references)
        return Candidates(texts.text, features, features.scores(weights), np.arange(features.rows), statistics)
