"""Options that cannot go together. These checks open no input, so a wrong call is refused at once."""

import re
from collections.abc import Iterator

from pipeline.config.request import Request
from pipeline.config.settings import Conf
from shards.errors import InputError
from shards.executors import EXECUTORS


def refuse_conflicts(request: Request) -> None:
    """Raise `InputError` for the first conflict."""
    for conflicts in (
        _of_keys(request.conf),
        _of_data(request),
        request.kind.conflicts(request),
        _of_rounds(request),
        _of_method(request),
    ):
        for conflict in conflicts:
            raise InputError(conflict)


def _of_keys(conf: Conf) -> Iterator[str]:
    if conf.bitext and (conf.source or conf.reference):
        yield "name either a bitext, or a source and references"
    if conf.batch and conf.batch_size > 1:
        yield "batch takes one step per iteration, so batch_size cannot be set too"
    if conf.repeat > 1 and (conf.batch or conf.batch_size > 1):
        yield "repeat needs a step per sentence, so it cannot go with batch or batch_size"
    if conf.match_length and conf.score != "nakov":
        yield "match_length steers nakov_fix, so it needs score=nakov"
    if conf.average_steps and (conf.gamma or conf.rescale):
        yield "average_steps cannot go with gamma or rescale"
    if 2 * conf.gamma * conf.learning_rate >= 1:
        yield "2 · gamma · learning_rate must be below 1, or the weights shrink past zero"
    try:
        re.compile(conf.weights_matching or "")
    except re.error as error:
        yield f"weights_matching is no regular expression: {error}"


def _of_data(request: Request) -> Iterator[str]:
    conf, run, parts = request.conf, request.run, request.parts
    if run.shards == 0 and (run.randomize or run.reshard or run.balance or run.sample):
        yield "-s 0 takes the shards as they are, so -z, -y, --balance and --sample cannot apply"
    if run.shards == 0 and not conf.bitext:
        yield "-s 0 needs -i, a file that lists the shards"
    if run.valid_every_updates and (run.valid_every > 1 or not run.shards or conf.iterations > 1 or conf.stop_after):
        yield "--valid-every-updates cuts up each pass, so --valid-every, -s 0, iterations and stop_after cannot apply"
    if (run.patience or run.schedule) and "dev" not in parts:
        yield "--patience and --schedule need --dev"
    for name, part in list(parts.items())[1:]:
        if part.bitext and (part.source or part.references):
            yield f"name either --{name}, or --{name}-source and --{name}-reference"
        if part.source and not part.references:
            yield f"--{name}-source needs --{name}-reference"


def needs_each_shard(selection: str | None) -> bool:
    """Whether a selection's norm says something only about the values of several shards."""
    return (selection or "").split()[:1] in (["l0"], ["median"])


def _has_minimum(conf: Conf) -> bool:
    """Whether the loss is one that refining can minimise."""
    if conf.loss != "pairwise":
        return conf.sharpness > 0
    return conf.margin > 0 and not (conf.all or conf.pro_sampling or conf.structured)


def can_refine(request: Request) -> bool:
    """If not, a recipe's `refine` does not apply."""
    return _has_minimum(request.conf) and not (request.alone or request.run.dense_only or request.conf.disable_learning)


def _of_method(request: Request) -> Iterator[str]:
    conf, run = request.conf, request.run
    if run.refine and (run.dense_only or conf.disable_learning):
        yield "--dense-only and disable_learning train nothing, so --refine cannot apply"
    if run.refine and conf.recipe and not _has_minimum(conf):
        yield "--refine needs a loss with a minimum: sharpness or margin above 0, without all, pro_sampling, structured"
    if run.dense_only and "line_search" in conf.given and not conf.line_search:
        yield "--dense-only is the line search alone, so line_search cannot be switched off"
    if conf.line_search and request.alone:
        yield "line_search works between epochs, so it needs 'parallelize'"
    if run.mixing == "visits" and run.sync != "mix":
        yield "--mixing visits is for the built-in trainer under --sync mix"
    if run.mixing == "visits" and needs_each_shard(run.lplp_args):
        yield "--mixing visits selects by the size of the mixed weights, so the norm cannot be l0 or median"


def _of_rounds(request: Request) -> Iterator[str]:
    conf, run = request.conf, request.run
    if run.elasticity is not None and run.sync != "elastic":
        yield "--elasticity needs --sync elastic"
    if run.sync == "all-reduce" and (run.sync_every or conf.repeat > 1):
        yield "all-reduce takes one step per --batch-size sentences, so --sync-every and repeat cannot apply"
    if run.in_rounds:
        scheme = "--sync-every" if run.sync == "mix" else f"--sync {run.sync}"
        if not EXECUTORS[run.executor].keeps_workers:
            cure = "run 'mpirun parallelize --executor mpi' inside one allocation"
            yield f"{scheme} needs workers that stay alive, which batch jobs do not; with MPI, {cure}"
        if conf.iterations > 1 or conf.batch or conf.keep or conf.average_steps:
            yield f"{scheme} makes one pass in rounds, so iterations, batch, keep and average_steps cannot apply"
