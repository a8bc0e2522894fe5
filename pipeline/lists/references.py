"""Finding each list's line in a file of references or sources: by its id if the lines have ids, and else by order."""

import logging
from collections.abc import Iterator
from itertools import islice

from pipeline.lists.parsed import ParsedLists
from pipeline.metrics.keyed import by_id, first_words, look_like_ids
from shards import streams
from shards.errors import InputError
from shards.lines import lines
from shards.sides import sentence_lines

log = logging.getLogger("shardtune")

_SAMPLE = 200  # lines


def has_ids(path: str, encoding: str, lists: ParsedLists) -> bool:
    """Whether the file's lines begin with the ids of these lists. Other ids would count as words, so they are told."""
    sample = list(islice(lines(path, encoding), _SAMPLE))
    if any(b"|||" in line for line in sample):
        return False
    ids, begins, file = (
        {lists.id_of(sentence) for sentence in lists.sentences()},
        first_words(sample),
        streams.label(path),
    )
    if lists.ids is None and not (len(ids) > 1 and len(set(begins)) == len(begins)):
        return False  # sentences may well begin with a number
    shared = len(ids.intersection(first_words(lines(path, encoding))))
    if shared == len(ids) or (lists.ids is not None and 2 * shared >= len(ids)):
        return True
    if look_like_ids(begins) and not any(lists.words.find(word) >= 0 for word in begins) and b"\t" not in sample[0]:
        fault = f"{file}: its lines begin with ids such as '{begins[0].decode()}', but not with those of {lists.file}"
        if lists.ids is not None:
            raise InputError(f"{fault}, such as '{min(ids.difference(begins)).decode()}'")
        log.warning("%s, so they count as words; give the lists the same ids, or cut them off", fault)
    return False


def in_order_of_lists(path: str, encoding: str, lists: ParsedLists) -> Iterator[bytes]:
    """The words of each list's line, from a file that `has_ids`. The lists must have been numbered in their order."""
    found, file = by_id(sentence_lines(path, encoding), path), streams.label(path)
    for id in map(lists.id_of, range(lists.count())):
        if id not in found:
            raise InputError(f"{file}: has no line for the id '{id.decode()}' of {lists.file}")
        yield found.pop(id)
    if found:
        message = "%s: %d line(s) have no list in %s, and are left out; the first has the id '%s'"
        log.warning(message, file, len(found), lists.file, next(iter(found)).decode())
