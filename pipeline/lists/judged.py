"""NDCG, MAP and MRR of files: a score for each candidate beside graded lists, or a TREC run beside its qrels."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from mixing.weights import Vector
from pipeline.config.settings import Conf
from pipeline.lists.parsed import ParsedLists
from pipeline.lists.store import take_gold
from pipeline.metrics import make_metric
from pipeline.metrics.base import Metric
from pipeline.metrics.bootstrap import comparison
from shards import streams
from shards.errors import InputError, bad_line
from shards.lines import blocks

log = logging.getLogger("shardtune")

Judged = list[tuple[Vector, Vector]]  # for each query, the grades and the scores of its candidates
Documents = dict[bytes, dict[bytes, float]]  # query → document → its grade or score

_SCORES, _RUN, _QRELS = "score", "query Q0 document rank score tag", "query iteration document grade"


def _lines(path: str, encoding: str) -> Iterator[tuple[int, list[bytes]]]:
    """The number and the fields of each line that is neither blank nor a comment."""
    for block in blocks(path, encoding):
        for number, line in block.numbered():
            if (fields := line.split()) and not fields[0].startswith(b"#"):
                yield number, fields


def _rows(path: str, encoding: str, form: str, column: int) -> Iterator[tuple[int, list[bytes], float]]:
    """For each line of this form: its number, its fields, and the one in `column` as a number."""
    size = len(form.split())
    for number, fields in _lines(path, encoding):
        fits = len(fields) == size or (form == _RUN and len(fields) > size)  # trec_eval ignores what follows the tag
        try:
            value = float(fields[column]) if fits else math.nan
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise bad_line(streams.label(path), number, f"expected '{form}', found {b' '.join(fields).decode()!r:.60}")
        if form == _QRELS and not (value.is_integer() and value < 2**31):
            cause = f"the grade {fields[column].decode():.20} is no whole number below 2^31, as those of qrels are"
            raise bad_line(streams.label(path), number, cause)
        yield number, fields, value


def _documents(path: str, encoding: str, form: str, column: int) -> Documents:
    found = Documents()
    for number, (query, _, document, *_), value in _rows(path, encoding, form, column):
        if document in found.setdefault(query, {}):
            raise bad_line(streams.label(path), number, f"the document '{document.decode()}' comes a second time")
        found[query][document] = value
    return found


def _of_run(path: str, qrels: Documents, encoding: str) -> Judged:
    """As in trec_eval, ties fall by the documents' ids, the last first. As with its -c, every judged query counts.

    Its gain is the grade itself, so each grade is replaced by the one that has this gain under 2^grade − 1.
    """
    run, judged = _documents(path, encoding, _RUN, 4), Judged()
    if not run.keys() & qrels.keys():
        raise InputError(f"{streams.label(path)}: has none of the queries that are judged")
    if missing := len(qrels.keys() - run.keys()):
        log.warning("%s: lacks %d of the judged queries, which count as 0", streams.label(path), missing)
    for query, grades in qrels.items():
        scores = run.get(query, {})
        rising = sorted(scores, key=lambda document: (scores[document], document))
        ranks = dict.fromkeys(grades, -math.inf) | {document: float(place) for place, document in enumerate(rising)}
        gains = np.maximum([grades.get(document, 0.0) for document in ranks], 0)
        judged.append((np.log2(1 + gains), np.array([*ranks.values()])))
    return judged


def _of_scores(path: str, lists: ParsedLists, metric: Metric, encoding: str) -> Judged:
    scores, judged = np.array([value for *_, value in _rows(path, encoding, _SCORES, 0)]), Judged()
    if len(scores) != (candidates := lists.sink.parser.candidates):
        raise InputError(
            f"{streams.label(path)}: has {len(scores)} scores, but {lists.file} has {candidates} candidates"
        )
    for sentence in lists.sentences():
        if listed := lists.get(sentence):
            judged.append((take_gold(lists, sentence, listed, metric)[1][:, 0], scores[lists.places_in_file(sentence)]))
    return judged


def _read(systems: Sequence[str], reference: str, metric: Metric, encoding: str) -> list[Judged]:
    with streams.rereadable(reference) as path:
        _, fields = next(_lines(path, encoding), (0, []))
        if len(fields) == len(_QRELS.split()) and b":" not in fields[1] and not fields[0].startswith(b"{"):
            qrels = _documents(path, encoding, _QRELS, 3)
            return [_of_run(system, qrels, encoding) for system in systems]
        with closing(ParsedLists(None, keeps_places=True)) as lists:
            lists.read(path, encoding)
            return [_of_scores(system, lists, metric, encoding) for system in systems]


def score_rankings(ours: str, references: Sequence[str], names: Sequence[str], against: str | None, conf: Conf) -> str:
    """For each measure its mean over the queries, and the comparison with the file `against`."""
    if len(references) > 1:
        raise InputError(f"{names[0]} takes one file of grades: lists with gold scores, SVMlight lines or qrels")
    metrics, lines = [make_metric(replace(conf, score=name)) for name in dict.fromkeys(names)], []
    systems = _read([ours, against] if against else [ours], references[0], metrics[0], conf.encoding)
    for metric in metrics:
        tables = []
        for judged in systems:
            grades, scores = (np.concatenate(column) for column in zip(*judged, strict=True))
            starts = np.cumsum([0, *(len(own) for own, _ in judged)])
            tables.append(metric.of_lists(np.column_stack([grades, np.ones(len(grades))]), starts, scores))
        lines.append(f"{metric.title} = {metric.corpus_score(tables[0].sum(axis=0)):.6f} ({len(tables[0])} queries)")
        lines += [f"against {against} {comparison(metric, *tables)}"] if against else []
    return "\n".join(lines)
