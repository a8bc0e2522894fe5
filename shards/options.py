"""How an option is declared and read. Files, flags, `--help` and the reference page all follow from this."""

import dataclasses
import json
import math
import os
import re
import types
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Any, TypeVar, dataclass_transform

from shards.errors import InputError, nearest

T = TypeVar("T")

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Option:
    """The declaration of one option. `declared` fills in the last three fields from the dataclass."""

    help: str
    short: str | None = None
    aliases: Sequence[str] = ()
    choices: Sequence[str] = ()
    table: str | None = None  # module:name of a table of its own part or a lower one, whose keys are the choices
    low: float = -math.inf
    high: float = math.inf
    file: bool = False  # names an input, which a resumed run knows by its content
    listing: bool = False  # that input names further inputs, one a line
    free: bool = False  # has no effect on the weights, so it may change when a run is resumed
    names_candidates: bool = False  # only one such option can be set, and a flag for one replaces the file's other
    varies: bool = False  # a recipe or the input may give it another default
    plain: str | None = None  # of free text that varies: a regex of the values that name no file, program or code
    topic: str | None = None  # its heading in the short `--help`, which shows no other options
    name: str = ""
    default: Any = None
    kind: Any = str

    @property
    def allowed(self) -> Sequence[str]:
        """The values that it takes, if they are few. A table is imported only now, so a worker does not pay for it."""
        return [*resolve_name(self.table), *self.choices] if self.table else self.choices

    @property
    def repeatable(self) -> bool:
        return self.kind is tuple

    @property
    def decides(self) -> bool:
        """Whether its value, as it stands, can change the weights."""
        return not (self.free or self.file)

    @property
    def shown_default(self) -> str:
        text = "" if self.default in (None, ()) else str(self.default)
        return (text.lower() if self.kind is bool else text) + "*" * self.varies

    @property
    def bounds(self) -> str:
        if self.high < math.inf:
            return f"from {self.low:.10g} to {self.high:.10g}"
        return f"at least {self.low:g}" if self.low > -math.inf else ""

    def parse(self, value: Any) -> Any:
        """Check a value, given as text or as itself."""
        if self.repeatable:
            return tuple(map(_text, value if isinstance(value, list | tuple) else [value]))
        if self.kind is dict:
            return self._parse_object(value)
        text = _text(value)
        if self.kind is bool:
            if text.lower() not in _TRUTH:
                raise InputError(f"{self.name} is '{text}'; write true or false")
            return _TRUTH[text.lower()]
        if self.kind in (int, float):
            return self._parse_number(text)
        if self.allowed and (text.endswith("@K") or re.sub(r"@[1-9][0-9]{0,8}$", "@K", text) not in self.allowed):
            raise InputError(f"{self.name} cannot be '{text}'; {nearest(text, self.allowed)}")
        return text

    def _parse_number(self, text: str) -> float:
        try:
            number = float(text if text.isascii() and "_" not in text else "")
        except ValueError:
            cure = "; write a decimal point, not a comma" if "," in text else ""
            raise InputError(f"{self.name} is '{text}', not a number{cure}") from None
        if not math.isfinite(number):
            raise InputError(f"{self.name} is '{text}', not a finite number")
        if self.kind is int and not number.is_integer():
            raise InputError(f"{self.name} is '{text}', not a whole number")
        if not self.low <= number <= self.high:
            raise InputError(f"{self.name} is {text}, but must be {self.bounds}")
        return min(int(number), 2**62) if self.kind is int else number

    def _parse_object(self, value: Any) -> dict[str, Any]:
        try:
            parsed = json.loads(value if isinstance(value, str) else json.dumps(value))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name} must be a JSON object: {error}") from None
        if not isinstance(parsed, dict):
            raise InputError(f"{self.name} must be a JSON object, not {value}")
        return parsed


def is_truth(text: str) -> bool:
    """Whether the text is a way to write true or false."""
    return text.lower() in _TRUTH


def _text(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def option(default: T, help: str, short: str | None = None, **more: Any) -> T:
    """A field of a frozen dataclass of settings. The arguments are those of `Option`."""
    return dataclasses.field(default=default, metadata={"option": Option(help, short, **more)})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Group:
    """A frozen dataclass of options. Generating the methods of each would add 30 ms to the start of every worker."""

    def __init_subclass__(cls) -> None:
        dataclass(init=False, repr=False, eq=False, frozen=True)(cls)

    def __init__(self, **values: Any) -> None:
        defaults = {field.name: field.default for field in dataclasses.fields(self)}  # type: ignore[arg-type]
        if unknown := values.keys() - defaults.keys():
            raise TypeError(f"{type(self).__name__} has no option {min(unknown)}")
        vars(self).update(defaults | values)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))


def _declared(settings: type) -> dict[str, Option]:
    """The options of a dataclass of settings, by name."""
    options = {}
    for field in dataclasses.fields(settings):
        if "option" in field.metadata:
            kind = typing.get_args(field.type)[0] if isinstance(field.type, types.UnionType) else field.type
            options[field.name] = dataclasses.replace(
                field.metadata["option"], name=field.name, default=field.default, kind=typing.get_origin(kind) or kind
            )
    return options


declared: Callable[[type], dict[str, Option]] = cache(_declared)


def as_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
