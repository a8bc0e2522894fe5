"""The forms in which `shardtune rerank` prints lists. `OUTPUTS` is the table of those other than text."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mixing.weights import Vector
from pipeline.lists.parsed import ParsedLists
from pipeline.metrics.keyed import separator
from shards.errors import InputError, bad_line


class Ranked(NamedTuple):
    """One list under the weights. It has no scores if the sentence has no candidates."""

    sentence: int
    scores: Vector  # in the order of the file
    text: Callable[[int], bytes]

    def best(self, top: int | None) -> list[int]:
        """The rows, the best first. Ties fall by the order of the file."""
        rows: list[int] = (-self.scores).argsort(kind="stable")[:top].tolist()
        return rows


def _one_word(lists: ParsedLists, id: bytes, needed_by: str) -> bytes:
    if id.split() != [id]:
        raise InputError(f"{lists.file}: the id '{id.decode()}' is not one word, as {needed_by}")
    return id


def texts(lists: ParsedLists, ranked: Iterable[Ranked], top: int | None, with_ids: bool | None) -> Iterator[bytes]:
    """Every list gets the same number of lines. By default they begin with its id, unless their number tells it."""
    if line := lists.sink.first_without_text:
        raise bad_line(lists.file, line, "the candidate has no text; add it, or use --format scores, jsonl or trec")
    gap = None
    for each in ranked:
        rows = each.best(top or 1)
        found = [*map(each.text, rows), *[b""] * ((top or 1) - len(rows))]
        if lists.ids if with_ids is None else with_ids:
            id = _one_word(
                lists, lists.id_of(each.sentence), "a line of text needs; give --ids false or --format jsonl"
            )
            gap = gap or separator(map(lists.id_of, lists.sentences()))
            found = [id + gap + text if text else id for text in found]
        yield b"\n".join(found) + b"\n"


def _scores(lists: ParsedLists, ranked: Iterable[Ranked], top: int | None) -> Iterator[bytes]:
    scores = np.full(lists.sink.parser.candidates, -np.inf)  # which stays for those that their decoder ruled out
    for each in ranked:
        scores[lists.places_in_file(each.sentence)] = each.scores
    for start in range(0, len(scores), 4096):
        yield b"".join(b"%a\n" % score for score in scores[start : start + 4096].tolist())


def _json_lines(lists: ParsedLists, ranked: Iterable[Ranked], top: int | None) -> Iterator[bytes]:
    for each in ranked:
        documents, id, lines = lists.documents_of(each.sentence), lists.id_as_given(each.sentence), []
        for rank, row in enumerate(each.best(top), 1):
            record = {"id": id, "rank": rank, "score": float(each.scores[row]), "index": row}
            record |= {"doc": document.decode()} if (document := documents[row]) else {}
            record |= {"text": text.decode()} if (text := each.text(row)) or not lists.sink.first_without_text else {}
            lines.append(json.dumps(record, ensure_ascii=False).encode() + b"\n")
        yield b"".join(lines)


def _names_in_run(lists: ParsedLists, sentence: int) -> list[bytes]:
    """Of the sentence's documents. Only where no candidate names one do their places stand in."""
    named, which = lists.documents_of(sentence), f"{lists.file}: the id {lists.id_of(sentence).decode()}"
    if lists.sink.documents and None in named:
        raise InputError(f"{which} has a candidate that names no document; name all, or use --format jsonl")
    documents = [_one_word(lists, document or b"%d" % row, "a TREC run needs") for row, document in enumerate(named)]
    if len(set(documents)) < len(documents):
        twice = Counter(documents).most_common(1)[0][0].decode()
        cure = "which a TREC run cannot hold; in a comment, write docid = NAME"
        raise InputError(f"{which} has the document '{twice}' twice, {cure}")
    return documents


def _trec_run(lists: ParsedLists, ranked: Iterable[Ranked], top: int | None) -> Iterator[bytes]:
    for each in ranked:
        id = _one_word(lists, lists.id_of(each.sentence), "a TREC run needs")
        if id.startswith(b"#"):
            raise InputError(f"{lists.file}: the id '{id.decode()}' would begin a comment in a TREC run")
        documents = _names_in_run(lists, each.sentence)
        rows = enumerate(each.best(top), 1)
        yield b"".join(b"%s Q0 %s %d %a shardtune\n" % (id, documents[i], n, float(each.scores[i])) for n, i in rows)


OUTPUTS = {"scores": _scores, "jsonl": _json_lines, "trec": _trec_run}
