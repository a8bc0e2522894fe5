"""Training in one process, as `dtrain` does."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import mixing
from mixing.spaces import SparseSpace
from mixing.state import save_state
from pipeline.config.settings import Conf, Run
from pipeline.inputs import Inputs, read_inputs
from pipeline.learner.passes import run_passes
from pipeline.learner.protocol import Learner
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.trainers.base import Place
from pipeline.work.plan import Plan
from shards.corpus import Corpus, Line
from shards.errors import InputError
from shards.progress import progress_bar

log = logging.getLogger("shardtune")


def _learner(inputs: Inputs, stack: ExitStack) -> Learner:
    trainer, conf, place = inputs.trainer, inputs.trainer.conf, Place("train", 0, 0)
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    trainer.amend(prepared=trainer.prepare(inputs.corpora, scratch, shared=False))
    replica = Replica(space := SparseSpace(), trainer.settings(place))
    replica.load(inputs.starting_weights(), inputs.state)
    return trainer.learner(place, replica, Traces.opened(space.names, conf.output_raw, conf.output_updates, stack))


def _train(learner: Learner, conf: Conf, corpus: Corpus) -> Any:
    seen, size = 0, conf.used(len(corpus))

    def lines() -> Iterator[Line]:
        nonlocal seen
        for line in islice(corpus, size):
            yield line
            seen += 1
            watch()

    with progress_bar("training", size * conf.iterations, lambda: seen) as watch:
        return run_passes(learner, conf, lines, lambda iteration: f"weights.{iteration}.gz")


def train_alone(conf: Conf) -> None:
    if conf.decoder_command:
        raise InputError("decoder_command runs once per epoch, so it needs 'parallelize'")
    plan = Plan(conf, Run())
    plan.check_outputs(conf.output, conf.adadelta_output, conf.output_raw, conf.output_updates)
    with ExitStack() as stack:
        inputs = read_inputs(plan, stack, None)
        learner = _learner(inputs, stack)
        weights = _train(learner, inputs.trainer.conf, inputs.corpora["train"])
    if skipped := learner.figures.statistics.get("skipped"):
        log.warning("skipped %d sentence(s) that have no parse or no list", skipped / conf.iterations)
    if not conf.disable_learning:
        inputs.trainer.review(learner.figures.statistics)
    if conf.adadelta_output:
        save_state(learner.replica.state(), conf.adadelta_output)
    mixing.save(weights, conf.output)
    log.info("final weights: %s", "standard output" if conf.output == "-" else conf.output)
