"""`shardtune score` for tagged files."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline.config.settings import Conf
from pipeline.metrics.bootstrap import comparison
from pipeline.tagging.files import CONLLU, TaggedFile, strings
from pipeline.tagging.labels import Numbers
from pipeline.tagging.scores import Statistics, by_class, count_spans, count_tokens, overall
from shards.errors import InputError, bad_line

_PROBABILITY = rb"[01]\.\d{6}\0"  # as `tag` prints it
_OTHER_LABELS = [CONLLU.index(name) for name in ("LEMMA", "XPOS", "FEATS", "DEPREL")]


class _Columns:
    """The columns of a file that scoring looks at. Their values are numbered in tables that all files share."""

    def __init__(self, path: str, conf: Conf, labels: NameTable, others: NameTable) -> None:
        file = TaggedFile(path, conf.encoding, conf.tagged_format, conf.label)
        self.name, form, passages = file.name, file.form, list(file)
        if file.is_empty:
            raise InputError(f"{self.name}: holds no sentence")
        self.lines = np.concatenate([passage.lines for passage in passages])
        self.starts = np.append(0, np.cumsum(np.concatenate([np.diff(passage.starts) for passage in passages])))

        def column(index: int) -> bytes:
            return b"".join(passage.column(index) for passage in passages)

        place, own = form.label, column(form.label)
        if form.format == "columns" and place and not re.sub(_PROBABILITY, b"", own):
            own = column(place := place - 1)
        elif form.format == "crfsuite":
            own = re.sub(b":" + _PROBABILITY, b"\0", own)
        self.labels = labels.add(own)
        self.words = others.add(column(form.word)) if place else None
        is_open = form.format == "conllu" and not conf.label
        self.unscored = {place: column(place) for place in _OTHER_LABELS if is_open}

    def check_against(self, reference: "_Columns", words: NameTable) -> None:
        """Refuse other text than the reference's."""
        shared = min(len(self.lines), len(reference.lines))
        parts = np.setxor1d(self.starts, reference.starts)[:1].tolist()
        if self.words is not None and reference.words is not None:
            differing = np.flatnonzero(self.words[:shared] != reference.words[:shared])[:1].tolist()
            for token in differing if differing <= (parts or differing) else ():
                ours, theirs = strings(words.pack(np.array([self.words[token], reference.words[token]])))
                cause = f"has '{ours:.60}', where line {reference.lines[token]} of {reference.name} has '{theirs:.60}'"
                raise bad_line(self.name, self.lines[token], cause)
        if parts and parts[0] < shared:
            cause = f"only one of this and line {reference.lines[parts[0]]} of {reference.name} begins a sentence"
            raise bad_line(self.name, self.lines[parts[0]], cause)
        if parts:
            raise InputError(
                f"{self.name} has {len(self.lines)} tokens, but {reference.name} has {len(reference.lines)}"
            )
        for place, column in self.unscored.items() if np.array_equal(self.labels, reference.labels) else ():
            if column != reference.unscored.get(place, column) and column.strip(b"_\0"):
                cause = f"has the UPOS of {reference.name}, but another {CONLLU[place]}"
                raise InputError(f"{self.name}: {cause}; name the column to score with --label")


class _F1:
    """For the bootstrap. A row holds the gold, found and right ones."""

    decimals = 2

    def corpus_scores(self, summed: Numbers) -> Vector:
        return np.asarray(200 * summed[:, 2] / np.maximum(1, summed[:, 0] + summed[:, 1]))


def _of_spans(statistics: Statistics) -> Iterator[str]:
    total, scores = overall(statistics), list(by_class(statistics))
    counts = f"right = {total.right} found = {total.found} gold = {total.gold}"
    yield f"F1 = {total.f1:.2f} (precision = {total.precision:.2f} recall = {total.recall:.2f} {counts})"
    width = max(len(name) for name in ("label", *(score.name for score in scores)))
    yield f"{'label':{width}} precision  recall      F1    gold"
    for score in scores:
        yield f"{score.name:{width}} {score.precision:9.2f} {score.recall:7.2f} {score.f1:7.2f} {score.gold:7}"


def score_tags(
    hypotheses: str, references: Sequence[str], metrics: Sequence[str], against: str | None, conf: Conf
) -> str:
    """For each metric its score, and the comparison with the hypotheses `against`."""
    if len(references) > 1:
        raise InputError("tags are scored against one reference")
    table, words, printed = NameTable(), NameTable(), list[str]()
    gold, *systems = (_Columns(path, conf, table, words) for path in filter(None, [*references, hypotheses, against]))
    for system in systems:
        system.check_against(gold, words)
    for metric in dict.fromkeys(metrics):
        count = count_spans if metric == "f1" else count_tokens
        counted = [count(strings(table.packed()), gold.labels, system.labels, gold.starts) for system in systems]
        total = overall(statistics := counted[0].statistics())
        if metric == "accuracy":
            printed.append(f"accuracy = {total.f1:.2f} (right = {total.right} tokens = {total.gold})")
        elif counted[0].classes:
            printed += _of_spans(statistics)
        else:
            raise InputError(f"{gold.name}: has no spans, whose labels begin with B- or I-; use -m accuracy")
        if against:
            tables = (each.by_sentence(gold.starts) for each in counted)
            printed.append(f"against {against} {comparison(_F1(), *tables)}")
    return "\n".join(printed)
