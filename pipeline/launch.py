"""From settings to a finished run: check all inputs, claim the folder, prepare, and loop."""

import dataclasses
import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

import mixing
from mixing import selection
from mixing.spaces import holds_arrays
from mixing.state import save_state
from pipeline.config.resolve import BATCH_EXECUTORS
from pipeline.config.settings import SELECTION
from pipeline.driver import Driver, piece_positions, shard_positions
from pipeline.epochs import run_epochs
from pipeline.inputs import Inputs, read_inputs
from pipeline.results import Epoch, Result
from pipeline.work import digests, resume
from pipeline.work.folder import START
from pipeline.work.journal import Journal
from pipeline.work.plan import Plan
from pipeline.workers.dispatch import Dispatcher, batch_executor, start_executor
from shards.errors import InputError, RunError
from shards.executors.protocol import Executor

log = logging.getLogger("shardtune")


def _digests(inputs: Inputs, chosen: selection.Selection) -> dict[str, str]:
    """Of all that must be the same when the run is resumed."""
    found = {f"the {part} input": corpus.digest() for part, corpus in inputs.corpora.items() if part != "test"}
    found |= inputs.trainer.plan.inputs
    if inputs.trainer.conf.input_weights:
        found["the file of starting weights"] = digests.of_model(inputs.start)
    if inputs.state:
        found["the starting optimizer state"] = digests.of_parts(map(digests.of_model, inputs.state.values()))
    if isinstance(chosen, selection.Named):
        found["the file of feature names"] = digests.of_parts(sorted(chosen.names))
    return found


def _check(plan: Plan, stack: ExitStack) -> Inputs:
    """Completes the trainer's plan with what the inputs tell. Writes nothing."""
    run, root = plan.run, plan.work.root
    chosen = selection.parse(run.lplp_args, plan.conf.encoding)
    plan.work.refuse_foreign()
    if run.output and Path(run.output).parent != root:
        plan.check_outputs(run.output)
    spool = next(folder for folder in (root.absolute(), *root.absolute().parents) if folder.is_dir())
    inputs = read_inputs(plan, stack, spool if os.access(spool, os.W_OK) else None)
    plan, train = inputs.trainer.plan, inputs.corpora["train"]
    arrays = inputs.start is not None and holds_arrays(inputs.start)
    if run.output and arrays != (Path(run.output).suffix == ".npz"):
        raise InputError(f"--output {run.output}: arrays are saved as .npz, and sparse weights under any other suffix")
    if (shards := len(shard_positions(plan, train, 0))) < run.shards:
        log.info("note: %d lines make only %d shards, not %d", len(train), shards, run.shards)
    run = dataclasses.replace(run, lplp_args=run.lplp_args or (None if arrays else SELECTION))
    inputs.trainer.amend(run=run, shards=shards, arrays=arrays, inputs=_digests(inputs, chosen))
    return inputs


def _prepare(inputs: Inputs) -> Plan:
    trainer, work = inputs.trainer, inputs.trainer.plan.work
    trainer.plan = resume.claim(trainer.plan)
    trainer.amend(prepared=trainer.prepare(inputs.corpora, work.prepared, shared=True))
    if not work.weights(START).exists():
        save_state(inputs.state or {}, work.state(trainer.conf.optimizer, START))
        mixing.save(inputs.starting_weights(), work.weights(START))
    trainer.plan.save()
    return trainer.plan


def describe_run(plan: Plan) -> str:
    """What `--dry-run` prints."""
    with ExitStack() as stack:
        inputs = _check(plan, stack)
        plan, run = inputs.trainer.plan, inputs.trainer.plan.run
        done = len(plan.work.history()) if resume.earlier_run(plan) else 0
        lines = [f"{part}: {len(corpus)} sentences of {corpus.name}" for part, corpus in inputs.corpora.items()]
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
        inputs = _check(plan, stack)
        stack.enter_context(plan.work.locked())
        try:
            plan, trainer = _prepare(inputs), inputs.trainer
            held_out = [len(piece_positions(corpus)) for part, corpus in inputs.corpora.items() if part != "train"]
            executor = executor or stack.enter_context(closing(start_executor(plan, max([plan.shards, *held_out]))))
            driver = Driver(plan, trainer, inputs.corpora, Dispatcher(plan, executor))
            driver.write_held_out()
            log.info("tuning on %d sentences in %d shard(s)", len(inputs.corpora["train"]), plan.shards)
            return run_epochs(driver, Journal(plan, trainer.measure, time.monotonic() - began), callback)
        except BaseException as error:
            if isinstance(error, RunError | OSError) or not isinstance(error, Exception):
                again = "the same command, without --overwrite," if plan.run.overwrite else "the same command"
                error.add_note(f"Finished work is kept in {plan.work.root}. Run {again} again to resume.")
            raise
