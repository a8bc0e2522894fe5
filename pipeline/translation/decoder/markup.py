"""A source line's markup: `<seg grammar="FILE" id="7"> words </seg>`."""

import os
import re
from typing import NamedTuple

from pipeline.config import keyfile
from pipeline.translation.decoder.ini import USE_CDEC
from shards.errors import InputError

_SEGMENT = re.compile(rb"""<seg((?:\s+[\w-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'>]+))*)\s*>(.*)</seg>""", re.DOTALL)
_ATTRIBUTE = re.compile(rb"""([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'>]+))""")


class Segment(NamedTuple):
    """A sentence to translate, with the paths of the grammars that are for it alone."""

    words: bytes
    grammars: list[str]


def parse_segment(source: bytes, named_in: str | None = None) -> Segment:
    """Cut a source into its words and its grammars, whose paths may be relative to the file `named_in`."""
    words, grammars = source.strip(), []
    if match := _SEGMENT.fullmatch(words):
        words = match[2].strip()
        for name, *value in _ATTRIBUTE.findall(match[1]):
            if re.fullmatch(rb"grammar\d*", name):
                grammars.append(keyfile.locate(os.fsdecode(b"".join(value)), named_in))
    elif re.match(rb"<seg\s+[\w-]+\s*=", words):
        raise InputError("""broken markup; expected '<seg grammar="FILE"> words </seg>'""")
    if words.startswith(b"((('"):
        raise InputError(f"lattices are not supported; {USE_CDEC}")
    return Segment(words, grammars)
