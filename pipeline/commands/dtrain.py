"""The `dtrain` command."""

from typing import Any

import click

from pipeline.commands.flags import VARYING, Command, flag, given, older_flags
from pipeline.config import dialect
from pipeline.kinds import Conf, Run, read_conf
from shards import console
from shards.options import declared

FLAGS = [flag(declared(Run)["conf"]), *map(flag, declared(Conf).values()), *older_flags(dialect.KEYS)]


@click.command(cls=Command, context_settings=console.CONTEXT, params=list(FLAGS), no_args_is_help=True, epilog=VARYING)
def dtrain(conf: str | None, **flags: Any) -> None:
    """Train a pairwise ranking perceptron in one process. Each key of the configuration is a flag too."""
    from pipeline.single import train_alone

    train_alone(read_conf(conf, given(flags)))


def main() -> None:
    console.run(dtrain)
