"""Flags from declared options."""

from collections.abc import Iterable, Mapping
from typing import Any

import click

from shards.options import Option, is_truth

VARYING = "* The recipe or the input may give another default, which the run prints."

_BOOL = "[BOOL]"
_ORIGINAL = """
    conf bitext decoder_conf input_weights output iterations stop_after k unique_kbest forest_sample score N
    learning_rate margin nakov_fix chiang_decay cut adjust all threshold max_pairs structured pro_sampling batch l1_reg
    adadelta adadelta_decay adadelta_input adadelta_output average keep disable_learning print_weights output_raw
    output_updates help
""".split()  # noqa: SIM905


def _spellings(name: str) -> list[str]:
    return list(dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"]))


class _Flag(click.Option):
    """A flag that has several spellings."""

    topic: str | None = None

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        """Shows one spelling of the long name."""
        if self.hidden:
            return None
        short, long = ([name for name in self.opts if name.startswith("--") == is_long] for is_long in (False, True))
        return " ".join([", ".join([*short, long[0]]), self.metavar or ""]).strip(), self.help or ""


class Command(click.Command):
    """Reads flags as the original programs do: `--iter` for `--iterations`, and `-BS` for `-B -S`."""

    def _completed(self, word: str, flags: Mapping[str, click.Parameter], ctx: click.Context) -> str:
        """The long flag that alone begins with `word`. Where several do, one of the original's is meant."""
        fitting = {flag.name: name for name, flag in flags.items() if name.startswith(word)}
        names = [name for key, name in fitting.items() if key in _ORIGINAL] or list(fitting.values())
        if len(names) > 1:
            raise click.UsageError(f"{word} could be {' or '.join(sorted(names))}", ctx)
        return names[0] if names else word

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {name: flag for flag in self.get_params(ctx) for name in flag.opts}
        waiting, words = list(args), []
        while waiting:
            word = waiting.pop(0)
            name, equals, value = word.partition("=")
            if name.startswith("--") and name != "--" and name not in flags:
                word = self._completed(name, flags, ctx) + equals + value
            elif _may_stand_alone(flags.get(word[:2])) and f"-{word[2:3]}" in flags and not is_truth(word[2:]):
                waiting.insert(0, f"-{word[2:]}")
                word = word[:2]
            words.append(word)
            if word in flags and not _may_stand_alone(flags[word]) and waiting:
                words.append(waiting.pop(0))  # its value, whatever that looks like
        return super().parse_args(ctx, words)


class GroupedCommand(Command):
    """Its `--help` shows only the flags that have a topic, and `--help-all` the others too."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), _HELP_ALL]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = [(getattr(flag, "topic", None), flag.get_help_record(ctx)) for flag in self.get_params(ctx)]
        for topic in ("Input", "Method", "Running", *[None] * ("all" in ctx.meta)):
            with formatter.section(topic or "Other options"):
                formatter.write_dl([record for own, record in records if record and own == topic])


def _show_all(ctx: click.Context, _: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        ctx.meta["all"] = True
        click.echo(ctx.get_help())
        ctx.exit()


_HELP_ALL = click.Option(
    ["--help-all"], is_flag=True, is_eager=True, expose_value=False, callback=_show_all, help="Show all options."
)


def _may_stand_alone(flag: click.Parameter | None) -> bool:
    return isinstance(flag, click.Option) and (flag.is_flag or flag.metavar == _BOOL)


def flag(option: Option, *, short: bool = True, switch: bool = False, hidden: bool = False) -> click.Option:
    """A boolean is a plain `switch`, or else may be followed by true or false, as one without a fixed default must."""
    names = [spelling for name in (option.name, *option.aliases) for spelling in _spellings(name)]
    names += [f"-{option.short}"] if short and option.short else []
    shown = option.shown_default not in ("", "*", "false")
    help_text = option.help.replace("`", "") + (f"  [default: {option.shown_default}]" if shown else "")
    form: dict[str, Any]
    if option.kind is bool and switch and option.default is not None and not option.varies:
        form = {"is_flag": True, "default": None}
    elif option.kind is bool:
        form = {"is_flag": False, "flag_value": "true", "metavar": _BOOL}
    else:
        kinds = {int: "N", float: "X", dict: "JSON"}
        metavar = "|".join(option.allowed) or ("FILE" if option.file else kinds.get(option.kind, "TEXT"))
        form = {"metavar": metavar if len(metavar) < 24 else "NAME", "multiple": option.repeatable}
        help_text += f"  [{', '.join(option.allowed)}]" if len(metavar) >= 24 else ""
    made = _Flag([*names, option.name], help=help_text, hidden=hidden, **form)
    made.topic = option.topic
    return made


def older_flags(keys: Iterable[str]) -> list[click.Option]:
    return [
        flag(Option("", name=key, kind=bool if key in ("noup", "quiet", "verbose") else str), hidden=True)
        for key in keys
    ]


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != ()}
