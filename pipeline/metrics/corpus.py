"""Corpus scores of files, by sacrebleu."""

import logging
from collections.abc import Sequence
from typing import Any

from pipeline.config.settings import Conf
from pipeline.metrics.preparation import Preparation, looks_untokenised, share, warn_of_mismatch
from shards.bitext import parallel_rows
from shards.errors import InputError

log = logging.getLogger("shardtune")

BOOTSTRAP_SAMPLES = 1000


def _metric(name: str, conf: Conf) -> Any:
    from sacrebleu import BLEU, CHRF, TER

    if name == "bleu":
        return BLEU(lowercase=conf.lowercase, tokenize=conf.tokenize, force=True)
    return CHRF(lowercase=conf.lowercase) if name == "chrf" else TER()


def score_files(hypotheses: str, references: Sequence[str], name: str, against: str | None, conf: Conf) -> str:
    systems = [hypotheses, against] if against else [hypotheses]
    columns = list(zip(*parallel_rows([*systems, *references], conf.encoding), strict=True))
    if not columns:
        raise InputError(f"{references[0]}: is empty")
    prepare = Preparation.of(conf)
    warn_of_mismatch(columns[0][:500], columns[-1][:500], prepare)
    if name == "bleu" and "tokenize" not in conf.given and share(columns[-1][:500], looks_untokenised) > 0.5:
        log.warning("the references look untokenised; for sacrebleu's usual score, add --tokenize 13a")
    texts = [[prepare.join_subwords(line).decode() for line in column] for column in columns]
    metric, wanted = _metric(name, conf), texts[len(systems) :]
    lines = [str(metric.corpus_score(texts[0], wanted)), str(metric.get_signature())]
    if against:
        from sacrebleu.significance import PairedTest

        test = PairedTest([("other", texts[1]), ("ours", texts[0])], {name: metric}, wanted, "bs", BOOTSTRAP_SAMPLES)
        results: Any = test()[1]
        other, ours = list(results.values())[1]
        # sacrebleu counts only larger differences, so it takes equal outputs for surely different.
        p_value = 1.0 if ours.score == other.score else ours.p_value
        lines.append(f"against {against} ({other.score:.2f}): paired bootstrap p = {p_value:.4f}")
    return "\n".join(lines)
