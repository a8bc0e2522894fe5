"""The built-in trainer, which learns to rank the candidates of each sentence."""

import dataclasses
import logging
from abc import abstractmethod

import mixing
from pipeline.config.request import Request
from pipeline.config.settings import Conf
from pipeline.learning.figures import Figures, Measure, Place
from pipeline.learning.losses import LOSSES
from pipeline.learning.protocol import Learner
from pipeline.learning.ranking import RankingLearner
from pipeline.learning.replica import Replica
from pipeline.learning.traces import Traces
from pipeline.metrics import make_metric
from pipeline.metrics.base import Metric, from_figures
from pipeline.rows import CandidateSource
from pipeline.run.folder import WorkFolder
from pipeline.run.trainer import Trainer
from pipeline.translation.neural import FEATURES, has_neural_features
from shards.errors import InputError

log = logging.getLogger("shardtune")


class RankingTrainer(Trainer):
    """Puts a provider's candidates, a metric and a loss together into a learner."""

    def __init__(self, request: Request, work: WorkFolder) -> None:
        super().__init__(request, work)
        self.provider = self

    @abstractmethod
    def open(self, place: Place, replica: Replica, metric: Metric) -> CandidateSource:
        """The candidates of a shard or a held-out piece, with features numbered as in `replica`."""

    @abstractmethod
    def family_of(self, feature: str) -> str | None:
        """The family of a sparse feature, such as its template; None for a dense one. Known once it has prepared."""

    def given_start(self) -> mixing.Weights | None:
        """The weights of an earlier run's sequence model are of no use without that model."""
        start = super().given_start()
        if start is None or self._request.uses_lists or not has_neural_features(start):
            return start  # type: ignore[no-any-return]
        log.info("note: the weights of the sequence model in %s are left out", self._conf.input_weights)
        return mixing.Weights({name: value for name, value in start.items() if name not in FEATURES})

    def learner(self, place: Place, conf: Conf, replica: Replica, traces: Traces) -> Learner:
        # Raw text is split already where it is trained on. Only held-out candidates are joined and tokenised anew.
        is_split = conf.languages and place.part == "train"
        metric = make_metric(
            dataclasses.replace(conf, tokenize="none") if is_split else conf, held_out=place.part != "train"
        )
        source = self.provider.open(place, replica, metric)
        if place.part == "train" and not conf.learn_dense:
            replica.freeze(name for name in replica.model(for_file=False) if self.provider.family_of(name) is None)
        return RankingLearner(conf, source, metric, LOSSES[conf.loss](conf, metric), replica, traces, place.epoch)

    @property
    def measure(self) -> Measure:
        metric = make_metric(self._conf)
        return Measure(metric.title, metric.higher_is_better, metric.decimals)

    def training_score(self, figures: Figures) -> float | None:
        metric = make_metric(self._conf)
        if metric.trains_on_corpus_score and len(summed := from_figures(figures.statistics)):
            return metric.corpus_score(summed)
        return super().training_score(figures)

    def score(self, figures: Figures, file: str) -> float:
        if not figures.statistics.get("sentences"):
            raise InputError(f"{file}: no sentence has a parse or a list, so it cannot be scored")
        return make_metric(self._conf).corpus_score(from_figures(figures.statistics))

    def review(self, figures: Figures) -> None:
        if figures.statistics.get("rankable"):
            return
        if self._request.uses_lists:
            raise InputError(
                "no sentence gives a pair, so nothing can be learned: in each list, all candidates have the same gold "
                "score, or cut leaves none. Check that lists and references match, and try cut=0"
            )
        if not figures.statistics.get("sentences"):
            raise InputError("no sentence has a parse; check the grammar, or set add_pass_through_rules=true")
        log.warning("no sentence has two candidates that make a pair, so nothing is learned; try cut=0")
