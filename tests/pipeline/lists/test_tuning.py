import json
import random
import re
from pathlib import Path

import pytest
from harness import final, history, refused, run, script, unzipped, write
from oracles import random_arpa

import mixing
import pipeline


def bleu(hypotheses, references, flags=""):
    return float(run(f"shardtune score - -r {references} {flags}", given=hypotheses).stdout.split()[2])


def short_lists(name, seed, sentences=40):
    """The decoder's total favours short candidates. Writes NAME.nbest, NAME.ref and NAME.source."""
    pick = random.Random(seed)
    references = [pick.choices("abcdefgh", k=9) for _ in range(sentences)]
    lines = (
        f"{i} ||| {' '.join(words[:n])} ||| F0= {-n / 9} ||| {-n / 9}\n"
        for i, words in enumerate(references)
        for n in range(4, 10)
    )
    write(f"{name}.nbest", "".join(lines))
    write(f"{name}.ref", "".join(" ".join(words) + "\n" for words in references))
    write(f"{name}.source", "".join(" ".join(words).upper() + "\n" for words in references))


@pytest.mark.slow
def test_moses_lists_tune_alike_whatever_the_scale_of_their_features(data):
    text, references, picks = (
        unzipped(data / "reference/nbest/moses.nbest.gz").decode(),
        data / "reference/nbest/moses.ref",
        [],
    )
    for scale in (1, 1000, 0.001):
        rows = [line.split("|||") for line in text.splitlines()]
        for row in rows:
            row[2] = re.sub(r"-?\d[\d.e-]*", lambda number, scale=scale: repr(float(number[0]) * scale), row[2])
        write("lists", "".join("|||".join(row) + "\n" for row in rows))
        assert "lowercase=true" in run(f"parallelize --nbest lists --reference {references} --overwrite").stderr
        picks.append(run("shardtune rerank -w work/weights.final.gz lists").stdout)
    assert picks[0] == picks[1] == picks[2]
    assert (
        bleu(picks[0], references)
        > bleu(run(f"shardtune rerank -w {write('zero', '')} lists").stdout, references) + 0.3
    )


@pytest.mark.slow
def test_lists_with_one_feature_start_from_it_and_get_a_length():
    short_lists("train", 1), short_lists("dev", 2)
    result = pipeline.tune(nbest="train.nbest", reference="train.ref", dev="dev.ref", dev_nbest="dev.nbest", shards=2)
    assert mixing.load("work/weights.start.gz") == {"F0": 1}
    assert (result.dev, set(result.weights)) == (pytest.approx(100), {"ListLength", "F0"})
    assert run("shardtune rerank -w work/weights.final.gz dev.nbest").stdout == Path("dev.ref").read_text()


def test_tuning_never_hands_back_something_worse_on_dev():
    short_lists("train", 1), short_lists("dev", 2)
    write("dev.ref", "".join(line[:7] + "\n" for line in Path("dev.ref").read_text().splitlines()))
    result = pipeline.tune(nbest="train.nbest", reference="train.ref", dev="dev.ref", dev_nbest="dev.nbest", epochs=2)
    assert (result.best_epoch, result.weights) == (-1, {"F0": 1})


@pytest.mark.parametrize(("totals", "start_wins"), [((0, 0), False), ((-1, -2), True)])
def test_weights_of_zero_win_only_by_an_order_that_a_decoder_has_made(totals, start_wins):
    """The right candidate always comes first, and the features tell it in only three lists of four."""
    lines = (
        f"{i} ||| {text} ||| f={sign * (1 if i % 4 else -1)} g=1 ||| {total}\n"
        for i in range(40)
        for text, sign, total in zip(("a b c d", "a b x y"), (1, -1), totals, strict=True)
    )
    write("lists", "".join(lines)), write("references", "a b c d\n" * 40)
    result = pipeline.tune(nbest="lists", reference="references", dev="references", dev_nbest="lists", epochs=1)
    assert (result.best_epoch == -1, result.dev == pytest.approx(100)) == (start_wins, start_wins)
    assert not any(result.weights.values()) if start_wins else result.weights["f"] > 0


@pytest.mark.slow
def test_rerank_computes_what_tuning_did_or_refuses():
    short_lists("train", 1), write("lm", random_arpa(random.Random(1), list("abcdefgh"), 3))
    write(
        "conf",
        "nbest=train.nbest\nsource=train.source\nreference=train.ref\nlm=lm\nlowercase=yes\nfeatures=ratio,agreement,ngrams,pairs\n",
    )
    run("parallelize -c conf -e 2")
    names = {name.split(":")[0] for name in mixing.load("work/weights.final.gz")}
    assert names == {"F0", "ListRatio/lc", "ListLM/lc", "ListAgreement/lc", "ListNgram/lc", "ListPair/lc"}
    rerank = "shardtune rerank -w work/weights.final.gz"
    assert bleu(run(f"{rerank} -c conf --source train.source train.nbest").stdout, "train.ref") > 95
    refused(f"{rerank} -c conf train.nbest", "ListRatio", "--source")
    refused(f"{rerank} --source train.source train.nbest", "ListLM", "--lm")
    refused(f"shardtune rerank -w {write('other', 'LM0 1')} train.nbest", "LM0", "other lists")


def test_the_added_features_have_their_values():
    write("lists", "0 ||| a b |||  ||| -1\n0 ||| a |||  ||| -2\n0 |||  |||  ||| -3\n")
    run(
        f"dtrain --nbest lists -b {write('bitext', 'x y z w ||| a b')} -T 1 -R raw --features total,length,ratio,agreement,pairs,ngrams"
    )
    row = dict(pair.rsplit("=", 1) for pair in Path("raw").read_text().splitlines()[1].split("\t")[4].split())
    wanted = {"ListTotal": "-2", "ListLength": "1", "ListRatio": "0.25", "ListAgreement": "0.125"}
    assert row == wanted | dict.fromkeys(
        ["ListNgram:a", "ListNgram:<s>_a", "ListNgram:a_</s>", *(f"ListPair:{f}:a" for f in "xyzw")], "1"
    )


def test_supplied_gold_needs_no_references_and_is_never_a_feature():
    rows = (
        {"id": i, "text": f"t{n}", "features": {"x": n, "y": (i * n) % 3}, "gold": -abs(n - 4)}
        for i in range(9)
        for n in range(5)
    )
    write("lists", "\n".join(map(json.dumps, rows)))
    result = pipeline.tune(nbest="lists", dev_nbest="lists", score="supplied")
    assert (result.dev, set(result.weights)) == (0, {"x", "y"})
    refused(
        f"parallelize --nbest lists --reference {write('ref', 't4' + 8 * chr(10) + 't4')} --work-dir other",
        "score=supplied",
    )


def test_fairseq_brings_its_references_and_chrf_sees_inside_words():
    lines = (f"S-{i}\tx\nT-{i}\tlonger words\nH-{i}\t-1\tlon@@ g\nH-{i}\t-2\tlonge@@ st wor@@ dy\n" for i in (1, 0, 2))
    write("lists", "".join(lines))
    pipeline.tune(nbest="lists", score="chrf", subwords="bpe", learning_rate=1)
    assert run("shardtune rerank -w work/weights.final.gz --subwords bpe lists").stdout == "longest wordy\n" * 3


@pytest.mark.slow
def test_ids_must_match_the_references():
    short_lists("train", 1, 4)
    lines, tune = (
        Path("train.nbest").read_text().splitlines(keepends=True),
        "parallelize --nbest lists --reference train.ref -e 1",
    )
    write("lists", "".join([*lines, "4 ||| a ||| F0= 1 ||| 1\n"]))
    refused(tune, "lists, line 25", "beyond train.ref")
    write("lists", "".join(lines[:12]))
    refused(tune, "lists, line 7", "cut short")
    write("lists", "".join(lines[::6]))
    refused(tune, "no sentence gives a pair")
    write("lists", "".join(lines[:6] + lines[12:]))
    assert "skipped 1 sentence" in run(f"{tune} --overwrite").stderr
    assert run("shardtune rerank -w work/weights.final.gz lists").stdout.split("\n")[1::3] == ["", ""]


@pytest.mark.slow
def test_an_outside_decoder_runs_each_epoch_and_its_lists_are_merged(toy):
    decoder = script("my decoder", 'cp "$2" moses.weights; shardtune translate -c cdec.ini -w "$1" -k 4')
    write("conf", f"bitext=bitext\ndecoder_command='{decoder}' {{weights}} {{moses_weights}}\n")
    run("parallelize -c conf -s 2 -e 3 -y --dev bitext")
    sizes = [row["statistics"]["candidates"] for row in history()]
    assert sizes[0] <= 4 * history()[0]["statistics"]["sentences"] < sizes[1] <= sizes[2]
    assert history()[-1]["dev"] > json.loads(Path("work/start.json").read_text())["dev"]
    assert "Fluency= " in Path("moses.weights").read_text()
    run("parallelize -c conf -s 2 -e 2 -y --dev bitext --work-dir again")
    run("parallelize -c conf -s 2 -e 3 -y --dev bitext --work-dir again")
    assert final("again") == final()
    script("my decoder", "echo out of licences >&2; exit 3")
    assert "out of licences" in run("parallelize -c conf --overwrite --retries 0", 1).stderr
