"""Corpus scores of files, by sacrebleu."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pipeline.config.settings import Conf
from pipeline.metrics.preparation import Preparation, raw_form, tokenizer, warn_of_mismatch
from shards.bitext import parallel_rows
from shards.errors import InputError

log = logging.getLogger("shardtune")

BOOTSTRAP_SAMPLES = 1000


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


def score_files(
    hypotheses: str, references: Sequence[str], names: Sequence[str], against: str | None, conf: Conf
) -> str:
    """For each metric its score and signature, and the comparison with the hypotheses `against`."""
    systems = [hypotheses, against] if against else [hypotheses]
    columns = list(zip(*parallel_rows([*systems, *references], conf.encoding), strict=True))
    if not columns:
        raise InputError(f"{references[0]}: is empty")
    if conf.tokenize != "none" and "bleu" not in names:
        log.warning("--tokenize has no effect, as only BLEU uses it")
    if conf.lowercase and set(names) == {"ter"}:
        log.warning("--lowercase has no effect, as TER ignores case anyway")
    prepare = Preparation.of(conf)
    warn_of_mismatch(columns[0][:500], columns[-1][:500], prepare)
    texts = [[prepare.join_subwords(line).decode() for line in column] for column in columns]
    wanted, lines = texts[len(systems) :], []
    for name in dict.fromkeys(names):
        metric = _metric(name, conf)
        score = metric.corpus_score(texts[0], wanted)
        lines += [str(score), str(metric.get_signature())]
        if name == "bleu" and "tokenize" not in conf.given:
            _warn_of_raw_text(texts[0], wanted, score.score, conf)
        if against:
            lines.append(f"against {against} {_compared(name, metric, texts[0], texts[1], wanted)}")
    return "\n".join(lines)
