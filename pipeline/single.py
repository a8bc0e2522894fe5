"""Training in one process, as `dtrain` does."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any

import mixing
from mixing.spaces import SparseSpace
from mixing.state import save_state
from pipeline.config.conflicts import refuse_conflicts
from pipeline.config.settings import Conf
from pipeline.kinds import KINDS, make_trainer
from pipeline.learning.figures import Place
from pipeline.learning.optimizers import state_parts
from pipeline.learning.passes import run_passes
from pipeline.learning.protocol import LineLearner
from pipeline.learning.replica import Replica
from pipeline.learning.traces import Traces
from pipeline.run.folder import WorkFolder
from pipeline.run.online import OnlineTrainer
from pipeline.run.outputs import check_outputs, state_files
from pipeline.run.planning import Planned, input_files, make_plan
from pipeline.run.sentences import Spool
from shards import access, temporary
from shards.corpus import Corpus, Line
from shards.progress import progress_bar

log = logging.getLogger("shardtune")


def _learner(trainer: OnlineTrainer, planned: Planned, stack: ExitStack) -> LineLearner:
    conf, default_start = planned.plan.conf, trainer.prepare(planned.corpora)
    replica = Replica(SparseSpace(), conf)
    replica.load(default_start if planned.start is None else planned.start, planned.state)
    if conf.pull_to_start:
        replica.pull_towards(replica.model())
    traces = Traces.opened(replica.names, conf.output_raw, conf.output_updates, stack)
    return trainer.learner(Place("train", 0, 0), conf, replica, traces)


def _kept(iteration: int) -> str:
    return f"weights.{iteration}.gz"


def _train(learner: LineLearner, conf: Conf, corpus: Corpus) -> Any:
    seen, size = 0, conf.used(len(corpus))

    def lines() -> Iterator[Line]:
        nonlocal seen
        for line in islice(corpus, size):
            yield line
            seen += 1
            watch()

    with progress_bar("training", size * conf.iterations, lambda: seen) as watch:
        return learner.replica.model(run_passes(learner, conf, lines, _kept))


def _outputs(conf: Conf) -> list[tuple[str, str]]:
    """Each key that has a file written, and that file."""
    named = [(key, getattr(conf, key)) for key in ("output", "output_raw", "output_updates")]
    state = [path for path in state_files(conf.adadelta_output, state_parts(conf)) if path.endswith(".gz")]
    kept = [_kept(iteration) for iteration in range(conf.iterations)] if conf.keep else []
    named += [("adadelta_output", path) for path in state]
    named += [("keep", path) for path in kept if path != conf.output]
    return [(key, path) for key, path in named if path]


def train_alone(conf: Conf) -> None:
    request = KINDS.request(conf)
    refuse_conflicts(request)
    check_outputs(_outputs(conf), input_files(request))
    with ExitStack() as stack:
        planned = make_plan(request, Spool(stack, None), make_trainer)
        check_outputs(_outputs(conf), planned.files)
        stack.enter_context(access.like(planned.files.paths, planned.plan.work.root))
        # Only a translation model that is built outlives the process.
        work = WorkFolder(planned.plan.work.root, scratch=stack.enter_context(temporary.folder("alone.")))
        trainer = make_trainer(planned.plan, work)
        assert isinstance(trainer, OnlineTrainer)
        learner = _learner(trainer, planned, stack)
        weights = _train(learner, planned.plan.conf, planned.corpora["train"])
    if skipped := learner.figures.statistics.get("skipped"):
        log.warning("skipped %d sentence(s) that have no parse or no list", skipped / conf.iterations)
    if not conf.disable_learning:
        trainer.review(learner.figures)
    if conf.adadelta_output:
        save_state(learner.replica.result().state, conf.adadelta_output)
    mixing.save(weights, conf.output)
    log.info("final weights: %s", "standard output" if conf.output == "-" else conf.output)
