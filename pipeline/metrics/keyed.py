"""Text as Kaldi keeps it: each line is an id, and then the words."""

import re
from collections.abc import Iterable, Sequence

from shards import streams
from shards.errors import bad_line

_LIKE_AN_ID = re.compile(rb"[\d_-]")


def first_words(lines: Iterable[bytes]) -> list[bytes]:
    return [words[0] for line in lines if (words := line.split(maxsplit=1))]


def look_like_ids(words: Sequence[bytes]) -> bool:
    """Whether the first words of a file are all different, and each has a digit, a hyphen or an underscore."""
    return len(set(words)) == len(words) > 1 and all(_LIKE_AN_ID.search(word) for word in words)


def by_id(lines: Iterable[bytes], path: str) -> dict[bytes, bytes]:
    found = dict[bytes, bytes]()
    for number, line in enumerate(lines, 1):
        if words := line.split(maxsplit=1):
            if words[0] in found:
                raise bad_line(streams.label(path), number, f"the id '{words[0].decode()}' comes a second time")
            found[words[0]] = b"".join(words[1:])
    return found
