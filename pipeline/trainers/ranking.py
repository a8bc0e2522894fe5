"""What all trainers of the ranking perceptron share, wherever their candidates come from."""

import logging

from mixing.spaces import SparseSpace
from pipeline.config.settings import Conf
from pipeline.learner.perceptron import Perceptron, corpus_score
from pipeline.learner.protocol import Learner
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.metrics import Metric, make_metric
from pipeline.rows import CandidateSource
from pipeline.trainers.base import Place, Trainer
from shards import streams
from shards.bitext import add_bitext, parallel_blocks
from shards.corpus import Corpus
from shards.errors import InputError
from shards.lines import blocks

log = logging.getLogger("shardtune")


class RankingTrainer(Trainer):
    needs_source = True

    def steadied(self, conf: Conf) -> Conf:
        """Average over steps and match the references' length, unless the user's settings rule it out."""
        averages = not {"average", "select_weights", "gamma", "rescale", "batch"}.intersection(conf.given)
        return conf.with_defaults(
            average_steps=averages and not self.plan.run.in_rounds,
            match_length=conf.score == "nakov" and "nakov_fix" not in conf.given,
        )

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

    @property
    def measure(self) -> str:
        return make_metric(self.conf).name

    def score(self, statistics: dict[str, float]) -> float:
        return corpus_score(make_metric(self.conf), statistics)

    def review_held_out(self, file: str, statistics: dict[str, float], is_first: bool) -> None:
        if not statistics.get("sentences"):
            raise InputError(f"{file}: no sentence has a parse or a list, so it cannot be scored")
        if is_first and (skipped := statistics.get("skipped")):
            log.warning("%s: %d sentence(s) have no parse or no list, and count as empty translations", file, skipped)

    def source(self, place: Place, space: SparseSpace, metric: Metric) -> CandidateSource:
        raise NotImplementedError

    def learner(self, place: Place, replica: Replica, traces: Traces) -> Learner:
        assert isinstance(replica.space, SparseSpace)
        metric = make_metric(self.conf)
        return Perceptron(
            self.settings(place), self.source(place, replica.space, metric), metric, replica, traces, place.epoch
        )
