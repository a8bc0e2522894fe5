"""A recogniser's lists, with references as Kaldi keeps them."""

import json
import random
from pathlib import Path

import pytest
from harness import history, refused, run, write
from inline import tune_inline

import pipeline


@pytest.fixture
def references():
    """The acoustic score prefers candidates that drop words. Returns the lines of the references, in the lists' order."""
    pick = random.Random(1)
    wanted = {f"spk-{pick.randrange(10**6)}": pick.choices("ABCDEFG", k=8) for _ in range(30)}
    records = (
        {"id": id, "text": " ".join(words[:n]), "features": {"am": -n + pick.random()}}
        for id, words in wanted.items()
        for n in (6, 7, 8)
    )
    write("lists", "".join(json.dumps(record) + "\n" for record in records))
    return [f"{id} {' '.join(words)}\n" for id, words in wanted.items()]


@pytest.mark.slow
def test_references_are_matched_by_id_and_a_lower_error_rate_wins(references):
    write("text", "".join(sorted(references)))
    write("plain", "".join(line.split(" ", 1)[1] for line in references))
    options = {"nbest": "lists", "dev_nbest": "lists", "score": "wer", "epochs": 2}
    keyed, plain = (
        tune_inline(**options, reference=name, dev=name, work_dir=f"{name}.work") for name in ("text", "plain")
    )
    assert keyed.weights == plain.weights
    assert keyed.dev == 0 <= history("text.work")[0]["train"] <= 25
    write("best", run(f"shardtune rerank -w {keyed.path} lists").stdout)
    write("first", run(f"shardtune rerank -w {write('start', 'am 1')} lists").stdout)
    printed = run(f"shardtune score first -r {write('ordered', ''.join(references))} -m wer --against best").stdout
    assert printed.startswith("WER = 25.00 (errors = 60 ref_len = 240)\nagainst best (0.00)")


def test_hypotheses_with_ids_may_come_in_any_order(references):
    write("text", "".join(references))
    assert run("shardtune score - -r text -m wer -m cer", given="".join(references[::-1])).stdout.count("= 0.00") == 2
    refused("shardtune score - -r text -m wer", "'spk-0'", given="".join([*references, "spk-0 A\n"]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[1:], "text: has no line for the id 'spk-"),
        (lambda lines: [*lines, lines[0]], "text, line 31: the id 'spk-.*' comes a second time"),
        (lambda lines: [f"other-{line}" for line in lines], "text: has no line for the id 'spk-.*--ids false"),
    ],
)
def test_references_with_the_wrong_ids_are_refused(references, change, message):
    with pytest.raises(pipeline.InputError, match=message):
        tune_inline(nbest="lists", reference=write("text", "".join(change(references))), score="wer")


def test_the_features_that_an_error_rate_adds():
    write(
        "lm",
        "\\data\\\nngram 1=4\nngram 2=1\n\n\\1-grams:\n-5 <unk>\n-99 <s> 0\n-1 </s>\n-2 né 0\n\n\\2-grams:\n-0.5 né né\n\n\\end\\\n",
    )
    write("lists", "".join(f"0 ||| {text} ||| am={n} ||| {n}\n" for n, text in enumerate(["né né", "", "né üüü"])))
    tune_inline(nbest="lists", reference=write("text", "né né\n"), score="wer", lm="lm", epochs=1)
    wanted = {"ListCharacters": [4, 0, 5], "ListUnigrams": [-4, 0, -7], "ListUnknown": [0, 0, 3]}
    assert "characters,unigrams,unknown" in json.loads(Path("work/run.json").read_text())["conf"]["features"]
    for name, values in wanted.items():
        printed = run(f"shardtune rerank -w {write('weights', f'{name} 1')} --lm lm --format scores lists").stdout
        assert list(map(float, printed.split())) == values
