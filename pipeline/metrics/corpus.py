"""Corpus scores of text files: BLEU, chrF and TER by sacrebleu, and error rates."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.config.settings import Conf
from pipeline.metrics import make_metric
from pipeline.metrics.bootstrap import comparison
from pipeline.metrics.errors import ERROR_RATES, WordErrors
from pipeline.metrics.keyed import by_id, first_words, look_like_ids
from pipeline.metrics.preparation import Preparation, raw_form, tokenizer, warn_of_mismatch
from shards import streams
from shards.bitext import parallel_rows
from shards.errors import InputError
from shards.sides import sentence_lines

log = logging.getLogger("shardtune")

BOOTSTRAP_SAMPLES = 1000

_FEW_LINES = 10


def _metric(name: str, conf: Conf) -> Any:
    from sacrebleu import BLEU, CHRF, TER

    if name == "bleu":
        tokenizer(conf.tokenize)  # says what to install, if sacrebleu lacks it
        return BLEU(lowercase=conf.lowercase, tokenize=conf.tokenize, force=True)
    return CHRF(lowercase=conf.lowercase) if name == "chrf" else TER()


def _warn_of_raw_text(hypotheses: Sequence[str], references: Sequence[Sequence[str]], ours: float, conf: Conf) -> None:
    """Our default takes text as tokenised, and sacrebleu's does not."""
    forms = {raw_form([line.encode() for line in column[:2000]]) for column in (hypotheses, *references)}
    if "unsegmented" in forms:
        log.warning("the text looks unsegmented; for sacrebleu's score, add --tokenize zh, ja-mecab or char")
    elif "untokenised" in forms:
        usual = _metric("bleu", replace(conf, tokenize="13a")).corpus_score(hypotheses, references).score
        if usual != ours:
            log.warning("the text looks untokenised; sacrebleu's usual score is %.2f, with --tokenize 13a", usual)


def _compared(name: str, metric: Any, ours: list[str], others: list[str], references: list[list[str]]) -> str:
    from sacrebleu.significance import PairedTest

    test = PairedTest([("other", others), ("ours", ours)], {name: metric}, references, "bs", BOOTSTRAP_SAMPLES)
    results: Any = test()[1]
    other, own = list(results.values())[1]
    # sacrebleu counts only larger differences, so it takes equal outputs for surely different.
    p_value = 1.0 if own.score == other.score else own.p_value
    return f"({other.score:.2f}): paired bootstrap p = {p_value:.4f}"


def _without_ids(paths: Sequence[str], systems: int, encoding: str) -> list[list[bytes]] | None:
    """The words of each file, if the references have ids. Hypotheses are matched by id, or else by their order."""
    files = [list(sentence_lines(path, encoding)) for path in paths]
    ids = first_words(files[systems])
    if not look_like_ids(ids):
        return None
    columns = []
    for path, lines in zip(paths, files, strict=True):
        begins, file = first_words(lines), streams.label(path)
        if 2 * len(set(begins).intersection(ids)) > len(begins):
            found = by_id(lines, path)
            if lone := found.keys() ^ set(ids):
                raise InputError(f"{file} and {paths[systems]}: only one of them has the id '{min(lone).decode()}'")
            lines = [found[id] for id in ids]
        elif look_like_ids(begins):
            raise InputError(f"{file}: its lines begin with other ids than those of {paths[systems]}")
        elif len(lines) < len(ids) or b"".join(lines[len(ids) :]).strip():
            raise InputError(f"{file}: has {len(lines)} lines without ids, but {paths[systems]} has {len(ids)} ids")
        columns.append(lines[: len(ids)])
    return columns


def _columns(
    systems: Sequence[str], references: Sequence[str], of_speech: bool, encoding: str
) -> list[Sequence[bytes]]:
    """The lines of each file. Only for error rates may they begin with ids."""
    with ExitStack() as stack:
        paths = [*systems, *references]
        paths = [stack.enter_context(streams.rereadable(path)) for path in paths] if of_speech else paths
        if of_speech and (columns := _without_ids(paths, len(systems), encoding)):
            return list(columns)
        if not (rows := list(parallel_rows(paths, encoding))):
            raise InputError(f"{references[0]}: is empty")
    if len(rows) > _FEW_LINES and look_like_ids(first_words(row[-1] for row in rows)):
        log.warning("%s: its lines seem to begin with ids, which count as words here; cut them off", references[-1])
    return list(zip(*rows, strict=True))


def _error_rate(name: str, columns: Sequence[Sequence[bytes]], against: str | None, conf: Conf) -> list[str]:
    metric, systems = make_metric(replace(conf, score=name), held_out=name == "wer"), 2 if against else 1
    assert isinstance(metric, WordErrors)
    wanted = list(zip(*columns[systems:], strict=True))
    tables = [
        np.vstack([metric.of_sentences([line], references) for line, references in zip(column, wanted, strict=True)])
        for column in columns[:systems]
    ]
    summed = tables[0].sum(axis=0)
    own = f"{metric.name} = {metric.corpus_score(summed):.2f} (errors = {summed[0]:.0f} ref_len = {summed[2]:.0f})"
    return [own, f"against {against} {comparison(metric, *tables)}"] if against else [own]


def score_files(
    hypotheses: str, references: Sequence[str], names: Sequence[str], against: str | None, conf: Conf
) -> str:
    """For each metric its score and signature, and the comparison with the hypotheses `against`."""
    systems = [hypotheses, against] if against else [hypotheses]
    columns = _columns(systems, references, bool(ERROR_RATES.intersection(names)), conf.encoding)
    if conf.tokenize != "none" and set(names) <= {"chrf", "ter"}:
        log.warning("--tokenize has no effect, as chrF and TER do not use it")
    if conf.lowercase and set(names) == {"ter"}:
        log.warning("--lowercase has no effect, as TER ignores case anyway")
    prepare = Preparation.of(conf)
    warn_of_mismatch(columns[0][:500], columns[-1][:500], prepare)
    texts = [[prepare.join_subwords(line).decode() for line in column] for column in columns]
    wanted, lines = texts[len(systems) :], []
    for name in dict.fromkeys(names):
        if name in ERROR_RATES:
            lines += _error_rate(name, columns, against, conf)
            continue
        metric = _metric(name, conf)
        score = metric.corpus_score(texts[0], wanted)
        lines += [str(score), str(metric.get_signature())]
        if name == "bleu" and "tokenize" not in conf.given:
            _warn_of_raw_text(texts[0], wanted, score.score, conf)
        if against:
            lines.append(f"against {against} {_compared(name, metric, texts[0], texts[1], wanted)}")
    return "\n".join(lines)
