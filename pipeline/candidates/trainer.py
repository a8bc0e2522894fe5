"""The trainer that learns to rank the candidates of each sentence."""

import dataclasses
import itertools
import logging
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import mixing
from mixing.refining import Gather
from mixing.results import Mixed, Origin
from mixing.selection import BySpread
from mixing.spaces import Ids, Space
from mixing.weights import Vector
from pipeline.candidates.objectives import GivenLists
from pipeline.candidates.summing import SummedLoss
from pipeline.config.settings import Conf
from pipeline.learning.columns import FamilyOf, Lists
from pipeline.learning.dense import shown_weights
from pipeline.learning.figures import Figures, Measure, Place, Scored
from pipeline.learning.losses import LOSSES
from pipeline.learning.ranking import RankingLearner
from pipeline.learning.refining import HeldShard, Objective
from pipeline.learning.replica import Replica
from pipeline.learning.traces import Traces
from pipeline.metrics import make_metric
from pipeline.metrics.base import Metric, from_figures
from pipeline.metrics.bootstrap import p_value
from pipeline.rows import CandidateSource
from pipeline.run.attempt import Attempt
from pipeline.run.folder import START
from pipeline.run.online import OnlineTrainer
from shards.errors import InputError

if TYPE_CHECKING:
    from pipeline.run.folder_driver import FolderDriver

log = logging.getLogger("shardtune")


class RankingTrainer(OnlineTrainer):
    """Puts candidates, a metric and a loss together into a learner. A subclass says where the candidates come from."""

    lists_follow_weights = False  # whether other weights bring other candidates at once, as a decoder's do

    @abstractmethod
    def open(self, place: Place, replica: Replica, metric: Metric) -> CandidateSource:
        """The candidates of a shard or a held-out piece, with features numbered as in `replica`."""

    @abstractmethod
    def family_of(self, feature: str) -> str | None:
        """The family of a sparse feature, such as its template; None for a dense one. Known once it has prepared."""

    def spreads(self, space: Space, ids: Ids) -> Vector:
        """How far each feature varies within a list, for `normalize`; zero where that is not known."""
        return np.zeros(len(ids))

    def first_weights(self, weights: Any) -> Any:
        if not self._request.run.dense_only:
            return weights
        return mixing.Weights({name: value for name, value in weights.items() if self.family_of(name) is None})

    def metric_of(self, place: Place, conf: Conf) -> Metric:
        """Raw text is split already where it is trained on. Only the user's held-out text is joined and tokenised."""
        is_split = conf.languages and (place.part == "train" or place.part not in self._request.parts)
        options = dataclasses.replace(conf, tokenize="none") if is_split else conf
        return make_metric(options, held_out=place.part != "train")

    def learner(self, place: Place, conf: Conf, replica: Replica, traces: Traces) -> RankingLearner:
        metric = self.metric_of(place, conf)
        if place.part == "train" and not conf.learn_dense:
            replica.freeze(name for name in replica.model(for_file=False) if self.family_of(name) is None)
        source = self.open(place, replica, metric)
        return RankingLearner(conf, source, metric, LOSSES[conf.loss](conf, metric), replica, traces, place.epoch)

    def dense_among(self, space: Space, weights: Vector) -> Ids:
        """The dense features that have a weight."""
        ids = np.flatnonzero(weights)
        return ids.compress([self.family_of(name) is None for name in space.model(ids, weights[ids])])

    def centre(self, space: Space) -> Vector:
        """Where the penalty of refining pulls the features of `space`: to the starting weights."""
        ids, values = space.copy().locate(mixing.load(self._work.weights(START)))
        return np.bincount(ids, values, len(space))[: len(space)].astype(np.float64)

    def objective(self, origin: Origin, conf: Conf, shards: Sequence[HeldShard], gather: Gather) -> Objective:
        conf, space = dataclasses.replace(conf, match_length=False), origin.space  # the loss must stay the same
        replica, spreads = self._replica(origin, conf, 1.0, 0), self.spreads(space, np.arange(len(space)))
        learners = [self.learner(shard.place, conf, replica, Traces(replica.names)) for shard in shards]
        lists = GivenLists(learners, shards, SummedLoss(conf, learners[0].metric), np.where(spreads > 0, spreads, 1.0))
        frozen = np.zeros(0, np.intp) if conf.learn_dense else self.dense_among(space, origin.weights)
        return lists.objective(origin.weights, self.centre(space), frozen, gather)

    def mixer(self, **options: Any) -> mixing.Mixer:
        mixer = super().mixer(is_dense=lambda name: self.family_of(name) is None, **options)
        if self._conf.normalize:
            mixer.selection = BySpread(mixer.selection, self.spreads)
        return mixer

    def searched_families(self, attempt: Attempt) -> FamilyOf:
        """How the line search groups the features."""
        return self.family_of

    def gather(self, attempt: Attempt) -> None:
        """In a worker: find the lists of one piece for the line search."""
        learner, arguments, (_, epoch, piece) = self.scorer(attempt), attempt.task.arguments, attempt.place
        assert isinstance(learner, RankingLearner)
        found = learner.lists(itertools.islice(attempt.piece, 0, None, arguments["every"]))
        lists = Lists.of(found, learner.replica.names, learner.replica.weights, self.searched_families(attempt))
        lists.save(attempt.out.trial_lists(epoch, arguments["round"], piece))
        attempt.finish(learner.figures)

    def search(self, driver: "FolderDriver", epoch: int, mixed: Mixed) -> tuple[Mixed, Scored | None]:
        from pipeline.candidates.search import search_mixed

        return search_mixed(driver, self, epoch, mixed) if self._conf.line_search else (mixed, None)

    @property
    def measure(self) -> Measure:
        metric = make_metric(self._conf)
        return Measure(metric.title, metric.higher_is_better, metric.decimals)

    def training_score(self, figures: Figures) -> float | None:
        metric = make_metric(self._conf)
        if metric.trains_on_corpus_score and len(summed := from_figures(figures.statistics)):
            return metric.corpus_score(summed)
        return super().training_score(figures)

    def score(self, figures: Figures, file: str, warn: bool = False) -> float:
        if not figures.statistics.get("sentences"):
            raise InputError(f"{file}: no sentence has a parse or a list, so it cannot be scored")
        if warn and (skipped := figures.statistics.get("skipped")):
            log.warning("%s: %d sentence(s) have no parse or no list, and count as empty translations", file, skipped)
        return make_metric(self._conf).corpus_score(from_figures(figures.statistics))

    def p_value(self, before: Scored, after: Scored) -> float:
        return p_value(make_metric(self._conf), *(np.array(each.figures.by_sentence) for each in (before, after)))

    def shown_weights(self, weights: Any) -> dict[str, float]:
        return shown_weights(weights, self._conf.print_weights, self.family_of)

    def review(self, figures: Figures) -> None:
        if not figures.statistics.get("rankable"):
            raise InputError(
                "no sentence gives a pair, so nothing can be learned: in each list, all candidates have the same gold "
                "score, or cut leaves none. Check that lists and references match, and try cut=0"
            )
