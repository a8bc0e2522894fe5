"""Files of `key=value` lines: a configuration, or a cdec.ini."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from shards.errors import InputError, bad_line
from shards.lines import blocks, entries
from shards.options import Option


class Entry(NamedTuple):
    """A key and its unchecked value, with the place where it stands, for messages."""

    key: str
    value: Any
    file: str | None = None  # None for a flag
    line: int = 0

    def error(self, cause: str) -> InputError:
        return InputError(cause) if self.file is None else bad_line(self.file, self.line, cause)

    def parse(self, option: Option) -> Any:
        try:
            value = option.parse(True if option.kind is bool and self.value == "" else self.value)
        except InputError as error:
            raise self.error(str(error)) from None
        if not option.file:
            return value
        return tuple(locate(path, self.file) for path in value) if option.repeatable else locate(value, self.file)


def locate(path: str, named_in: str | None) -> str:
    """A path is relative to the current folder, or failing that to the folder of the file that names it."""
    if named_in is None or path == "-" or os.access(path, os.F_OK):
        return path
    beside = Path(named_in).parent / path
    return str(beside) if os.access(beside, os.F_OK) else path


def unquoted(text: str) -> str:
    """Without the quotes around it, unless they belong to two parts, as in `"a" "b"`."""
    return text[1:-1] if re.fullmatch(r""""[^"]*"|'[^']*'""", text) else text


def _without_comment(line: bytes) -> bytes:
    """After a file's name or inside a command, a # that follows no space may be meant as itself."""
    has_path_or_command = re.match(rb"[^=#]*=\s*[^#]*[/{]", line)
    return re.split(rb"\s#" if has_path_or_command else b"#", line)[0]


def read(path: str) -> list[Entry]:
    """The file is UTF-8 whatever the corpus is, since we write such files too. Its comments may hold any bytes."""
    text = b"".join(block.text for block in blocks(path, on_invalid=lambda *_: None))
    found = []
    for number, line in enumerate(text.split(b"\n"), 1):
        try:
            setting = _without_comment(line).decode().strip()
        except UnicodeDecodeError:
            cure = "convert it with iconv, as a configuration is UTF-8 whatever the encoding of the corpus"
            raise bad_line(path, number, f"bytes that are not UTF-8; {cure}") from None
        if not setting:
            continue
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not key or (not equals and len(key.split()) > 1):
            raise bad_line(path, number, f"expected 'key=value', found '{setting[:60]}'")
        found.append(Entry(key.replace("-", "_"), unquoted(value), path, number))
    return found


def listed_files(path: str, encoding: str) -> list[str]:
    """A file that names other files, one a line."""
    files = []
    for number, line in entries(path, encoding):
        files.append(locate(line, path))
        if not os.access(files[-1], os.F_OK):
            raise bad_line(path, number, f"no such file: '{line[:200]}'; with -s 0, this must list files, one a line")
    if not files:
        raise InputError(f"{path}: lists no files")
    return files
