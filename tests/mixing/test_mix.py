import math
import random
import tracemalloc

import numpy as np
import pytest
from harness import write

import mixing

NORMS = {
    "l0": lambda values, n: float(len(values) == n),
    "l1": lambda values, n: sum(map(abs, values)),
    "l2": lambda values, n: math.sqrt(sum(v * v for v in values)),
    "linfty": lambda values, n: max(map(abs, values)),
    "mean": lambda values, n: sum(values) / n,
    "median": lambda values, n: sorted(values + [0] * (n - len(values)))[n // 2],
}


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("seed", range(6))
def test_selection_equals_the_plain_formula_with_ties_by_name(norm, seed):
    pick = random.Random(seed)
    models = [{f"f{i}": pick.randint(-4, 4) / 2 for i in pick.sample(range(30), 22)} for _ in range(seed + 1)]
    columns = {name: [m[name] for m in models if name in m] for model in models for name in model}
    norms = {name: NORMS[norm](values, len(models)) for name, values in columns.items()}
    means = {name: sum(values) / len(models) for name, values in columns.items()}
    largest = sorted(columns, key=lambda name: (-norms[name], name))[:12]
    assert list(mixing.mix(iter(models), f"{norm} select_k 12").items()) == [(name, means[name]) for name in largest]
    assert mixing.mix(models, f"{norm} cut 1") == {name: means[name] for name in columns if abs(norms[name]) >= 1}
    assert mixing.mix(models) == means


def test_shard_weights_change_the_mean_and_not_the_selection():
    assert mixing.mix([{"a": 1.0}, {"a": 2.0, "b": 9.0}], "l2 select_k 1", [1, 0]) == {"b": 0.0}
    assert mixing.mix([{"a": 1}, {"a": 2}], shard_weights=[1e308] * 2) == {"a": 1.5}


def test_features_can_be_named_in_a_file():
    assert mixing.mix([{"a": 1, "b": 2}], f"{write('my names', 'b')} feature_names") == {"b": 2}


def test_arrays_keep_shape_and_type_and_counters_take_the_maximum():
    models = [{"w": np.full((2, 2), v, np.float32), "n": np.array(int(v)), "on": np.array([v > 2])} for v in (1.0, 4.0)]
    mixed = mixing.mix(models)
    assert [(a.dtype, a.tolist()) for a in mixed.values()] == [(np.float32, [[2.5, 2.5]] * 2), (int, 4), (bool, [True])]
    assert models[0]["w"][0, 0] == 1
    assert [a.tolist() for a in mixing.mix([[np.array([1.0, 5]), np.array([3.0])]] * 2, "l1 select_k 2")] == [
        [0, 5],
        [3],
    ]


@pytest.mark.parametrize(
    ("first", "second", "wanted"),
    [
        (np.int8(1), np.int64(300), np.int64(300)),
        (np.int8(1), np.int64(100), np.int8(100)),
        (np.True_, np.int32(5), np.int32(5)),
        (np.float16(0), np.float64(1e6), np.float64(5e5)),
        (np.float32(1), np.float64(2), np.float32(1.5)),
    ],
)
def test_an_array_gets_a_wider_type_only_if_its_own_cannot_hold_the_result(first, second, wanted):
    (mixed,) = mixing.mix([[np.array([first])], [np.array([second])]])
    assert (mixed.dtype, mixed.tolist()) == (wanted.dtype, [wanted])


def test_l2_orders_values_whose_squares_leave_the_range_of_a_float():
    values = [1e-300, 1e-200, 1e-142, 1e-139, 1.0, 1e139, 1e150, 1e200, 1e250]
    model = {f"f{i}": value for i, value in enumerate(values)}
    assert list(mixing.mix([model] * 2, "l2 select_k 99").values()) == values[::-1]
    assert list(mixing.mix([model] * 4, "l2 cut 1.9e200").values()) == [1e200, 1e250]
    assert list(mixing.mix([model] * 4, "l2 cut 2.1e200").values()) == [1e250]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[]], "no models"),
        ([{"a": 1}], "single mapping"),
        ([[{"a": 1}, {"b": math.nan}]], "model 1: .*'b'.*not finite"),
        ([[{"a": "1"}]], "'a'.*not a number"),
        ([[{"a": 1e308}] * 2], "'a'.*not finite"),
        ([["weights.gz"]], "a model is a mapping"),
        ([[{"w": np.zeros(2)}, {"w": np.zeros(3)}]], "'w' has shape"),
        ([[{"w": np.zeros(2)}, {"v": np.zeros(2)}]], "'v' is missing"),
        ([[{"w": np.array([np.inf])}]], "'w'.*not finite"),
        ([[{"w": 1}, {"w": np.zeros(2)}]], "arrays"),
        ([[{"n": np.array([1])}, {"n": np.array([2.5])}]], "'n' holds fractions"),
        ([[{}], "l3 cut 1"], "unknown norm"),
        ([[{}], "l2 select_k 0"], "at least 1"),
        ([[{}], None, [-1]], "non-negative"),
        ([[{}], None, [1, 1]], "2 shard_weights for 1"),
        ([[{}, {}], None, [1]], "more models"),
        ([None], "several models"),
        ([[{}], None, 3], "a number for each model"),
        ([[{}], None, {0: 5}], "a number for each model"),
        ([[{}, {}], None, "12"], "a number for each model"),
        ([[{}], None, [None]], "a number for each model"),
        ([[{"w": np.array([1e308])}] * 2], "'w'.*not finite"),
    ],
)
def test_wrong_use_names_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        mixing.mix(*arguments)


def test_memory_does_not_grow_with_the_shards():
    model, peaks = mixing.Weights({f"f{i}": 1.0 + i for i in range(20_000)}), []
    for shards in (4, 200):
        tracemalloc.start()
        mixing.mix((model for _ in range(shards)), "l2 select_k 10")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_adadelta_state_is_saved_mixed_and_cut():
    for shard in (1, 3):
        mixing.save_adadelta(mixing.AdaDeltaState({"a": shard, f"own{shard}": 1}, {"own1": 4}), f"state.{shard}")
    mixed = mixing.mix_adadelta(map(mixing.load_adadelta, ["state.1", "state.3"]), keep={"a": 0, "own1": 1})
    assert (mixed.gradient, mixed.update) == ({"a": 2, "own1": 0.5}, {"own1": 4})
