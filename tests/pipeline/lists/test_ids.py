"""Lines meet by their ids, and a held-out score covers all of them."""

import json
import random
from pathlib import Path

import jiwer
import pytest
import sacrebleu
from harness import refused, run, unzipped, write
from inline import tune_inline

from pipeline import InputError
from pipeline.kinds import Conf
from pipeline.lists.rerank import rerank
from pipeline.metrics.corpus import score_files

WORDS = [a + b + c for a in "bdgklmn" for b in "aeiou" for c in "rstx"]
IDS = {
    "series": lambda n: f"utt-{n}",
    "words": lambda n: f"{WORDS[n]}ling",
    "numbers": lambda n: 101 + n,
    "line numbers": lambda n: n,
    "quoted line numbers": str,
}


def text(name, lines):
    return write(name, "".join(f"{line}\n" for line in lines))


def reranked(lists="lists", weights="am 1", source=None, **conf):
    chosen = rerank(lists, write("weights", weights), Conf(**conf), source=source, form=None, top=None, device="cpu")
    return b"".join(chosen).decode()


def score(hypotheses, references, metric="wer", **conf):
    return float(score_files(hypotheses, [references], [metric], None, Conf(**conf)).split()[2])


def outside(metric, found, wanted):
    if metric == "wer":
        return 100 * jiwer.wer(wanted, found)
    return sacrebleu.corpus_bleu(found, [wanted]).score


def write_lists(best, order):
    """Each list has a worse candidate too, so that there is something to learn."""
    records = (
        {"id": id, "text": words, "features": {"am": -n}}
        for id in order
        for n, words in enumerate([best[id], f"{best[id]} no no no no no no no no"])
    )
    text("lists", map(json.dumps, records))


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("seed", range(12))
def test_each_score_is_the_outside_tools_or_refused(kind, seed):
    pick = random.Random(f"{kind} {seed}")
    metric, size, is_keyed = pick.choice(["wer", "bleu"]), pick.choice([6, 40]), seed % 3 > 0
    wanted = {IDS[kind](n): " ".join(pick.choices(WORDS, k=pick.choice([0, 6, 7, 8, 9, 12]))) for n in range(size)}
    best = {
        id: " ".join(w if pick.random() < 0.9 else "oh" for w in words.split()) or "hm" for id, words in wanted.items()
    }
    of_lists, of_references = list(wanted), list(wanted)
    if pick.random() < 0.7:
        pick.shuffle(of_lists)
    if is_keyed and pick.random() < 0.5:
        pick.shuffle(of_references)
    if pick.random() < 0.5:
        del best[of_lists.pop(pick.randrange(size))]
    fault = pick.choice([None, None, None, "dropped", "renamed"]) if is_keyed else None
    lines = {id: f"{id} {wanted[id]}" if is_keyed else wanted[id] for id in of_references}
    if fault:
        lines[of_lists[0]] = f"x{lines[of_lists[0]]}" if fault == "renamed" else ""
    write_lists(best, of_lists), text("text", lines.values())
    right = pytest.approx(outside(metric, [best.get(id, "") for id in wanted], [*wanted.values()]), abs=0.006)

    options = {"nbest": "lists", "reference": "text", "test": "text", "test_nbest": "lists", "epochs": 1}
    ways = {
        "pipe": lambda: score(write("best", reranked()), "text", metric),
        "run": lambda: tune_inline(**options, **{"score": "wer"} if metric == "wer" else {}).test,
    }
    for way, scored in ways.items():
        try:
            found = scored()
        except InputError:
            assert fault or not is_keyed or (way == "pipe" and "line" in kind)
        else:
            assert found == right
            assert not fault or (way == "pipe" and "line" in kind)  # where lines meet by order, a name does not matter


@pytest.mark.slow
def test_the_real_lists_score_as_in_jiwer_in_any_order(data):
    """They are more than are compared to see whether two files are in step."""
    records = sorted(
        map(json.loads, unzipped(data / "speech/test.jsonl.gz").splitlines()), key=lambda r: len(r["text"])
    )
    best = {record["id"]: record["text"] for record in sorted(records, key=lambda record: record["features"]["am"])}
    wanted = dict(line.split(" ", 1) for line in unzipped(data / "speech/test.text.gz").decode().splitlines())
    write("best", reranked(text("lists", map(json.dumps, records))))
    right = outside("wer", [best[id] for id in wanted], [*wanted.values()])
    assert score("best", str(data / "speech/test.text.gz")) == pytest.approx(right, abs=0.006)
    with pytest.raises(InputError, match="another order"):
        score("best", text("plain", wanted.values()))


@pytest.mark.parametrize(
    ("firsts", "are_ids"),
    [
        (["the", "a", "some"], False),
        (["utt-1", "utt-2", "utt-3"], True),
        (["221", "10", "1600"], None),
        (["B-52", "3D", "COVID-19"], None),
        (["1st", "21st", "31st"], None),
        ([str(7 * n) for n in range(30)], None),
        ([f"{n}-{n * n}-0001" for n in range(30)], True),
        ([f"{word}ling" for word in WORDS[:30]], None),
    ],
)
def test_first_words_that_agree_line_by_line(firsts, are_ids):
    text("found", (f"{first} x y" for first in firsts)), text("wanted", (f"{first} x z" for first in firsts))
    assert (score("found", "wanted", ids=True), score("found", "wanted", ids=False)) == (50, 33.33)
    if are_ids is None:
        with pytest.raises(InputError, match="--ids true or --ids false"):
            score("found", "wanted")
    else:
        assert score("found", "wanted") == (50 if are_ids else 33.33)


@pytest.mark.parametrize(
    ("ids", "printed"),
    [
        ([2, 0], "t0\n\nt2\n"),
        (["2", "0"], "t0\n\nt2\n"),
        ([1, 2], "1\tt1\n2\tt2\n"),
        ([0, 5000], "0\tt0\n5000\tt5000\n"),
        (["b", "a"], "b\ttb\na\tta\n"),
        (["u2", "u1"], "u2 tu2\nu1 tu1\n"),
    ],
)
def test_rerank_prints_ids_unless_they_are_line_numbers(ids, printed):
    write_lists({id: f"t{id}" for id in ids}, ids)
    assert reranked() == printed


def test_the_flag_reaches_both_commands():
    write_lists({"a b": "221 x", "c": "10 y"}, ["a b", "c"]), write("weights", "am 1")
    refused("shardtune rerank -w weights lists", "'a b'", "--ids false")
    write("best", run("shardtune rerank -w weights lists --ids false").stdout)
    assert run("shardtune score best -r best -m wer --ids false").stdout.endswith("ref_len = 4)\n")


def test_sources_meet_their_lists_by_id():
    write_lists({"u1": "a", "u2": "b"}, ["u1", "u2"]), text("source", ["u2 x x x x", "u1 x"])
    assert reranked(weights="am 4\nListRatio 1", source="source", ids=False) == "a no no no no no no no no\nb\n"


@pytest.mark.parametrize("metric", ["wer", "chrf", "bleu"])
def test_a_run_and_the_score_command_give_one_p_value(metric):
    pick = random.Random(3)
    wanted = {f"u{n}": pick.choices(WORDS, k=8) for n in range(40)}
    records = [
        {"id": id, "text": " ".join(words[:n]), "features": {"am": pick.random(), "x": n + 30 * pick.random()}}
        for id, words in wanted.items()
        for n in (6, 7, 8)
    ]
    pick.shuffle(records)
    text("lists", map(json.dumps, records)), text("text", (f"{id} {' '.join(words)}" for id, words in wanted.items()))
    options = {"nbest": "lists", "reference": "text", "test": "text", "test_nbest": "lists", "epochs": 1}
    result = tune_inline(**options, weights=write("start", "am 1"), **{} if metric == "bleu" else {"score": metric})
    write("before", reranked()), write("after", reranked(weights=unzipped(result.path)))
    printed = score_files("after", ["text"], [metric], "before", Conf())
    p_value = json.loads(Path("work/result.json").read_text())["test_p_value"]
    assert 0.002 < p_value < 1
    assert printed.endswith(f"p = {p_value:.4f}")


def test_a_silent_last_line_counts_and_raw_lists_get_sacrebleus_tokeniser():
    best, wanted = ["The dog runs home today!", "Hm, well."], ["The dog runs home today.", ""]
    write_lists(dict(enumerate(best)), [0, 1]), text("text", [*wanted, ""])
    result = tune_inline(nbest="lists", reference="text", test="text", test_nbest="lists", epochs=1)
    assert result.test == pytest.approx(outside("bleu", best, wanted))


def test_bleu_refuses_text_without_words():
    text("text", ["今天天气很好，我们去公园散步。"])
    with pytest.raises(InputError, match="--tokenize zh"):
        score("text", "text", "bleu")


def test_a_no_break_space_is_part_of_a_word_as_in_jiwer():
    assert score(text("found", ["a b c"]), text("wanted", ["a\xa0b c"])) == outside("wer", ["a b c"], ["a\xa0b c"])
