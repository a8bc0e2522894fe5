"""Reading the keys of a configuration from its file and from flags."""

from collections.abc import Mapping
from typing import Any

from pipeline.config import dialect, keyfile
from pipeline.config.keyfile import Entry
from pipeline.config.settings import Conf
from shards.errors import InputError, nearest
from shards.options import Option, declared

# A flag for one of these ways to name a thing replaces the file's other ways.
_ALTERNATIVES = (
    (("bitext",), ("source", "reference")),
    (("optimizer",), ("adadelta",)),
    (("average",), ("select_weights",)),
)


def read_conf(settings: type[Conf], path: str | None, flags: Mapping[str, Any], *, foreign: bool = False) -> Conf:
    """Flags beat the file. A `foreign` file is for another trainer, and may hold keys that we lack."""
    options, entries = declared(settings), keyfile.read(path) if path else []
    rivals = [name for name, option in options.items() if option.names_candidates]
    entries += [Entry(key, value) for key, value in flags.items()]
    older = dialect.defaults(entries)
    values = _parse(options, _without_replaced(dialect.translate(entries), rivals), foreign)
    if len(named := [key for key in rivals if values.get(key)]) > 1:
        raise InputError(f"{' and '.join(named)} each name the candidates; keep one of them")
    # The older dtrain's defaults count as the user's own, but an epoch still makes only one pass.
    values = {key: value for key, value in older.items() if key not in ("iterations", "recipe")} | values
    if values.get("adadelta") and values.setdefault("optimizer", "adadelta") != "adadelta":
        raise InputError(f"adadelta contradicts optimizer={values['optimizer']}; leave one of them out")
    values.pop("adadelta", None)
    conf = settings(**values, given=tuple(values)).with_defaults(**older)
    if not foreign:
        dialect.note_differences(entries, conf)
    return conf


def _without_replaced(entries: list[Entry], rivals: list[str]) -> list[Entry]:
    """Drop the file's entries for which a flag stands in."""
    flags = {entry.key for entry in entries if entry.file is None}
    replaced = set(flags)
    for ways in (*_ALTERNATIVES, [(key,) for key in rivals]):
        for way in ways:
            if flags.intersection(way):
                replaced.update(key for other in ways if other != way for key in other)
    return [entry for entry in entries if entry.file is None or entry.key not in replaced]


def _parse(options: Mapping[str, Option], entries: list[Entry], foreign: bool) -> dict[str, Any]:
    values = dict[str, Any]()
    for entry in entries:
        option = options.get(entry.key)
        try:
            if option is None:
                raise entry.error(f"unknown key '{entry.key}'; {nearest(entry.key, [*options, *dialect.KEYS])}")
            if entry.value == "" and option.kind in (str, tuple):
                continue
            value = entry.parse(option)
        except InputError:
            if foreign and entry.file:
                continue
            raise
        values[entry.key] = values.get(entry.key, ()) + value if option.repeatable else value
    return values
