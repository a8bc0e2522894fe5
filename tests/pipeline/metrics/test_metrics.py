import math
import random

import numpy as np
import pytest
import sacrebleu
from harness import refused, run, write
from oracles import bleu_counts, sentence_bleu

from mixing._native import NameTable
from pipeline import InputError
from pipeline.config.settings import Conf
from pipeline.metrics import make_metric
from pipeline.metrics.bleu import VARIANTS
from pipeline.metrics.preparation import Preparation, check_alike
from pipeline.rows import Texts


def sentences(pick, count, least=0):
    return [" ".join(pick.choices(["a", "b", "cü", "Dd,"], k=pick.randint(least, 9))) for _ in range(count)]


def statistics(metric, candidates, references):
    return metric.statistics(Texts.of(map(str.encode, candidates), NameTable()), [r.encode() for r in references])


@pytest.mark.parametrize("score", VARIANTS)
@pytest.mark.parametrize("order", [1, 4, 6])
def test_gold_scores_equal_their_formulas(score, order):
    pick, metric = random.Random(order), make_metric(Conf(score=score, N=order, nakov_fix=2.5))
    context = np.zeros(2 + 2 * order)
    for _ in range(25):
        candidates, references = sentences(pick, 8), sentences(pick, pick.randint(1, 3), 1)
        counts = [bleu_counts(c.split(), [r.split() for r in references], order) for c in candidates]
        wanted = [sentence_bleu(score, context + row, order, 2.5) if row[2] else 0 for row in counts]
        assert metric.gold(statistics(metric, candidates, references), [3]) == pytest.approx(wanted)
        context = 0.9 * (context + counts[3]) * (score == "chiang")


@pytest.mark.parametrize("size", [1, 2, 30])
@pytest.mark.parametrize("seed", range(4))
def test_summed_statistics_give_the_corpus_scores_of_sacrebleu(size, seed):
    pick = random.Random(seed)
    candidates, references = sentences(pick, size), [sentences(pick, size, 1) for _ in range(2)]
    for conf, theirs in (
        (Conf(), sacrebleu.BLEU(tokenize="none")),
        (Conf(lowercase=True, tokenize="13a", N=2), sacrebleu.BLEU(lowercase=True)),
        (Conf(score="chrf"), sacrebleu.CHRF()),
    ):
        metric = make_metric(conf)
        summed = sum(statistics(metric, [c], wanted)[0] for c, *wanted in zip(candidates, *references, strict=True))
        assert metric.corpus_score(summed) == pytest.approx(theirs.corpus_score(candidates, references).score)


def test_subwords_are_joined():
    assert Preparation(subwords="bpe")(b"un@@ bel@@ ievable !") == b"unbelievable !"
    assert Preparation(subwords="sentencepiece")("▁un bel ievable ▁!".encode()) == b"unbelievable !"


@pytest.mark.parametrize(
    ("reference", "cure", "prepared"),
    [
        ("The dog .", "lowercase=true", Preparation(lowercase=True)),
        ("the dog.", "tokenize=13a", Preparation(tokenize="13a")),
        ("the d@@ og .", "subwords=bpe", Preparation(subwords="bpe")),
        ("▁the ▁dog ▁.", "subwords=sentencepiece", Preparation(subwords="sentencepiece")),
    ],
)
def test_a_plain_mismatch_is_told_until_it_is_cured(reference, cure, prepared, caplog):
    check_alike([b"the dog ."], [reference.encode()], prepared)
    assert not caplog.text
    if cure.startswith("subwords"):
        with pytest.raises(InputError, match=cure):
            check_alike([b"the dog ."], [reference.encode()], Preparation(tokenize="13a"))
    else:
        check_alike([b"the dog ."], [reference.encode()], Preparation())
        assert cure in caplog.text


@pytest.mark.slow
def test_the_score_command():
    write("ref", "a b c d e\n" * 9), write("good", "a b c d e\n" * 9), write("bad", "a b c d x\n" * 9)
    assert run("shardtune score - -r bad ref", given="a b c d e\n" * 9).stdout.startswith("BLEU = 100.00")
    assert "against bad (66.87): paired bootstrap p = 0.0010" in run("shardtune score good -r ref --against bad").stdout
    assert "paired bootstrap p = 1.0000" in run("shardtune score bad -r ref --against bad").stdout
    assert run("shardtune score bad -r ref -m ter").stdout.startswith("TER = 20.00")
    refused(f"shardtune score {write('short', 'a')} -r ref", "ref, line 2", "short has only 1")


def test_match_length_favours_short_candidates_while_the_best_is_too_long():
    metric = make_metric(Conf(match_length=True))
    rows = statistics(metric, ["a b c d e", "a b c d e x y"], ["a b c d e"])
    assert [metric.gold(rows, [1])[0] for _ in range(2)] == pytest.approx([math.exp(-0.96 / 5), math.exp(-0.92 / 5)])
