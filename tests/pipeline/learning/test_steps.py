import numpy as np
import pytest

from mixing.spaces import SparseSpace
from pipeline import RunError
from pipeline.config.settings import Conf
from pipeline.learning.replica import Direction, Replica

SIZE = 12


def directions(seed, steps):
    """Some features are touched often, others after hundreds of steps."""
    pick = np.random.RandomState(seed)
    return pick.normal(0, 3, (steps, SIZE)) * (pick.rand(steps, SIZE) < np.geomspace(0.8, 0.002, SIZE))


def trained(conf, all_directions, scale=1.0, reload_at=None):
    replica = Replica(SparseSpace(), conf, scale)
    for step, dense in enumerate(all_directions):
        if step == reload_at:
            earlier, replica = replica, Replica(SparseSpace(), conf, scale, replica.steps)
            replica.load(earlier.model(), earlier.result().state)
        replica.step(Direction(*replica.space.locate({f"f{i}": v for i, v in enumerate(dense) if v}), 1, 1), 1)
    return np.array([replica.model().get(f"f{i}", 0.0) for i in range(SIZE)])


def dense_changes(name, all_directions, rate):
    first, second = np.zeros(SIZE), np.zeros(SIZE)
    for t, d in enumerate(all_directions, 1):
        if name == "sgd":
            yield rate * d
        elif name == "adagrad":
            first += d * d
            yield rate * d / (np.sqrt(first) + 1e-8)
        elif name == "adam":
            first, second = 0.9 * first + 0.1 * d, 0.999 * second + 0.001 * d * d
            yield rate * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        else:
            first = 0.9 * first + 0.1 * d * d
            yield (change := d * np.sqrt(second + 1e-6) / np.sqrt(first + 1e-6))
            second = 0.9 * second + 0.1 * change * change


@pytest.mark.parametrize("name", ["sgd", "adadelta", "adagrad", "adam"])
@pytest.mark.parametrize("seed", range(3))
def test_each_optimizer_equals_its_dense_formula_also_across_a_reload(name, seed):
    steps = directions(seed, 900)
    got = trained(Conf(optimizer=name, learning_rate=0.1), steps, 0.5, reload_at=300 + seed)
    assert got == pytest.approx(0.5 * sum(dense_changes(name, steps, 0.1)), abs=1e-11)


def test_clipping_bounds_the_length_of_a_direction():
    steps = directions(0, 50)
    clipped = steps / np.maximum(1, np.linalg.norm(steps, axis=1, keepdims=True) / 2)
    assert trained(Conf(learning_rate=1, clip_gradient=2), steps) == pytest.approx(clipped.sum(axis=0))


def test_shrinking_and_rescaling():
    steps, shrunk, unit = directions(0, 30), np.zeros(SIZE), np.zeros(SIZE)
    for d in steps:
        shrunk = shrunk * (1 - 2 * 0.3 * 0.1) + 0.1 * d
        unit = (unit + 0.1 * d) / (np.linalg.norm(unit + 0.1 * d) or 1)
    assert trained(Conf(learning_rate=0.1, gamma=0.3), steps) == pytest.approx(shrunk)
    assert trained(Conf(learning_rate=0.1, rescale=True), steps) == pytest.approx(unit)


def test_the_cumulative_penalty_follows_tsuruoka():
    steps, weights, paid = directions(1, 80), np.zeros(SIZE), np.zeros(SIZE)
    for t, d in enumerate(steps, 1):
        for i in np.flatnonzero(d):
            half = weights[i] + d[i]
            weights[i] = max(0, half - (0.05 * t + paid[i])) if half > 0 else min(0, half + (0.05 * t - paid[i]))
            paid[i] += weights[i] - half
    assert trained(Conf(learning_rate=1, l1_reg=0.05, l1_cumulative=True), steps) == pytest.approx(weights)


def test_a_weight_that_overflows_is_named():
    with pytest.raises(RunError, match="'f1' is no longer finite"):
        trained(Conf(learning_rate=1e300), [[1, 1e10]])


def test_the_mean_over_steps():
    replica, after_each = Replica(SparseSpace(), Conf(learning_rate=1, l1_reg=0.1, average_steps=True), steps=7), []
    for dense in directions(2, 40):
        replica.step(Direction(*replica.space.locate({f"f{i}": v for i, v in enumerate(dense)}), 1, 1), 1)
        after_each.append(replica.fit().copy())
    assert replica.mean_over_steps() == pytest.approx(np.mean(after_each, axis=0))


@pytest.mark.parametrize(
    ("options", "wanted"),
    [({"l1_reg": 0.75}, {"a": 5.25, "b": -2}), ({"gamma": 0.25}, {"a": 5 + 0.5 + 1, "b": -2 + 0.25 + 0.5})],
)
def test_penalties_pull_towards_the_starting_weights(options, wanted):
    replica, start = Replica(SparseSpace(), Conf(learning_rate=1, **options)), {"a": 5.0, "b": -2.0}
    replica.load(start)
    replica.pull_towards(start)
    for _ in range(2 if "gamma" in options else 1):
        replica.step(Direction(*replica.space.locate({"a": 1.0, "b": 0.5}), 1, 1), 1)
    assert dict(replica.model()) == wanted
