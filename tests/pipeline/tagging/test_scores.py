import random

import pytest
from harness import refused, run, write
from seqeval.metrics import accuracy_score, classification_report, f1_score
from tagged import as_columns, as_conllu, sentences

from pipeline import InputError
from pipeline.kinds import Conf
from pipeline.tagging.scoring import score_tags


def scored(hypotheses, reference, metric, **options):
    return score_tags(write("out", hypotheses), [write("gold", reference)], [metric], None, Conf(**options))


@pytest.mark.parametrize("letters", ["BI", "BIES"])
@pytest.mark.parametrize("seed", range(5))
def test_the_scores_equal_seqevals_even_where_labels_break_the_scheme(letters, seed):
    pick, labels = random.Random(seed), ["O", *(f"{letter}-{kind}" for letter in letters for kind in ("A", "B-C"))]
    gold = [pick.choices(labels, k=pick.randint(1, 8)) for _ in range(100)]
    found = [[pick.choice([label, label, pick.choice(labels)]) for label in each] for each in gold]
    texts = [as_columns([[("w", label) for label in each] for each in side]) for side in (found, gold)]
    total, _, *rows = map(str.split, scored(*texts, "f1").splitlines())
    assert float(total[2]) == pytest.approx(100 * f1_score(gold, found), abs=0.0051)
    report = classification_report(gold, found, output_dict=True)
    assert [row[0] for row in rows] == ["A", "B-C"]
    for name, *figures in rows:
        precision, recall, f1, support = report[name].values()
        expected = [100 * precision, 100 * recall, 100 * f1, support]
        assert list(map(float, figures)) == pytest.approx(expected, abs=0.0051)
    assert float(scored(*texts, "accuracy").split()[2]) == pytest.approx(100 * accuracy_score(gold, found), abs=0.0051)


@pytest.mark.parametrize(
    ("hypotheses", "metric", "message"),
    [
        ("a X\nc X\n\nd X\n", "accuracy", "out, line 2: has 'c', where line 2 of gold has 'b'"),
        ("a X\nb X\nd X\n", "accuracy", "out, line 3: only one of this and line 4 of gold begins a sentence"),
        ("a X\nb X\n", "accuracy", "out has 2 tokens, but gold has 3"),
        ("", "accuracy", "out: holds no sentence"),
        ("a X\nb X\n\nd X\n", "f1", "has no spans"),
    ],
)
def test_other_text_than_the_references_is_refused(hypotheses, metric, message):
    with pytest.raises(InputError, match=message):
        scored(hypotheses, "a X\nb Y\n\nd X\n", metric)


def test_a_tagger_of_another_column_is_not_scored_by_the_untouched_one():
    gold = as_conllu(sentences(5))
    found = gold.replace("B-VP", "O")
    with pytest.raises(InputError, match="another XPOS; name the column to score with --label"):
        scored(found, gold, "accuracy")
    assert "VP         0.00    0.00    0.00       5" in scored(found, gold, "f1", label="xpos")


def test_the_command_compares_two_taggers_and_refuses_metrics_of_text():
    gold = as_columns(sentences(30))
    write("gold", gold), write("worse", gold.replace("B-VP", "O"))
    printed = run("shardtune score gold -r gold -m accuracy --against worse").stdout
    assert printed.startswith("accuracy = 100.00")
    assert "p = 0.001" in printed
    refused("shardtune score gold -r gold -m f1 -m bleu", "in two calls")
