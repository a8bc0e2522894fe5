"""Corpus scores of text files: BLEU, chrF and TER by sacrebleu, and error rates."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline.config.settings import Conf
from pipeline.metrics import make_metric
from pipeline.metrics.base import Metric, Table
from pipeline.metrics.bootstrap import comparison
from pipeline.metrics.errors import ERROR_RATES, WordErrors
from pipeline.metrics.keyed import Side, check_order, cut_ids, has_id_column, has_ids, in_order, require_ids
from pipeline.metrics.preparation import Preparation, bleu_tokenizer, check_alike, tokenizer
from pipeline.rows import Texts
from shards import streams
from shards.bitext import parallel_rows
from shards.errors import InputError
from shards.lines import lines
from shards.sides import checked_sentences

log = logging.getLogger("shardtune")

Column = Sequence[bytes]


def _sides(paths: Sequence[str], systems: int, conf: Conf) -> list[Side]:
    """The files, of which the references come last, with any ids cut off."""
    sides = [Side(streams.label(path), list(lines(path, conf.encoding))) for path in paths]
    sides = [cut_ids(side) if conf.ids is not False and has_id_column(side) else side for side in sides]
    first = sides[systems]
    if not first.ids and has_ids(first, sides[0], conf.ids, other_is_settled=bool(sides[0].ids)):
        first = sides[systems] = cut_ids(first)
    for place, side in enumerate(sides):
        if not (side.ids or place == systems) and has_ids(side, first, conf.ids):
            sides[place] = cut_ids(side)
    if conf.ids and not any(side.ids for side in sides):
        raise InputError(f"--ids: {first.file} and {sides[0].file} share no ids")
    return sides


def _columns(paths: Sequence[str], systems: int, conf: Conf) -> list[Column]:
    """The sentences of each file, in the order of the first references."""
    sides, found = _sides(paths, systems, conf), {}
    first = sides[systems]
    for place, (path, side) in enumerate(zip(paths, sides, strict=True)):
        found[path] = list(checked_sentences(side.lines, side.file))
        if side.ids and first.ids:
            require_ids(first, side)
            if place >= systems:
                require_ids(side, first)
            elif missing := len(first.ids) - len(side.ids):
                log.warning("%s: has no line for %d id(s) of %s, which count as empty", side.file, missing, first.file)
            found[path] = in_order(side, first.ids)
        elif (side.ids or first.ids) and conf.ids is None:
            check_order(side, first)
    if not (rows := list(parallel_rows(paths, conf.encoding, lambda path, _: iter(found[path])))):
        raise InputError(f"{first.file}: is empty")
    return list(zip(*rows, strict=True))


def _sacrebleus(name: str, conf: Conf) -> Any:
    from sacrebleu import BLEU, CHRF, TER

    if name == "bleu":
        tokenizer(conf.tokenize)  # says what to install, if sacrebleu lacks it
        return BLEU(lowercase=conf.lowercase, tokenize=conf.tokenize, force=True)
    return CHRF(lowercase=conf.lowercase) if name == "chrf" else TER()


class _Ter:
    """TER, which no run tunes, as the bootstrap needs it. A row holds the edits and the references' mean length."""

    decimals = 2

    def __init__(self, conf: Conf) -> None:
        self._metric, self._join = _sacrebleus("ter", conf), Preparation.of(conf).join_subwords

    def statistics(self, candidates: Texts, references: list[bytes]) -> Table:
        found, *wanted = (self._join(text).decode() for text in (candidates.text(0), *references))
        score = self._metric.sentence_score(found, wanted)
        return np.array([[score.num_edits, score.ref_length]], np.float64)

    def corpus_scores(self, summed: Table) -> Vector:
        return 100 * summed[:, 0] / np.maximum(summed[:, 1], 1)


def _table(metric: Metric | _Ter, found: Column, wanted: Sequence[Column]) -> Table:
    """The statistics of each sentence, just as a run has them."""
    rows, words = zip(found, *wanted, strict=True), NameTable()
    if isinstance(metric, WordErrors):
        return np.vstack([metric.of_sentences([line], references) for line, *references in rows])
    return np.vstack([metric.statistics(Texts.of([line], words), references) for line, *references in rows])


def _metric(name: str, conf: Conf) -> Metric | _Ter:
    if name == "ter":
        return _Ter(conf)
    return make_metric(conf if name == "bleu" else replace(conf, score=name), held_out=True)


def score_files(
    hypotheses: str, references: Sequence[str], names: Sequence[str], against: str | None, conf: Conf
) -> str:
    """For each metric its score and signature, and the comparison with the hypotheses `against`."""
    systems = [hypotheses, against] if against else [hypotheses]
    columns = _columns([*systems, *references], len(systems), conf)
    found, wanted, printed = columns[0], columns[len(systems) :], []
    if conf.tokenize != "none" and set(names) <= {"chrf", "ter"}:
        log.warning("--tokenize has no effect, as chrF and TER do not use it")
    if conf.lowercase and set(names) == {"ter"}:
        log.warning("--lowercase has no effect, as TER ignores case anyway")
    for_bleu = conf
    if "bleu" in names and "tokenize" not in conf.given and conf.tokenize == "none":
        for_bleu = replace(conf, tokenize=bleu_tokenizer(found, wanted[0], references[0]))
    prepare = Preparation.of(for_bleu)
    check_alike(found[:500], wanted[0][:500], prepare)
    for name in dict.fromkeys(names):
        own = for_bleu if name == "bleu" else replace(conf, tokenize="none") if name == "chrf" else conf
        metric = _metric(name, own)
        tables = [
            _table(metric, column, wanted) for column in columns[: len(systems)] if against or name in ERROR_RATES
        ]
        if name in ERROR_RATES:
            summed = tables[0].sum(axis=0)
            score = metric.corpus_scores(summed[None])[0]
            printed.append(f"{name.upper()} = {score:.2f} (errors = {summed[0]:.0f} ref_len = {summed[2]:.0f})")
        else:
            texts = [[prepare.join_subwords(line).decode() for line in column] for column in (found, *wanted)]
            theirs = _sacrebleus(name, own)
            printed += [str(theirs.corpus_score(texts[0], texts[1:])), str(theirs.get_signature())]
        if against:
            printed.append(f"against {against} {comparison(metric, *tables)}")
    return "\n".join(printed)
