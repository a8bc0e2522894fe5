"""Each kind of part gets its own mean, in memory and from files alike."""

import ml_dtypes
import numpy as np
import pytest
import torch

import mixing
from mixing.array_mixer import ArrayMixer
from mixing.average import average_files
from mixing.checkpoints import streamed
from mixing.selection import Everything
from shards import InputError


@pytest.fixture(params=["mix", "average"])
def mean(request, monkeypatch):
    monkeypatch.setattr(streamed, "_PIECE", 3)

    def of_files(*models, weights=None):
        for place, model in enumerate(models):
            mixing.save(model, f"{place}.npz")
        average_files([f"{place}.npz" for place in range(len(models))], "mean.npz", weights)
        return mixing.load("mean.npz")

    return of_files if request.param == "average" else lambda *models, weights=None: mixing.mix(models, None, weights)


def pair(name, dtype, one=(1, 8, 5, 0), two=(3, 2, 5, 4), **others):
    return [{name: np.array(values, dtype), **others} for values in (one, two)]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("counts", "u1"), ("visits", "i8"), ("c", "i4"), ("steps.fc.weight", "i8"), ("n_classes", "i8"), ("mask", "u1")],
)
def test_counters_take_the_maximum(mean, name, dtype):
    assert mean(*pair(name, dtype))[name].tolist() == [3, 8, 5, 4]


@pytest.mark.parametrize(("name", "dtype"), [("fc.weight", "i1"), ("fc", "i1"), ("fc", "u1"), ("weights", "i8")])
def test_integer_weights_take_the_mean(mean, name, dtype):
    mixed = mean(*pair(name, dtype))[name]
    assert (mixed.dtype, mixed.tolist()) == (dtype, [2, 5, 5, 2])


def test_integers_that_all_models_share_stay_exactly(mean):
    model = {"hash_weights": np.array([2**62 + 1, 3]), "qweight": np.array([-7, 9]), "words": np.array(["a", "b"])}
    assert {name: array.tolist() for name, array in mean(model, model).items()} == {
        name: array.tolist() for name, array in model.items()
    }


@pytest.mark.parametrize("has_zero", [False, True])
@pytest.mark.parametrize("scale_shape", [(), (4,), (6,), (4, 1), (2, 3)])
def test_quantised_weights_stand_for_the_mean_of_their_values(mean, scale_shape, has_zero):
    random = np.random.default_rng(1)

    def spread(array):
        array = array.reshape({(): (1, 1), (4,): (4, 1), (6,): (1, 6)}.get(scale_shape, scale_shape))
        return np.kron(array, np.ones((4 // array.shape[0], 6 // array.shape[1])))

    def values(model):
        zero = spread(model["fc.weight_zero_point"]) if has_zero else 0
        return (model["fc.weight"] - zero) * spread(model["fc.weight_scale"])

    models = [
        {
            "fc.weight": random.integers(-120, 120, (4, 6), np.int8),
            "fc.weight_scale": np.asarray(size + random.random(scale_shape)),
        }
        | ({"fc.weight_zero_point": np.asarray(random.integers(-9, 9, scale_shape, np.int8))} if has_zero else {})
        for size in (1, 5)
    ]
    mixed = mean(*models, weights=[3, 1])
    errors = values(mixed) - (3 * values(models[0]) + values(models[1])) / 4
    assert (np.abs(errors) <= 0.5001 * spread(mixed["fc.weight_scale"])).all()


def test_float8_weights_count_by_their_scales(mean):
    models = [
        {"w": np.array([v, 8], ml_dtypes.float8_e4m3fn), "w_scale": np.array(s)} for v, s in ((16, 1.0), (0, 3.0))
    ]
    mixed = mean(*models)
    assert (mixed["w"].astype(float) * mixed["w_scale"]).tolist() == [8, 16]


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (pair("fc.qweight", "i4"), "packed"),
        (pair("fc.weight", "u1", **{"fc.weight.absmax": np.ones(1)}), "packed"),
        (pair("fc.weight", "u4", **{"fc.scales": np.ones(1)}), "packed"),
        (pair("fc.g_idx", "i4"), "table of indices"),
        (pair("fc", "i4", two=(-3, 2, 5, 4)), "weights or counters"),
        (pair("classes_", "U1", "ab", "ba"), "same labels"),
        ([{"w": np.ones(2), "class_to_idx": {"cat": n, "dog": 1 - n}} for n in (0, 1)], "same labels"),
        ([{"q": {"fc": np.int8([n, 1])}, "scales": {"fc": np.array(n / 2)}} for n in (1, 2)], "which scale"),
        ([{"w": np.ones(2), "model_args": {"n_head": n}} for n in (2, 4)], "same architecture"),
        ([{"w": np.ones(2), "vocab": {"a": n, "b": 1 - n}} for n in (0, 1)], "same labels and words"),
        ([{"weights": {"a": np.ones(2)}, "bias": np.ones(n)} for n in (1, 2)], "has shape"),
        (pair("fc.lora_magnitude_vector", "f4"), "no adapter"),
        ([{"model": {name: np.ones(2)}, "epoch": 1} for name in "ab"], "'model.a' is missing"),
        ([{"model": {"a": np.ones(2)}, "ema": {"a": np.ones((n, 2))}} for n in (1, 2)], "has shape"),
    ],
)
def test_what_has_no_mean_is_refused(mean, models, message):
    with pytest.raises(InputError, match=message):
        mean(*models)


def test_bookkeeping_that_does_not_fit_is_the_first_models(mean):
    def saved(n):
        best = {f"{k}.ckpt": torch.tensor(k / 2) for k in range(n)}
        callbacks = {"best": best, "kth": torch.tensor(np.inf if n == 2 else 0.5), "seen": torch.ones(n, 2)}
        state = {"w": torch.tensor([n * 1.0])}
        return {
            "state_dict": state,
            "epoch": n,
            "callbacks": callbacks,
            "rng_state": torch.full((5,), n),
            f"note{n}": "",
        }

    for other in (1, 4):
        mixed = mean(saved(2), saved(other))
        assert (mixed["state_dict"]["w"], mixed["epoch"]) == (1 + other / 2, max(2, other))
        assert mixed.keys() == saved(2).keys()
        assert list(mixed["callbacks"]["best"].values()) == [0, 0.5]
        assert (mixed["callbacks"]["kth"], mixed["callbacks"]["seen"].tolist()) == (np.inf, [[1, 1]] * 2)
        assert mixed["rng_state"].tolist() == [2] * 5


def test_settings_are_the_first_models_and_not_a_blend(mean):
    models = [{"w": np.ones(2), "hyper_parameters": {"lr": n / 8, "batch": n, "vocab_path": str(n)}} for n in (1, 2)]
    assert mean(*models)["hyper_parameters"] == models[0]["hyper_parameters"]


def test_a_buffer_that_only_older_libraries_save_may_be_missing(mean):
    older, newer = {"w": np.ones(2), "embeddings.position_ids": np.arange(4)}, {"w": np.zeros(2)}
    assert [array.tolist() for array in mean(older, newer).values()] == [[0.5, 0.5], [0, 1, 2, 3]]
    assert list(mean(newer, older)) == ["w"]


def test_weights_that_only_the_first_model_ties_are_refused(mean):
    with pytest.raises(InputError, match="tied to it in the first"):
        mean(dict.fromkeys("ab", torch.ones(4)), {"a": torch.ones(4), "b": torch.zeros(4)})


@pytest.mark.parametrize(
    ("down", "up"),
    [
        ("q.lora_A.weight", "q.lora_B.weight"),
        ("q.lora_A.default.weight", "q.lora_B.default.weight"),
        ("lora_A", "lora_B"),
    ],
)
def test_adapters_average_to_the_mean_of_their_products(mean, down, up):
    random = np.random.default_rng(2)
    one, two = ({down: random.random((rank, 5)), up: random.random((4, rank))} for rank in (2, 3))
    mixed = mean(one, two, weights=[3, 1])
    assert np.allclose(mixed[up] @ mixed[down], (3 * one[up] @ one[down] + two[up] @ two[down]) / 4)
    frozen = mean(one, {**one, up: 3 * one[up]})
    assert np.array_equal(frozen[down], one[down])
    assert np.allclose(frozen[up], 2 * one[up])


def test_adapters_that_store_their_alpha_count_by_it(mean):
    def change(model):
        down = model["q.lora_down.weight"]
        return model["q.alpha"] / len(down) * model["q.lora_up.weight"] @ down

    random = np.random.default_rng(3)
    models = [
        {
            "q.alpha": np.array(alpha),
            "q.lora_down.weight": random.random((2, 5)),
            "q.lora_up.weight": random.random((4, 2)),
        }
        for alpha in (1.0, 8.0)
    ]
    assert np.allclose(change(mean(*models)), sum(map(change, models)) / 2)


def test_the_shards_of_a_run_keep_their_shapes_and_are_never_refused():
    shards = [
        {
            "queue_ids": np.array([n, -n]),
            "c": np.uint8([n, 2]),
            "lora_A": np.full((1, 2), n / 1),
            "lora_B": np.ones((2, 1)),
        }
        for n in (1, 3)
    ]
    mixer = ArrayMixer(shards[0], Everything(), buffers=())
    for shard in shards:
        mixer.take(shard, 1.0)
    assert [array.tolist() for array in mixer.mean(2, 2.0).values()] == [[3, -1], [3, 2], [[2, 2]], [[1], [1]]]


def test_a_selection_leaves_scales_alone():
    models = [{"weight": np.int8([n, 4]), "scale": np.array([n / 100]), "v": np.array([n, 0.5])} for n in (1.0, 3.0)]
    mixed = mixing.mix(models, "l2 select_k 1")
    assert (mixed["scale"].tolist(), mixed["v"].tolist()) == ([0.02], [2, 0])
