"""What lists from a file and lists from a command share: both reach the learner through a store."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from mixing.spaces import Ids, Space, SparseSpace
from mixing.weights import Vector
from pipeline.candidates.trainer import RankingTrainer
from pipeline.config.request import Request
from pipeline.learning.figures import Place
from pipeline.learning.replica import Replica
from pipeline.lists.features import Added, model_feature, named_kinds
from pipeline.lists.model_scores import ModelScores
from pipeline.lists.parsed import ParsedLists
from pipeline.lists.store import Store, StoreSource, write_store
from pipeline.metrics import make_metric
from pipeline.metrics.base import Metric
from pipeline.metrics.preparation import Preparation
from pipeline.rows import CandidateSource
from pipeline.rows.kinds import FeatureKinds
from pipeline.run import digests
from pipeline.run.folder import WorkFolder
from pipeline.run.inputs import Digests
from shards.bitext import Sentence


class StoreTrainer(RankingTrainer):
    """Writes and opens stores. A subclass says where its lists come from, and which store holds a place's."""

    def __init__(self, request: Request, work: WorkFolder) -> None:
        super().__init__(request, work)
        self._store = lru_cache(maxsize=3)(Store)

    @abstractmethod
    def _stem(self, place: Place) -> Path: ...

    def _digests(self) -> Digests:
        found = {f"scoring_model:{number}": each.model.digest for number, each in enumerate(self._models.values(), 1)}
        return found | ({"language_model": digests.of_file(self._conf.lm)} if self._conf.lm else {})

    @cached_property
    def _models(self) -> dict[str, ModelScores]:
        """By the names of their features."""
        folder, prepare = None if self._request.alone else self._work.subfolder("scores"), Preparation.of(self._conf)
        device = self._request.run.device
        return {model_feature(name, prepare): ModelScores(name, device, folder) for name in self._conf.scoring_model}

    def _added_kinds(self) -> list[str]:
        """What `features` adds to the lists. An unknown one is refused."""
        return named_kinds(self._conf.features, bool(self._conf.lm))

    def _write_store(
        self, part: str, stem: Path, lists: ParsedLists, sentences: Iterable[Sentence], has_source: bool
    ) -> None:
        conf = self._conf
        added = Added.of(self._added_kinds(), Preparation.of(conf), conf.lm, conf.encoding, has_source=has_source)
        added = added.with_models(self._models, has_source=has_source)
        write_store(stem, lists, sentences, added, make_metric(conf, held_out=part != "train"))

    def _present_store(self) -> Store:
        """The training lists of the epoch under way."""
        return self._store(self._stem(Place("train", len(self._work.history()), 0)))

    @cached_property
    def _kinds(self) -> tuple[frozenset[str], FeatureKinds]:
        kinds = self._store(self._stem(Place("train", 0, 0))).kinds
        return frozenset(kinds.dense), kinds

    def family_of(self, feature: str) -> str | None:
        dense, kinds = self._kinds
        return None if feature in dense else kinds.family(feature)

    def spreads(self, space: Space, ids: Ids) -> Vector:
        assert isinstance(space, SparseSpace)
        store = self._present_store()
        numbers = store.numbers.copy().add(space.names.pack(ids))
        return np.append(store.spreads, 0.0).take(numbers, mode="clip")

    def open(self, place: Place, replica: Replica, metric: Metric) -> CandidateSource:
        source = StoreSource(self._store(self._stem(place)), replica.names, self._conf.k, self._conf.unique_kbest)
        if self._conf.normalize:
            replica.normalize(source.spreads)
        return source
