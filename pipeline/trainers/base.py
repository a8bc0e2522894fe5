"""What a trainer offers, with the behaviour of the ranking perceptron as the default."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import mixing
from mixing.spaces import SparseSpace, holds_arrays
from pipeline.candidates import CandidateSource
from pipeline.learner.perceptron import Perceptron, corpus_score
from pipeline.learner.protocol import Learner
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.metrics import Metric, make_metric
from pipeline.plan import Plan
from pipeline.settings import Conf, Run
from shards import streams
from shards.bitext import add_bitext, parallel_blocks
from shards.corpus import Corpus
from shards.errors import InputError
from shards.lines import blocks

log = logging.getLogger("shardtune")

Corpora = Mapping[str, Corpus]


class Place(NamedTuple):
    """What a learner is made for."""

    part: str  # train, dev or test
    epoch: int
    shard: int


def can_average_steps(conf: Conf, run: Run) -> bool:
    return not (run.in_rounds or {"average", "select_weights", "gamma", "rescale", "batch"}.intersection(conf.given))


class Trainer:
    needs_source = True
    train_task = "train"  # the function of pipeline.tasks that trains a shard
    lists_each_epoch = False  # whether `make_lists` must run before sentences are trained on or scored

    def __init__(self, plan: Plan) -> None:
        self.plan, self.conf = plan, plan.conf

    @classmethod
    def with_defaults(cls, conf: Conf, run: Run) -> Conf:
        return conf

    # In the driver

    def read(self, corpus: Corpus, part: str, path: str | None) -> None:
        """Add a bitext, or without `path` the parallel files of the configuration."""
        conf = self.conf
        if path:
            text, name = blocks(path, conf.encoding), streams.label(path)
        elif conf.reference and (conf.source or not self.needs_source):
            text, name = (parallel_blocks(conf.source, conf.reference, conf.encoding), conf.source or conf.reference[0])
        else:
            raise InputError("no input; name a bitext with -i or bitext=, or files with source= and reference=")
        add_bitext(corpus, text, name, conf.max_length, self.needs_source)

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
        return make_metric(self.conf).name

    def score(self, statistics: dict[str, float]) -> float:
        return corpus_score(make_metric(self.conf), statistics)

    def review(self, statistics: dict[str, float]) -> None:
        """Refuse a first epoch in which nothing could have been learned."""

    def review_held_out(self, file: str, statistics: dict[str, float], is_first: bool) -> None:
        if not statistics.get("sentences"):
            raise InputError(f"{file}: no sentence has a parse or a list, so it cannot be scored")
        if is_first and (skipped := statistics.get("skipped")):
            log.warning("%s: %d sentence(s) have no parse or no list, and count as empty translations", file, skipped)

    # In a worker

    def settings(self, place: Place) -> Conf:
        """The configuration, with the defaults that only the prepared input can tell."""
        return self.conf

    def source(self, place: Place, space: SparseSpace, metric: Metric) -> CandidateSource:
        raise NotImplementedError

    def learner(self, place: Place, replica: Replica, traces: Traces) -> Learner:
        assert isinstance(replica.space, SparseSpace)
        metric = make_metric(self.conf)
        return Perceptron(
            self.settings(place), self.source(place, replica.space, metric), metric, replica, traces, place.epoch
        )

    def make_lists(self, place: Place, folder: Path) -> None:
        raise NotImplementedError
