"""From a request to a finished run: make the plan, claim the folder, prepare, and loop."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import mixing
from mixing import selection
from mixing.files import check_suffix
from mixing.results import Mixed
from pipeline.config.conflicts import refuse_conflicts
from pipeline.config.request import Request
from pipeline.config.resolve import recipe_lines
from pipeline.epochs import run_epochs
from pipeline.kinds import make_trainer, read_request, read_run
from pipeline.learning.figures import Scored
from pipeline.own.handed_over import as_files
from pipeline.run import resume
from pipeline.run.dispatch import Dispatcher, executor_settings, files_of
from pipeline.run.ending import epoch_of, finish
from pipeline.run.estimate import epoch_time
from pipeline.run.folder import START, Checkpoint, WorkFolder
from pipeline.run.folder_driver import FolderDriver
from pipeline.run.history import row_of
from pipeline.run.journal import Journal
from pipeline.run.outputs import check_output_of_run
from pipeline.run.plan import Plan
from pipeline.run.planning import Planned, input_files, make_plan
from pipeline.run.results import Epoch, Result
from pipeline.run.schedule import Row, progress_of
from pipeline.run.sentences import Spool
from pipeline.run.trainer import Corpora, Trainer
from shards.errors import RunError
from shards.executors import EXECUTORS, Executor

log = logging.getLogger("shardtune")

_ENTRY = "pipeline.tasks:perform"  # the function that workers call


def _planned(request: Request, stack: ExitStack) -> Planned:
    """The quick checks come first, then those that read the inputs."""
    run, root = request.run, Path(request.run.work_dir)
    refuse_conflicts(request)
    selection.parse(run.lplp_args, request.conf.encoding)
    WorkFolder(root).refuse_foreign()
    if run.output:
        check_output_of_run(run.output, WorkFolder(root, run.output.endswith(".npz")), input_files(request))
    nearest = next(folder for folder in (root.absolute(), *root.absolute().parents) if folder.is_dir())
    planned = make_plan(request, Spool(stack, nearest if os.access(nearest, os.W_OK) else None), make_trainer)
    if run.output:
        check_suffix(run.output, arrays=planned.plan.arrays)
        check_output_of_run(run.output, planned.plan.work, planned.files)
    return planned


def _prepare(plan: Plan, trainer: Trainer, planned: Planned) -> None:
    """Write all that the first epoch needs. Damaged weights are refused, and other damaged files are made again."""
    work, finished = plan.work, len(plan.work.history())
    if finished:
        work.require(*files_of(trainer, trainer.checkpoint(finished - 1)))
    work.audit({finished - 1, finished})
    default, start = trainer.prepare(planned.corpora), trainer.checkpoint(START)
    is_replaced = plan.inputs != planned.plan.inputs  # the run has since written over the file of its starting weights
    if not is_replaced and not work.holds(work.root / "start.json", *files_of(trainer, start)):
        weights = trainer.first_weights(default if planned.start is None else planned.start)
        with work.adding() as staged:
            trainer.save(
                Mixed(weights, planned.state or {}),
                Checkpoint(staged(start.weights), start.state and staged(start.state)),
            )


def _start_executor(plan: Plan, trainer: Trainer, corpora: Corpora) -> Executor:
    pieces = [len(trainer.pieces(corpus)) for part, corpus in corpora.items() if part != "train"]
    return EXECUTORS[plan.run.executor].start(executor_settings(plan, _ENTRY, max([plan.shards, *pieces])))


def _score_afresh(driver: FolderDriver, dev: Scored | None) -> None:
    """Make the epochs' scores comparable with `dev`, a new one of the start. A pruned epoch counts as no gain."""
    for row in driver.journal.rows:
        if row["dev"] is not None:
            is_kept = driver.plan.work.holds(driver.plan.work.weights(row["epoch"]))
            row |= row_of(dev := driver.validate(row["epoch"]) if is_kept else dev)
    driver.plan.work.write_history(driver.journal.rows)
    log.info("note: the finished epochs have been scored afresh, on every line of dev")


def _are_too_many(weights: Any, plan: Plan) -> bool:
    """Whether the call asks for fewer features than these. The default k is no such wish."""
    text = plan.run.lplp_args
    if text == plan.run.options["lplp_args"].default or not isinstance(weights, mixing.Weights):
        return False
    return (
        isinstance(chosen := selection.parse(text, plan.conf.encoding), selection.Largest) and len(weights) > chosen.k
    )


def _open_driver(plan: Plan, trainer: Trainer, corpora: Corpora, executor: Executor, began: float) -> FolderDriver:
    """Say what will be done, and record the starting weights as the row before the first epoch."""
    log.info("tuning on %d %s in %d shard(s)", len(corpora["train"]), trainer.unit, plan.shards)
    history, lines = plan.work.history(), recipe_lines(plan)
    lines += epoch_time(plan, trainer, corpora, history, is_prepared=True) if len(history) < plan.run.epochs else []
    for line in lines:
        log.info("%s", line)
    journal = Journal(plan, trainer.measure, trainer.table)
    driver = FolderDriver(plan, trainer, corpora, Dispatcher(plan, trainer, executor, _ENTRY), journal)
    for part in corpora.keys() - {"train"}:
        driver.write_pieces(part)
    if not journal.start:
        dev = driver.validate(START)
        if dev and journal.rows:
            _score_afresh(driver, dev)
        details: Row = {"seconds": round(time.monotonic() - began, 3), "training": trainer.training_title}
        details["dense"] = trainer.shown_weights(weights := mixing.load(trainer.checkpoint(START).weights))
        details["competes"] = dev is None or (
            trainer.start_competes(weights, corpora["dev"]) and not _are_too_many(weights, plan)
        )
        journal.record_start(corpora.get("dev", corpora["train"]), dev, **details)
    return driver


def _launch_within(executor: Executor | None, options: dict[str, Any]) -> Any:
    with as_files(options) as given:
        return launch(read_request(read_run(given), given), None, executor, is_within=True).weights


def launch(
    request: Request,
    callback: Callable[[Epoch], object] | None,
    executor: Executor | None = None,
    is_within: bool = False,
) -> Result:
    """Run or resume. Without `executor`, the one that the request names is started."""
    began, given_executor = time.monotonic(), executor
    with ExitStack() as stack:
        planned = _planned(request, stack)
        stack.enter_context(planned.plan.work.locked(planned.files.paths))
        try:
            plan = resume.claim(planned.plan, planned.files)
            trainer = make_trainer(plan, plan.work)
            corpora = trainer.with_held_out(planned.corpora, stack)
            executor = executor or stack.enter_context(closing(_start_executor(plan, trainer, corpora)))
            _prepare(plan, trainer, planned)  # meanwhile, the workers import their modules
            driver = _open_driver(plan, trainer, corpora, executor, began)

            def recorded(row: Row) -> None:
                driver.dispatcher.tidy()
                if callback:
                    callback(epoch_of(row, plan.work))

            run_epochs(driver, driver.journal, recorded)
            return finish(driver, partial(_launch_within, given_executor), is_within)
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
        estimate = epoch_time(plan, make_trainer(plan, plan.work), planned.corpora, history, is_prepared=False)
    run, done = plan.run, progress_of(history).passes
    lines += [
        f"{plan.shards} shards, epochs {done} to {run.epochs - 1}, in {plan.work.root}",
        *recipe_lines(plan),
        f"sync {run.sync}, optimizer {plan.conf.optimizer}, selection '{run.lplp_args}', executor {run.executor}",
        f"each epoch is {EXECUTORS[run.executor].describe(executor_settings(plan, _ENTRY, plan.shards), plan.shards)}",
    ]
    return "\n".join(lines + estimate)
