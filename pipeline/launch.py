"""From a request to a finished run: make the plan, claim the folder, prepare, and loop."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import mixing
from mixing import selection
from mixing.files import check_suffix
from mixing.state import save_state
from pipeline.config.conflicts import refuse_conflicts
from pipeline.config.request import Request
from pipeline.epochs import finish, record_start, run_epochs
from pipeline.kinds import make_trainer
from pipeline.planning import Planned, input_files, make_plan
from pipeline.pytorch import require_torch
from pipeline.results import Epoch, Result
from pipeline.run import resume
from pipeline.run.dispatch import Dispatcher, executor_settings, files_of, require_checkpoint
from pipeline.run.driver import Driver
from pipeline.run.folder import START, WorkFolder
from pipeline.run.journal import Journal
from pipeline.run.mix import checkpoint_after
from pipeline.run.outputs import check_output_of_run
from pipeline.run.plan import Plan
from pipeline.run.sentences import Spool
from pipeline.run.trainer import Trainer
from pipeline.run.validate import piece_positions, write_pieces
from pipeline.translation.estimate import epoch_time
from pipeline.translation.neural.reranking import train_sequence_model
from shards.errors import RunError
from shards.executors import EXECUTORS, Executor

log = logging.getLogger("shardtune")


def _planned(request: Request, stack: ExitStack) -> Planned:
    """The quick checks come first, then those that read the inputs."""
    run, root = request.run, Path(request.run.work_dir)
    refuse_conflicts(request)
    if run.neural:
        require_torch("--neural", run.device if run.executor == "local" else "auto")
    selection.parse(run.lplp_args, request.conf.encoding)
    WorkFolder(root).refuse_foreign()
    if run.output:
        check_output_of_run(run.output, WorkFolder(root, run.output.endswith(".npz")), input_files(request))
    nearest = next(folder for folder in (root.absolute(), *root.absolute().parents) if folder.is_dir())
    planned = make_plan(request, Spool(stack, nearest if os.access(nearest, os.W_OK) else None))
    if run.output:
        check_suffix(run.output, arrays=planned.plan.arrays)
        check_output_of_run(run.output, planned.plan.work, planned.files)
    return planned


def _check_state(plan: Plan) -> None:
    """Refuse to go on from damaged weights, and clear away other damaged files, which are then made again."""
    work, finished = plan.work, len(plan.work.history())
    if finished:
        require_checkpoint(plan, checkpoint_after(plan, finished - 1))
    work.audit({finished - 1, finished})


def _save_start(plan: Plan, planned: Planned, weights: Any) -> None:
    work, start = plan.work, checkpoint_after(plan, START)
    if plan.inputs != planned.plan.inputs:  # the run has since replaced the file that its starting weights came from
        return
    if not work.holds(work.root / "start.json", *files_of(plan, start)):
        with work.adding() as staged:
            save_state(planned.state or {}, staged(work.state(plan.conf.optimizer, START)))
            mixing.save(weights, staged(start.weights))


def _prepare(plan: Plan, planned: Planned) -> Trainer:
    """Write all that the first epoch needs."""
    trainer = make_trainer(plan, plan.work)
    default = trainer.prepare(planned.corpora)
    weights = default if planned.start is None else planned.start
    if plan.run.dense_only and (provider := trainer.provider):
        weights = mixing.Weights({name: value for name, value in weights.items() if provider.family_of(name) is None})
    _save_start(plan, planned, weights)
    return trainer


def _start_executor(plan: Plan, planned: Planned) -> Executor:
    pieces = [len(piece_positions(plan, corpus)) for part, corpus in planned.corpora.items() if part != "train"]
    return EXECUTORS[plan.run.executor].start(executor_settings(plan, max([plan.shards, *pieces])))


def launch(request: Request, callback: Callable[[Epoch], object] | None, executor: Executor | None = None) -> Result:
    """Run or resume. Without `executor`, the one that the request names is started."""
    began = time.monotonic()
    with ExitStack() as stack:
        planned = _planned(request, stack)
        stack.enter_context(planned.plan.work.locked())
        try:
            plan = resume.claim(planned.plan, planned.files)
            _check_state(plan)
            trainer = _prepare(plan, planned)
            executor = executor or stack.enter_context(closing(_start_executor(plan, planned)))
            driver = Driver(plan, trainer, planned.corpora, Dispatcher(plan, executor))
            write_pieces(driver)
            unit = "lines" if plan.module else "sentences"
            log.info("tuning on %d %s in %d shard(s)", len(planned.corpora["train"]), unit, plan.shards)
            if len(history := plan.work.history()) < plan.run.epochs:
                for line in epoch_time(plan, planned.corpora, history, trainer):
                    log.info("%s", line)
            journal = Journal(plan, trainer.measure)
            if not journal.has_start:
                record_start(driver, journal, time.monotonic() - began)
            run_epochs(driver, journal, callback)
            if plan.run.neural:
                shared = executor if EXECUTORS[plan.run.executor].runs_in_every_process else None
                train_sequence_model(driver, lambda inner: launch(inner, None, shared).weights)
            return finish(driver, journal)
        except BaseException as error:
            if isinstance(error, RunError | OSError) or not isinstance(error, Exception):
                again = "the same command, without --overwrite," if request.run.overwrite else "the same command"
                kept = f"Finished work is kept in {planned.plan.work.root}. Run {again} again to resume."
                notes = [note for note in getattr(error, "__notes__", []) if not note.endswith("again to resume.")]
                error.__notes__ = [*notes, kept]  # in place of that of the sequence model's run
            raise


def describe_run(request: Request) -> str:
    """What `--dry-run` prints."""
    with ExitStack() as stack:
        planned = _planned(request, stack)
        continued = resume.continued(planned.plan, planned.files)
        lines = [f"{part}: {len(corpus)} sentences of {corpus.name}" for part, corpus in planned.corpora.items()]
        plan, history = (continued, continued.work.history()) if continued else (planned.plan, [])
        estimate = epoch_time(plan, planned.corpora, history)
    run, done = plan.run, len(history)
    lines += [
        f"{plan.shards} shards, epochs {done} to {run.epochs - 1}, in {plan.work.root}",
        f"sync {run.sync}, optimizer {plan.conf.optimizer}, selection '{run.lplp_args}', executor {run.executor}",
        f"each epoch is {EXECUTORS[run.executor].describe(executor_settings(plan, plan.shards), plan.shards)}",
    ]
    return "\n".join(lines + estimate)
