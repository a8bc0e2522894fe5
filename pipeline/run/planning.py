"""From a request to its plan: read and check all inputs, then resolve the defaults. Nothing is written here."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from mixing import selection
from mixing.results import State
from mixing.spaces import holds_arrays
from mixing.state import load_state
from pipeline.config.effects import warn_of_idle_options
from pipeline.config.request import Request
from pipeline.config.resolve import resolve
from pipeline.learning.optimizers import state_parts
from pipeline.run import digests
from pipeline.run.folder import WorkFolder
from pipeline.run.inputs import Digests
from pipeline.run.outputs import Inputs, named_files, state_files
from pipeline.run.plan import Plan
from pipeline.run.resume import as_it_would_run
from pipeline.run.sentences import Spool
from pipeline.run.trainer import Checked, Corpora, Trainer
from shards.errors import InputError

log = logging.getLogger("shardtune")


class Planned(NamedTuple):
    """A plan, and the inputs that were read to make it."""

    plan: Plan
    corpora: Corpora
    start: Any  # None if the trainer's `prepare` is to give the starting weights
    state: State | None
    files: Inputs


def _digests(request: Request, checked: Checked, start: Any, state: State | None) -> Digests:
    """The digests of all that must be the same when the run is resumed. The test set may change."""
    found = {f"corpus:{part}": corpus.digest() for part, corpus in checked.corpora.items()} | checked.digests
    if request.conf.input_weights:
        found["start_weights"] = digests.of_model(start)
    if state:
        found["start_state"] = digests.of_parts(map(digests.of_model, state.values()))
    if isinstance(chosen := selection.parse(request.run.lplp_args, request.conf.encoding), selection.Named):
        found["feature_names"] = digests.of_parts(sorted(chosen.names))
    return {id: digest for id, digest in found.items() if not id.endswith(":test")}


def input_files(request: Request, checked: Checked | None = None) -> Inputs:
    """The files that a call reads. Those that other files name are known only once these are `checked`."""
    conf = request.conf
    others = [*named_files(request), *(checked.files if checked else ())]
    if isinstance(chosen := selection.parse(request.run.lplp_args, conf.encoding), selection.Named):
        others.append(chosen.path)
    weights = conf.input_weights or (checked.start_file if checked else None)
    state = state_files(conf.adadelta_input, state_parts(conf)) if conf.adadelta_input else []
    return Inputs(weights, state, others)


def make_plan(request: Request, spool: Spool, make_trainer: Callable[[Request, WorkFolder], Trainer]) -> Planned:
    request = request.kind.with_plain_files(request, spool.stack)
    conf, trainer = request.conf, make_trainer(request, WorkFolder(Path(request.run.work_dir)))
    if request.run.valid_every_updates and not trainer.has_segments:
        raise InputError(f"--valid-every-updates is not for {request.kind.about}; --sample makes epochs shorter")
    checked = trainer.check(spool)
    request, start = dataclasses.replace(request, kind=checked.facts.kind or request.kind), trainer.given_start()
    state = load_state(conf.adadelta_input, state_parts(conf)) if conf.adadelta_input else None
    shards = trainer.shards(checked.corpora["train"], 0)
    if len(shards) < request.run.shards:
        log.info("note: %d lines make only %d shards, not %d", sum(map(len, shards)), len(shards), request.run.shards)
    facts = dataclasses.replace(checked.facts, shards=len(shards), arrays=start is not None and holds_arrays(start))
    inputs = {} if request.alone else _digests(request, checked, start, state)
    request = resolve(request, facts)
    plan = Plan(**vars(request), shards=facts.shards, arrays=facts.arrays, inputs=inputs)
    files = input_files(request, checked)
    warn_of_idle_options(plan if request.alone else as_it_would_run(plan, files))
    return Planned(plan, checked.corpora, start, state or None, files)
