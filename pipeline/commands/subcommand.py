"""What the subcommands of `shardtune` share."""

import sys
from collections.abc import Iterable
from typing import Any

import click

from pipeline.commands.flags import flag, given
from pipeline.config.settings import Conf
from pipeline.kinds import KINDS
from shards.options import declared


def flags_for(*names: str) -> list[click.Parameter]:
    """Flags for options of `parallelize`."""
    return [flag((declared(KINDS.run) | declared(KINDS.conf))[name], short=False, switch=True) for name in names]


def conf_of(flags: dict[str, Any], path: str | None = None) -> Conf:
    """The settings that these flags give, on top of those in the file at `path`."""
    return KINDS.read_conf(path, given(flags))


def device_of(flags: dict[str, Any]) -> str:
    """Take `--device` out of the flags."""
    return str(declared(KINDS.run)["device"].parse(flags.pop("device") or "auto"))


def print_lines(lines: Iterable[bytes]) -> None:
    """Each line as soon as it is there, as the reader may be waiting for it."""
    for line in lines:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
