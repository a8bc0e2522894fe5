import json
import math
import random
from contextlib import closing

import pytest
from harness import write

from mixing.spaces import SparseSpace
from pipeline import InputError
from pipeline.lists.parsed import ParsedLists


def read_file(path):
    """id → [(text, features, total)]"""
    with closing(ParsedLists(None)) as lists:
        lists.read(str(path), "utf-8")
        found, space = {i: lists.get(i) for i in range(lists.count())}, SparseSpace(lists.names)
    return {
        i: [
            (texts.text(row).decode(), dict(space.model(*matrix.row(row))), None if math.isnan(total) else total)
            for row, total in enumerate(totals)
        ]
        for i, (texts, matrix, totals) in ((i, listed) for i, listed in found.items() if listed)
    }


def read(text):
    return read_file(write("lists", text))


@pytest.mark.parametrize(
    ("line", "features"),
    [
        ("0 ||| a b ||| x=1 R:y=z=-2 ||| -3 ||| 0-0 ||| more", {"x": 1, "R:y=z": -2}),
        ("0 ||| a |0-2| b |3-3| ||| LM0= -4 TM0= -1 -2 wt_der~of= 1 ||| -3", {"LM0": -4, "TM0_0": -1, "TM0_1": -2, "wt_der~of": 1}),
        ("0 ||| a |0-0,wa=0-0 ,total=-1.5, LM0= -2| b |1-1,wa=,total=0, LM0= -1|  ||| LM0= -3 ||| -3", {"LM0": -3}),
        ("0 ||| a |1-2| b |0-0| ||| lm_0=-3 ||| -3", {"lm_0": -3}),
        ("0||| a b  ||| d: 0 lm: -4 -5 ||| -3", {"d": 0, "lm_0": -4, "lm_1": -5}),
        ("0 ||| a b ||| 0-0 1-1 ||| WordScores= -1 -2 ||| F0= -2.7 ||| -3", {"F0": -2.7}),
        ("0 ||| a b |||  ||| F0=-2.7 ||| -3", {"F0": -2.7}),
        ("0 ||| a b ||| -1 -2e-1 ||| -3", {"Feature_0": -1, "Feature_1": -0.2}),
        ("0 ||| a b |||  ||| -3", {}),
        ("2024 | INFO | x ||| y\nS-0\tq\nT-0\tr\nH-0\t-3\ta@@ b\nD-0\t-3\ta b\nP-0\t-1 -2\nGenerate test", {}),
        ("H-0\t-3\ta b", {}),
        ('{"translations": ["a b"], "scores": [[3, 1]], "translation": "a b", "score": 3}', {}),
        ('{"translation": "a b", "score": 3}', {}),
        ('{"id": 0, "text": "a\\nb", "features": {"two words": 1}, "total": -3}', {"two words": 1}),
    ],
)  # fmt: skip
def test_each_writer(line, features):
    assert read(line) == {0: [("a b", features, -3)]}


WRITERS = {
    "cdec": lambda i, text, x, total: f"{i} ||| {text} ||| x={x} ||| {total}",
    "moses": lambda i, text, x, total: f"{i} ||| {text}  ||| x= {x} ||| {total} ||| 0-0",
    "json": lambda i, text, x, total: json.dumps({"id": i, "text": text, "features": {"x": x}, "total": total}),
    "fairseq": lambda i, text, x, total: f"H-{i}\t{total}\tpieces\nD-{i}\t{total}\t{text}",
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("seed", range(2))
def test_random_lists_read_back_in_any_order_and_across_blocks(writer, seed):
    pick, wanted, lines = random.Random(seed), {}, []
    for _ in range(4000):
        text = " ".join(pick.choices(["a=b", "ü", "|", "[X,1]", "0-1", "#", "x:"], k=pick.randrange(6)))
        row = pick.choice([0, 1, 1, 1, 3, 7]), text, pick.gauss(0, 9), pick.gauss(0, 9)
        lines.append(WRITERS[writer](*row))
        wanted.setdefault(row[0], []).append((text, {} if writer == "fairseq" else {"x": row[2]}, row[3]))
    assert read("\n".join(lines)) == wanted


def test_real_moses_and_marian_lists(data):
    folder = data / "reference/nbest"
    moses = read_file(folder / "moses.nbest.gz")
    assert (len(moses), len(moses[99]), len(moses[0][0][1]), moses[0][0][1]["tm_4"]) == (100, 100, 15, 8.99907)
    for name, total in (("marian-alignment.nbest", -1.66408), ("marian-word-scores.nbest", -0.184897)):
        text = "Indien und Japan Ministerpräsidenten treffen sich in Tokio"
        assert read_file(folder / name)[0][0] == (text, {"F0": -1.66408}, total)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        *(("0 ||| a ||| x= 1 ||| 2", second, message) for second, message in [
            ("a b c", "expected"),
            ("-1 ||| a ||| x=1 ||| 2", "expected"),
            ("0 ||| a ||| x= 1", "cut short"),
            ("0 ||| a ||| x= 1 2 ||| 2", "2 value.*1 in line 1"),
            ("0 ||| a ||| x= ||| 2", "no value"),
            ("0 ||| a ||| x=nan ||| 2", "'x'.*not finite"),
            ("0 ||| a ||| x=1 ||| inf", "not finite"),
            ("0 ||| a ||| x=-inf ||| 2", "'x'.*not finite"),
            ("0 ||| a |0-0,wa=0-0 ,total=1 ||| x= 1 ||| 2", "no closing bar"),
            ("0 ||| (ROOT ([X] a hound)) ||| x=1 ||| 2", "derivation tree"),
            ("0 ||| (ROOT{0-1} ([GOAL]{0-1} a)) ||| x=1 ||| 2", "derivation tree"),
        ]),
        *(('{"id": 0, "text": "a"}', second, message) for second, message in [
            ('{"id": 0, "text": "a', "broken JSON"),
            ('{"id": 1.5, "text": "a"}', "the id"),
            ('{"id": 0, "text": 5}', "the text"),
            ('{"id": 0, "text": "a", "features": {"x": NaN}}', "'x'"),
            ('{"id": 0, "text": "a", "features": {"a\\u0000b": 1}}', "NUL"),
            ('{"id": 0, "text": "a", "features": {"\\ud800": 1}}', "Unicode"),
            ('{"translations": ["a"], "scores": []}', "one length"),
            ("[" * 100_000, "broken JSON"),
        ]),
        ("H-0\t-1\ta", "H-0\ta", "expected"),
        ("", "0 ||| a |||x=1 ||| 2", "lacks a space"),
        ("", "just some text", "no n-best list"),
    ],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_broken_lists_are_refused(first, second, message):
    with pytest.raises(InputError, match=f"lists, line 2: .*{message}"):
        read(f"{first}\n{second}\n")


@pytest.mark.parametrize("text", ["a |0-1|", "|0-0| a |0-0|", "(ROOT (S a))"])
def test_words_that_only_look_like_marks_or_trees_are_kept(text):
    assert read(f"0 ||| {text} ||| x=1 ||| 2") == {0: [(text, {"x": 1}, 2)]}


@pytest.mark.parametrize(
    "text",
    [
        "0 ||| a |||  ||| -1\n0 ||| b ||| F0= -inf ||| -inf\n1 ||| c |||  ||| -1e999",
        "H-0\t-1\ta\nH-0\t-inf\tb\nD-0\t-inf\tb\nH-1\t-inf\t",
        '{"translations": ["a", "b"], "scores": [[1], [Infinity]]}\n{"score": -Infinity, "translation": ""}',
        '{"id": 0, "text": "a", "total": -1}\n{"id": 0, "text": "b", "total": -Infinity}\n'
        '{"id": 1, "text": "c", "features": {"am": -Infinity}}',
    ],
)
def test_a_candidate_with_the_score_minus_infinity_is_skipped_and_its_sentence_counts(text, caplog):
    assert read(text) == {0: [("a", {}, -1)]}
    assert "lists: skipped 2 candidate(s)" in caplog.text
    with closing(ParsedLists(None)) as lists:
        lists.read("lists", "utf-8")
        assert lists.count() == 2


@pytest.mark.parametrize("rest", ["", ', "features": {}'])
def test_a_number_outside_the_features_of_a_json_line_is_refused_if_it_could_rank(rest):
    lines = [f'{{"id": 0.0, "text": "a", "seconds": 2.5, "lm": {lm}{rest}}}\n' for lm in (-1, -1, -2)]
    assert read("".join(lines[:2])) == {0: 2 * [("a", {}, None)]}
    with pytest.raises(InputError, match='line 3: "lm" differs'):
        read("".join(lines))


def test_fairseqs_candidates_are_found_after_blocks_of_log_lines():
    assert read(f"INFO | {'x' * 1000}\n" * 3000 + "H-0\t-1\ta\n") == {0: [("a", {}, -1)]}


def test_an_endless_list_is_refused():
    with pytest.raises(InputError, match=r"line 100001: .*limit"):
        read("0 ||| a ||| x=1 ||| 2\n" * 100_001)
