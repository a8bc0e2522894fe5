import pytest
from harness import TRAINERS, run, write

import mixing
import pipeline

CLIMBER = {"trainer": f"{TRAINERS}:Climber", "input": "dev", "dev": "dev", "processes_at_once": 1}


@pytest.mark.parametrize(
    ("scores", "options", "wanted"),
    [
        ("0 1 5 2 5 9", {"patience": 2}, ([1, 5, 2, 5], [1] * 4, 1, "patience")),
        ("0 9 2 9 1 7", {"valid_every": 2}, ([None, 2, None, 1, 7], [1] * 5, 4, "all 5")),
        (
            "0 5 5.5 4 9",
            {"schedule": "halve", "min_gain": 1},
            ([5, 5.5, 5.5, 5.5, 5.5], [1, 1, 0.5, 0.25, 0.125], 1, "all 5"),
        ),
        ("0 5 4 9", {"schedule": "halve"}, ([5, 4], [1, 1], 0, "fell")),
        (
            "0 5 4 3 9",
            {"schedule": "plateau", "reduce_factor": 0.25},
            ([5, 4, 3, 3, 3], [1, 1, 1, 0.25, 0.25], 0, "all 5"),
        ),
    ],
)
def test_dev_steers_the_run_alike_with_and_without_an_interruption(scores, options, wanted):
    write("dev", scores), write("test", "10 11 12 13 14 15")

    def interrupt(epoch):
        if epoch.epoch == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pipeline.tune(epochs=5, callback=interrupt, **CLIMBER, **options)
    seen = []
    result = pipeline.tune(epochs=5, test="test", callback=seen.append, **CLIMBER, **options)
    assert ([e.dev for e in result.history], [e.scale for e in result.history], result.best_epoch) == wanted[:3]
    assert wanted[3] in result.stopped
    assert tuple(seen) == result.history[2:]
    assert result.weights == mixing.load(result.history[result.best_epoch].path) == mixing.load(result.path)
    assert result.test == 10 + result.weights["height"]


@pytest.mark.slow
def test_a_trainer_may_be_a_module_or_a_file_called_pipeline_py():
    write("dev", "0 1 2"), write("pipeline.py", TRAINERS.read_text()), write("mine.py", TRAINERS.read_text())
    for number, name in enumerate(("pipeline.py", "mine")):
        run(f"parallelize --trainer {name}:Climber -i dev -e 2 --work-dir {number}")
        assert mixing.load(f"{number}/weights.final.gz") == {"height": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trainer": f"{TRAINERS}:Idle"}, r"lacks the method train\(\)"),
        ({"trainer": f"{TRAINERS}:Climber", "sync": "all-reduce"}, r"lacks the method direction\(\)"),
        ({"trainer": f"{TRAINERS}:Troubled", "dev": "lines"}, r"lacks the method evaluate\(\)"),
        ({"trainer": f"{TRAINERS}:Absent"}, "has no 'Absent'"),
        ({"trainer": "absent:Trainer"}, "No module named 'absent'"),
        ({"trainer": f"{TRAINERS}:Regression", "trainer_settings": {"speed": 1}}, "'speed'"),
        ({"trainer": f"{TRAINERS}:Regression", "trainer_settings": {"rate": {1}}}, "JSON"),
        ({"trainer": f"{TRAINERS}:Faulty", "trainer_settings": {"fault": "nan"}}, "'w'.*not finite"),
        ({"trainer": f"{TRAINERS}:Faulty", "trainer_settings": {"fault": "shape"}}, "'w' has shape"),
        ({"trainer": f"{TRAINERS}:Faulty", "trainer_settings": {"fault": "single"}}, "must return a pair"),
        ({"shard": 2}, "did you mean 'shards'"),
        ({"epochs": 0}, "at least 1"),
    ],
)
def test_wrong_use_names_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        pipeline.tune(input=write("lines", "1 2 3 4\n"), **options)
