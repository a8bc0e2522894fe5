import re

from harness import run, write
from inline import tune_inline

import pipeline
from pipeline.translation import estimate


def minutes(text):
    amount, unit = re.search(r"take about ([\d.]+) (minutes|hours)", text).groups()
    return float(amount) * (60 if unit == "hours" else 1)


def test_a_dry_run_tells_the_time_of_an_epoch_and_advises_a_sample_for_a_long_one():
    write("bitext", "".join(f"{number % 200} {'a ' * 199}||| b c d e\n" for number in range(20_000)))
    command = "parallelize -i bitext -s 4 -p 1 --dry-run"
    told, advice = run(command).stdout.splitlines()[-2:]
    assert told.startswith("the first epoch") and minutes(told) > 60 > 30 > minutes(advice)
    sampled = run(f"{command} {re.search(r'--sample [0-9]+', advice)[0]}").stdout
    assert minutes(sampled) == minutes(advice) and "--sample" not in sampled


def test_timing_the_decoder_before_a_run_leaves_the_weights_alone(toy, monkeypatch, caplog):
    plain = pipeline.tune("conf", shards=2, epochs=1).weights
    monkeypatch.setattr(estimate, "_SECONDS_PER_SPAN", 1000.0)
    with caplog.at_level("INFO", "shardtune"):
        assert pipeline.tune("conf", shards=2, epochs=1, overwrite=True).weights == plain
    assert "an epoch will take a few seconds" in caplog.text


def test_an_epoch_is_timed_before_its_lists_are_stored(toy, monkeypatch):
    plain = tune_inline(conf="conf", shards=2, epochs=2, reuse_lists=True).weights
    monkeypatch.setattr(estimate, "_SECONDS_PER_SPAN", 1000.0)
    assert tune_inline(conf="conf", shards=2, epochs=2, reuse_lists=True, overwrite=True).weights == plain
