import math

import numpy as np
import pytest

import mixing
from mixing import Mixer, Trained


def by_visits(select=None):
    return Mixer(select, rule="visits", is_dense=lambda name: ":" not in name)


def test_the_mixer_is_mix_and_mix_adadelta_in_one_pass():
    models = [{"a": 1.0, "b": 0.1}, {"a": 2.0, "c": 3.0}]
    states = [{"gradient": {"a": 4.0, "b": 1.0}, "update": {}}, {"gradient": {"c": 2.0}, "update": {"a": 1.0}}]
    weights, state = Mixer("l2 select_k 2").combine({"gone": 1.0}, map(Trained, models, states))
    assert weights == mixing.mix(models, "l2 select_k 2") == {"a": 1.5, "c": 1.5}
    assert state == {"gradient": {"a": 2.0, "c": 1.0}, "update": {"a": 0.5}}


def test_a_state_with_a_nested_and_a_flat_accumulator_keeps_both():
    weights = {"w": np.ones(1)}
    states = [{"squares": {"w": np.full(1, value)}, "moments": {"w": {"mean": value}}} for value in (1.0, 3.0)]
    state = mixing.Mixer().combine(weights, [mixing.Trained(weights, each) for each in states]).state
    assert (state["squares"]["w"].tolist(), state["moments"]) == ([2.0], {"w": {"mean": 2.0}})


def test_mixing_by_visits_adds_rare_changes_damps_common_ones_and_averages_dense_ones():
    start, common = {"dense": 1.0, "s:common": 1.0, "s:unseen": 0.5}, {"dense": 45, "s:common": 45}
    shards = [
        Trained({**start, "dense": 2.0, "s:common": 2.0}, visits=common),
        Trained({**start, "dense": 4.0, "s:common": 4.0, "s:rare": 0.3}, visits={**common, "s:rare": 1}),
    ]
    wanted = {"dense": 3.0, "s:common": 1 + 4 / 2, "s:unseen": 0.5, "s:rare": 0.3 / math.sqrt(31 / 30)}
    assert dict(by_visits().combine(start, shards).weights) == pytest.approx(wanted)
    assert set(by_visits("l2 select_k 3").combine(start, shards).weights) == set(wanted) - {"s:rare"}


def test_mixing_by_visits_does_not_depend_on_how_the_changes_are_shared_out():
    many = [Trained({"s:f": 0.25}, visits={"s:f": 2})] * 8 + [Trained({}, visits={})] * 56
    assert by_visits().combine({}, many) == by_visits().combine({}, [Trained({"s:f": 2.0}, visits={"s:f": 16})])


@pytest.mark.parametrize("arrays", [False, True])
def test_the_outer_optimizer_is_nesterovs_and_goes_on_from_a_saved_velocity(arrays):
    def model(values, counter=0):
        return {"w": values, "n": np.array([counter])} if arrays else dict(zip("abc", values.tolist(), strict=True))

    pick, weights, velocity, file = np.random.RandomState(0), np.ones(3), np.zeros(3), "v.npz" if arrays else "v.gz"
    for round_ in range(4):
        mixer, changes = Mixer(outer_rate=0.7, outer_momentum=0.9), pick.normal(size=(2, 3))
        if round_:
            mixer.velocity = mixing.load(file)
        found, _ = mixer.combine(model(weights), [model(weights + change, round_) for change in changes])
        mixing.save(mixer.velocity, file)
        velocity = 0.9 * velocity + changes.mean(axis=0)
        weights = weights + 0.7 * (changes.mean(axis=0) + 0.9 * velocity)
        assert (found["w"] if arrays else [found[name] for name in "abc"]) == pytest.approx(weights)
        assert not arrays or found["n"] == round_


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Mixer(rule="vists"), "visits"),
        (lambda: Mixer(outer_momentum=1), "below 1"),
        (lambda: Mixer().combine({}, []), "no models"),
        (lambda: Mixer().combine({}, {"a": 1.0}), "single mapping"),
        (lambda: Mixer().combine({}, [{"a": math.nan}]), "not finite"),
        (lambda: Mixer().combine({}, [{"a": 1.0}, [np.ones(1)]]), "cannot be combined"),
        (lambda: by_visits().combine({}, [Trained({"a": 1.0}, visits={}), {"a": 1.0}]), "visits from each shard"),
        (lambda: mixing.mix([{"a": 1.0}], shard_weights=[{"a": -1}]), "non-negative"),
        (lambda: mixing.mix([{"a": 1.0}] * 2, shard_weights=[{"a": 1}]), "more models"),
        (lambda: mixing.mix([{"a": 1.0}] * 2, shard_weights=[{"a": 1}, 2]), "a number for each model"),
        (lambda: mixing.mix([{"w": np.ones(2)}], shard_weights=[{"a": 1}]), "form of the models"),
        (lambda: mixing.mix([{"w": np.ones(2)}], shard_weights=[{"w": np.ones(3)}]), "shape"),
        (lambda: mixing.mix([{"w": np.ones(2)}], shard_weights=[{"v": np.ones(2)}]), "'v'"),
    ],
)
def test_wrong_use_names_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("arrays", [False, True])
def test_a_weight_for_each_shard_and_feature_gives_the_weighted_mean(arrays):
    def model(row):
        return {"w": row} if arrays else {f"f{place}": value for place, value in enumerate(row.tolist()) if value}

    pick = np.random.RandomState(1)
    values, weights = (pick.uniform(size=(3, 40)) * (pick.uniform(size=(3, 40)) < 0.5) for _ in range(2))
    counted = np.where(weights.any(axis=0), weights, 1)
    wanted = np.average(values, axis=0, weights=counted)
    found = mixing.mix(map(model, values), shard_weights=[model(row) for row in weights])
    assert (found["w"] if arrays else [found.get(f"f{place}", 0) for place in range(40)]) == pytest.approx(wanted)
    assert not weights.any(axis=0).all()
