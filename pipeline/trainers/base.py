"""What a trainer offers."""

import dataclasses
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import mixing
from mixing.spaces import holds_arrays
from pipeline.config.settings import Conf
from pipeline.learner.protocol import Learner
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.work.plan import Plan
from shards.corpus import Corpus
from shards.errors import InputError

log = logging.getLogger("shardtune")

Corpora = Mapping[str, Corpus]


class Place(NamedTuple):
    """What a learner is made for."""

    part: str  # train, dev or test
    epoch: int
    shard: int


class Trainer:
    train_task = "train"  # the function of pipeline.workers.tasks that trains a shard
    lists_each_epoch = False  # whether `make_lists` must run before sentences are trained on or scored

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    @property
    def conf(self) -> Conf:
        return self.plan.conf

    # In the driver

    def amend(self, **fields: Any) -> None:
        """Complete the plan with what has been found out."""
        self.plan = dataclasses.replace(self.plan, **fields)

    def with_defaults(self) -> Conf:
        """The configuration, with this trainer's values for keys that the user has not set."""
        return self.conf

    def read(self, corpus: Corpus, part: str, path: str | None) -> None:
        """Add the file `path` to the corpus of train, dev or test."""
        raise NotImplementedError

    def inspect(self, corpora: Corpora) -> dict[str, str]:
        """Check the other inputs as far as that is quick, and return their digests. Writes nothing."""
        return {}

    def prepare(self, corpora: Corpora, folder: Path, shared: bool) -> dict[str, str]:
        """Make in `folder` what learners need; with `shared`, for many processes. Becomes `Plan.prepared`."""
        return {}

    def default_start(self) -> Any:
        return mixing.Weights()

    def given_start(self) -> Any:
        """The user's starting weights, if any."""
        if not self.conf.input_weights:
            return None
        model = mixing.load(self.conf.input_weights, encoding=self.conf.encoding)
        if holds_arrays(model) and not self.plan.run.trainer:
            raise InputError(f"{self.conf.input_weights}: holds arrays, which only a trainer of your own can use")
        if not len(model):
            log.warning("%s: holds no weights", self.conf.input_weights)
        if not self.conf.weights_matching:
            return model
        if not isinstance(model, Mapping):
            raise InputError("weights_matching needs a model with names")
        matching = {name: value for name, value in model.items() if re.search(self.conf.weights_matching, name)}
        if not matching:
            log.warning("%s: no name matches '%s'", self.conf.input_weights, self.conf.weights_matching)
        return dict(self.default_start()) | matching if holds_arrays(model) else mixing.Weights(matching)

    @property
    def measure(self) -> str:
        """The name of what `score` gives."""
        raise NotImplementedError

    def score(self, statistics: dict[str, float]) -> float:
        raise NotImplementedError

    def review(self, statistics: dict[str, float]) -> None:
        """Refuse a first epoch in which nothing could have been learned."""

    def review_held_out(self, file: str, statistics: dict[str, float], is_first: bool) -> None:
        """Refuse held-out data that could not be scored."""

    # In a worker

    def settings(self, place: Place) -> Conf:
        """The configuration, with the defaults that only the prepared input can tell."""
        return self.conf

    def learner(self, place: Place, replica: Replica, traces: Traces) -> Learner:
        raise NotImplementedError

    def make_lists(self, place: Place, folder: Path) -> None:
        raise NotImplementedError
