"""From settings to a finished run: check all inputs, claim the folder, prepare, and loop."""

import dataclasses
import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import mixing
from mixing import selection
from mixing.spaces import holds_arrays
from mixing.state import State, load_state, save_state
from pipeline import digests, resume
from pipeline.arguments import BATCH_EXECUTORS
from pipeline.corpora import read_corpora
from pipeline.dispatch import Dispatcher, batch_executor, start_executor
from pipeline.driver import Driver, piece_positions, shard_positions
from pipeline.epochs import run_epochs
from pipeline.journal import Journal
from pipeline.learner.optimizers import make_optimizer
from pipeline.plan import Plan
from pipeline.results import Epoch, Result
from pipeline.settings import SELECTION
from pipeline.trainers import trainer_class
from pipeline.trainers.base import Corpora, Trainer
from pipeline.workfolder import START
from shards.errors import InputError, RunError
from shards.executors.protocol import Executor

log = logging.getLogger("shardtune")


@dataclasses.dataclass(frozen=True)
class _Checked:
    """A plan whose inputs have been read. Nothing has been written yet."""

    plan: Plan
    trainer: Trainer
    corpora: Corpora
    start: Any  # None unless the user gave weights, or the trainer is theirs
    state: State | None


def _check(plan: Plan, stack: ExitStack) -> _Checked:
    kind, plan = trainer_class(plan), plan.without_pipes(stack)
    plan = dataclasses.replace(plan, conf=kind.with_defaults(plan.conf, plan.run))
    conf, run, trainer = plan.conf, plan.run, kind(plan)
    chosen = selection.parse(run.lplp_args, conf.encoding)
    plan.work.refuse_foreign()
    if run.output and Path(run.output).parent != plan.work.root:
        plan.check_outputs(run.output)
    spool = next(
        folder for folder in (plan.work.root.absolute(), *plan.work.root.absolute().parents) if folder.is_dir()
    )
    corpora = stack.enter_context(read_corpora(plan, trainer, spool if os.access(spool, os.W_OK) else None))
    inputs = {f"the {part} input": corpus.digest() for part, corpus in corpora.items() if part != "test"}
    inputs |= trainer.inspect(corpora)
    if isinstance(chosen, selection.Named):
        inputs["the file of feature names"] = digests.of_parts(sorted(chosen.names))
    if (start := trainer.given_start()) is not None:
        inputs["the file of starting weights"] = digests.of_model(start)
    elif run.trainer:
        start = trainer.default_start()
    if state := conf.adadelta_input and load_state(conf.adadelta_input, make_optimizer(conf).state):
        inputs["the starting optimizer state"] = digests.of_parts(map(digests.of_model, state.values()))
    arrays = start is not None and holds_arrays(start)
    if run.output and arrays != (Path(run.output).suffix == ".npz"):
        raise InputError(f"--output {run.output}: arrays are saved as .npz, and sparse weights under any other suffix")
    shards = len(shard_positions(plan, corpora["train"], 0))
    if shards < run.shards:
        log.info("note: %d lines make only %d shards, not %d", len(corpora["train"]), shards, run.shards)
    run = dataclasses.replace(run, lplp_args=run.lplp_args or (None if arrays else SELECTION))
    plan = dataclasses.replace(plan, run=run, inputs=inputs, shards=shards, arrays=arrays)
    return _Checked(plan, trainer, corpora, start, state or None)


def _prepare(checked: _Checked) -> tuple[Plan, Trainer]:
    plan = resume.claim(checked.plan)
    work = plan.work
    plan = dataclasses.replace(plan, prepared=checked.trainer.prepare(checked.corpora, work.prepared, shared=True))
    if not work.weights(START).exists():
        save_state(checked.state or {}, work.state(plan.conf.optimizer, START))
        mixing.save(checked.trainer.default_start() if checked.start is None else checked.start, work.weights(START))
    plan.save()
    return plan, checked.trainer


def describe_run(plan: Plan) -> str:
    """What `--dry-run` prints."""
    with ExitStack() as stack:
        checked = _check(plan, stack)
        plan, run = checked.plan, plan.run
        done = len(plan.work.history()) if resume.earlier_run(plan) else 0
        lines = [f"{part}: {len(corpus)} sentences of {corpus.name}" for part, corpus in checked.corpora.items()]
    lines += [
        f"{plan.shards} shards, epochs {done} to {run.epochs - 1}, in {plan.work.root}",
        f"sync {run.sync}, optimizer {plan.conf.optimizer}, selection '{run.lplp_args}', executor {run.executor}",
    ]
    if run.executor in BATCH_EXECUTORS:
        return "\n".join([*lines, "each epoch is one job:", batch_executor(plan).describe(plan.shards)])
    return "\n".join([*lines, f"each epoch is {plan.shards} tasks, such as shard.0.0.gz -> weights.0.0.gz"])


def launch(plan: Plan, callback: Callable[[Epoch], object] | None, executor: Executor | None = None) -> Result:
    began = time.monotonic()
    with ExitStack() as stack:
        checked = _check(plan, stack)
        stack.enter_context(plan.work.locked())
        try:
            plan, trainer = _prepare(checked)
            held_out = [len(piece_positions(corpus)) for part, corpus in checked.corpora.items() if part != "train"]
            executor = executor or stack.enter_context(closing(start_executor(plan, max([plan.shards, *held_out]))))
            driver = Driver(plan, trainer, checked.corpora, Dispatcher(plan, executor))
            driver.write_held_out()
            log.info("tuning on %d sentences in %d shard(s)", len(checked.corpora["train"]), plan.shards)
            return run_epochs(driver, Journal(plan, trainer.measure, time.monotonic() - began), callback)
        except BaseException as error:
            if isinstance(error, RunError | OSError) or not isinstance(error, Exception):
                again = "the same command, without --overwrite," if plan.run.overwrite else "the same command"
                error.add_note(f"Finished work is kept in {plan.work.root}. Run {again} again to resume.")
            raise
