"""Flags from declared options."""

from collections.abc import Iterable, Mapping
from typing import Any

import click

from pipeline.config.options import Option


def _spellings(name: str) -> list[str]:
    return list(dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"]))


class _Flag(click.Option):
    """A flag that has several spellings."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        """Shows one spelling of the long name."""
        if self.hidden:
            return None
        short, long = ([name for name in self.opts if name.startswith("--") == is_long] for is_long in (False, True))
        return " ".join([", ".join([*short, long[0]]), self.metavar or ""]).strip(), self.help or ""


def flag(option: Option, *, short: bool = True, switch: bool = False, hidden: bool = False) -> click.Option:
    """A boolean is a plain `switch`, or else may be followed by true or false."""
    names = [spelling for name in (option.name, *option.aliases) for spelling in _spellings(name)]
    names += [f"-{option.short}"] if short and option.short else []
    shown = option.default not in (None, "", ()) and option.default is not False
    help_text = option.help.replace("`", "") + (f"  [default: {option.default}]" if shown else "")
    form: dict[str, Any]
    if option.kind is bool:
        form = (
            {"is_flag": True, "default": None}
            if switch
            else {"is_flag": False, "flag_value": "true", "metavar": "[BOOL]"}
        )
    else:
        kinds = {int: "N", float: "X", dict: "JSON"}
        metavar = "|".join(option.allowed) or ("FILE" if option.file else kinds.get(option.kind, "TEXT"))
        form = {"metavar": metavar if len(metavar) < 24 else "NAME", "multiple": option.repeatable}
        help_text += f"  [{', '.join(option.allowed)}]" if len(metavar) >= 24 else ""
    return _Flag([*names, option.name], help=help_text, hidden=hidden, **form)


def older_flags(keys: Iterable[str]) -> list[click.Option]:
    return [
        flag(Option("", name=key, kind=bool if key in ("noup", "quiet", "verbose") else str), hidden=True)
        for key in keys
    ]


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != ()}
