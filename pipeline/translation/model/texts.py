"""cdec.sums, by which damage to the text files of a model's folder shows. Other programs read those, so they hold none.

It has a checksum for each map of classes, and the text of cdec.ini and the starting weights, which a user may edit.
"""

import json
from pathlib import Path

from shards import checksums, streams
from shards.errors import InputError

NAME = "cdec.sums"
END = "# End of the file.\n"  # of an editable one, so that a cut differs from the removal of a line


def _entries(folder: Path) -> dict[str, dict[str, str]]:
    """There are none in format 1, or if the file is itself damaged."""
    content = checksums.unsealed((folder / NAME).read_bytes()) if (folder / NAME).is_file() else None
    entries: dict[str, dict[str, str]] = json.loads(content) if content else {}
    return entries


def listing(entries: dict[str, dict[str, str]]) -> bytes:
    """The content of cdec.sums, from each file's `checksum` or `text`."""
    return checksums.sealed(json.dumps(entries, sort_keys=True).encode() + b"\n")


def note_written(path: Path, *, editable: bool = False) -> None:
    entries = {name: entry for name, entry in _entries(path.parent).items() if (path.parent / name).exists()}
    entries[path.name] = {"text": path.read_text("utf-8")} if editable else {"checksum": checksums.of_file(path)}
    streams.write(path.parent / NAME, listing(entries))


def verify_text(path: Path) -> None:
    """Refuse a map of classes that has changed, and an editable file that has lost its end."""
    entry = _entries(path.parent).get(path.name) if path.is_file() else None
    if not entry:
        return
    cure = "restore it, or remove it and prepare the model again"
    if "checksum" in entry:
        if checksums.of_file(path) != entry["checksum"]:
            raise InputError(f"{path}: is damaged or edited; {cure}. A map of your own needs a name of its own")
        return
    written, found = entry["text"].encode(), path.read_bytes()
    if written.startswith(found) and written.rstrip() != found.rstrip():
        raise InputError(
            f"{path}: is cut short; {cure}. If you have removed lines yourself, keep the last: {END.strip()}"
        )
