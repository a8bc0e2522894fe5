"""Metrics. Each turns candidates into statistics, from which come gold scores and, summed, a corpus score."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mixing.weights import Vector
from pipeline.config.settings import Conf
from pipeline.metrics.bleu import Bleu
from pipeline.metrics.chrf import Chrf
from pipeline.metrics.preparation import Preparation
from pipeline.metrics.supplied import Supplied
from pipeline.rows import Texts


class Metric(Protocol):
    name: str

    def statistics(self, candidates: Texts, references: list[bytes]) -> NDArray[np.float64]:
        """A row per candidate."""

    def gold(self, statistics: NDArray[np.float64], best: int) -> Vector:
        """Each row's gold score. `best` is the model's choice, which a metric with a context remembers."""

    def corpus_score(self, summed: Vector) -> float: ...


def make_metric(conf: Conf) -> Metric:
    if conf.score == "supplied":
        return Supplied()
    preparation = Preparation.of(conf)
    return Chrf(preparation) if conf.score == "chrf" else Bleu(conf, preparation)
