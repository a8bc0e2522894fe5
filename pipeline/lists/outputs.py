"""The forms in which `shardtune rerank` prints lists. `OUTPUTS` is the table of them."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mixing.weights import Vector
from pipeline.lists.parsed import ParsedLists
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


def _texts(lists: ParsedLists, ranked: Iterable[Ranked], top: int | None) -> Iterator[bytes]:
    """Every list gets the same number of lines, so that a line's number tells its list."""
    if line := lists.sink.first_without_text:
        raise bad_line(lists.file, line, "the candidate has no text; add it, or use --format scores, jsonl or trec")
    for each in ranked:
        rows = each.best(top or 1)
        yield b"".join(each.text(row) + b"\n" for row in rows) + b"\n" * ((top or 1) - len(rows))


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


def _trec_run(lists: ParsedLists, ranked: Iterable[Ranked], top: int | None) -> Iterator[bytes]:
    for each in ranked:
        id = lists.id_of(each.sentence)
        documents = [document or b"%d" % row for row, document in enumerate(lists.documents_of(each.sentence))]
        if unfit := [word for word in (id, *documents) if word.split() != [word]]:
            raise InputError(f"{lists.file}: the id '{unfit[0].decode()}' is not one word, as a TREC run needs")
        rows = enumerate(each.best(top), 1)
        yield b"".join(b"%s Q0 %s %d %a shardtune\n" % (id, documents[i], n, float(each.scores[i])) for n, i in rows)


OUTPUTS = {"text": _texts, "scores": _scores, "jsonl": _json_lines, "trec": _trec_run}
