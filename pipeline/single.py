"""Training in one process, as `dtrain` does."""

import dataclasses
import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import mixing
from mixing.spaces import SparseSpace
from mixing.state import load_state, save_state
from pipeline.corpora import read_corpora
from pipeline.learner.passes import run_passes
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.plan import Plan
from pipeline.progress import progress_bar
from pipeline.settings import Conf, Run
from pipeline.trainers import trainer_class
from pipeline.trainers.base import Place
from shards import streams
from shards.corpus import Line
from shards.errors import InputError

log = logging.getLogger("shardtune")


def train_alone(conf: Conf) -> None:
    if conf.decoder_command:
        raise InputError("decoder_command runs once per epoch, so it needs 'parallelize'")
    kind = trainer_class(Plan(conf, Run()))
    plan = Plan(conf := kind.with_defaults(conf, Run()), Run())
    plan.check_outputs(conf.output, conf.adadelta_output, conf.output_raw, conf.output_updates)
    with ExitStack() as stack:
        trainer = kind(plan := plan.without_pipes(stack))
        corpora = stack.enter_context(read_corpora(plan, trainer, None))
        trainer.inspect(corpora)
        start = trainer.given_start()
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        trainer.plan = dataclasses.replace(plan, prepared=trainer.prepare(corpora, scratch, shared=False))
        replica = Replica(space := SparseSpace(), trainer.settings(place := Place("train", 0, 0)))
        state = load_state(conf.adadelta_input, replica.state_parts) if conf.adadelta_input else None
        replica.load(trainer.default_start() if start is None else start, state)
        raw, updates = (
            stack.enter_context(streams.writing(p)) if p else None for p in (conf.output_raw, conf.output_updates)
        )
        learner = trainer.learner(place, replica, Traces(space.names, raw, updates))

        seen, size = 0, min(len(corpora["train"]), conf.stop_after or len(corpora["train"]))

        def lines() -> Iterator[Line]:
            nonlocal seen
            for line in islice(corpora["train"], size):
                yield line
                seen += 1
                watch()

        with progress_bar("training", size * conf.iterations, lambda: seen) as watch:
            weights = run_passes(learner, conf, lines, lambda iteration: f"weights.{iteration}.gz")
    if skipped := learner.figures.statistics.get("skipped"):
        log.warning("skipped %d sentence(s) that have no parse or no list", skipped / conf.iterations)
    if not conf.disable_learning:
        trainer.review(learner.figures.statistics)
    if conf.adadelta_output:
        save_state(replica.state(), conf.adadelta_output)
    mixing.save(weights, conf.output)
    log.info("final weights: %s", "standard output" if conf.output == "-" else conf.output)
