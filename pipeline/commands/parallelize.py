"""The `parallelize` command."""

import os
import sys
from typing import Any

import click

from pipeline.commands.flags import Command, flag, given, older_flags
from pipeline.config import dialect
from pipeline.kinds import Conf, Run, read_request, read_run
from pipeline.tuning import tune
from shards import console
from shards.executors import EXECUTORS
from shards.executors.mpi import launched_rank
from shards.options import declared

FLAGS = [
    *(flag(option, switch=True) for option in declared(Run).values()),
    *(flag(option, short=False) for name, option in declared(Conf).items() if name not in declared(Run)),
    *older_flags(key for key in dialect.KEYS if key not in declared(Run)),
]


@click.command(cls=Command, context_settings=console.CONTEXT, params=list(FLAGS), no_args_is_help=True)
def parallelize(**flags: Any) -> None:
    """Train a ranking perceptron on each shard of a bitext, and mix the shards' weights after each epoch.

    For example: parallelize -c conf -s 8 -e 10 -D. The same command resumes an interrupted run.
    From --bitext on, the flags are the keys of the configuration.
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
