"""The outputs of the original dtrain, parallelize.rb and lplp.rb on generated data."""

import json

import pytest
from harness import CASES, run, write

import mixing

TRAINING = [json.loads(line) for line in (CASES / "cases.jsonl").read_text().splitlines()]


def assert_close(got, wanted, tolerance):
    limit = tolerance * max(map(abs, wanted.values()))
    assert {name for name in {*got, *wanted} if not abs(got.get(name, 0) - wanted.get(name, 0)) <= limit} == set()


@pytest.mark.parametrize(
    "candidates", [{"decoder_conf": "cdec.ini"}, {"nbest": "nbest", "recipe": "dtrain"}], ids=["decoder", "lists"]
)
@pytest.mark.parametrize("case", TRAINING, ids=lambda case: case["name"])
def test_training_gives_the_original_weights(toy, case, candidates):
    conf = {key: value for key, value in case["conf"].items() if key != "decoder_conf"} | candidates
    write("dtrain.ini", "".join(f"{key}={value}\n" for key, value in conf.items()))
    run(case["argv"])
    assert_close(mixing.load(case["result"]), mixing.load(CASES / "expected" / case["name"]), case["tolerance"])


@pytest.mark.parametrize("wanted", sorted((CASES / "mixing").glob("*-*")), ids=lambda path: path.name)
def test_lplp_gives_the_original_weights(wanted):
    printed = run(["lplp", *wanted.name.split("-")], given=(CASES / "mixing" / "input").read_bytes()).stdout
    assert_close(mixing.load(write("mixed", printed)), mixing.load(wanted), 1e-12)
