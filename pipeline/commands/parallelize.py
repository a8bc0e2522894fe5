"""The `parallelize` command."""

import dataclasses
import os
import sys
from typing import Any

import click

from pipeline.commands.flags import VARYING, GroupedCommand, flag, given, older_flags
from pipeline.config import dialect
from pipeline.kinds import Conf, Run, read_request, read_run
from pipeline.tuning import tune
from shards import console
from shards.executors import EXECUTORS
from shards.executors.mpi import launched_rank
from shards.options import declared

_CONTEXT = console.CONTEXT | {"terminal_width": 110}  # so that most options take one line
_KEYS = declared(Conf) | {"iterations": dataclasses.replace(declared(Conf)["iterations"], default=1, varies=False)}

FLAGS = [
    *(flag(option, switch=True) for option in declared(Run).values()),
    *(flag(option, short=False) for name, option in _KEYS.items() if name not in declared(Run)),
    *older_flags(key for key in dialect.KEYS if key not in declared(Run)),
]


@click.command(cls=GroupedCommand, context_settings=_CONTEXT, params=list(FLAGS), no_args_is_help=True, epilog=VARYING)
def parallelize(**flags: Any) -> None:
    """Train on each shard of the input, and mix the shards' weights after each epoch.

    For example: parallelize -i train.gz --dev dev.gz -s 8 -e 3. The same command resumes an interrupted run.
    --help-all shows all options. Each key of the configuration is a flag too.
    """
    options = given(flags)
    if not options.get("dry_run"):
        tune(**options)
        return
    run = read_run(options)
    if not EXECUTORS[run.executor].runs_in_every_process or launched_rank() == 0:
        from pipeline.launch import describe_run

        click.echo(describe_run(read_request(run, options)))


def main() -> None:
    named = (EXECUTORS.get(word.removeprefix("--executor=")) for word in sys.argv)
    if launched_rank() and any(kind and kind.runs_in_every_process for kind in named):
        # Only rank 0 prints. Tasks have their logs, to which descriptor 2 leads while they run.
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    console.run(parallelize)
