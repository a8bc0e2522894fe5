import math

import numpy as np
import pytest

from mixing import Weights, selection
from pipeline.config.settings import MixingOptions
from pipeline.learning.combining import Combiner, Contribution


def combiner(select=None, **options):
    return Combiner(MixingOptions(**options), selection.parse(select), lambda name: "s" if ":" in name else None)


def test_mixing_by_visits_adds_rare_changes_damps_common_ones_and_averages_dense_ones():
    start = Weights({"dense": 1.0, "s:common": 1.0, "s:unseen": 0.5})
    shards = [
        Contribution({**start, "dense": 2.0, "s:common": 2.0}, {"dense": 45, "s:common": 45}),
        Contribution(
            {**start, "dense": 4.0, "s:common": 4.0, "s:rare": 0.3}, {"dense": 45, "s:common": 45, "s:rare": 1}
        ),
    ]
    wanted = {"dense": 3.0, "s:common": 1 + 4 / 2, "s:unseen": 0.5, "s:rare": 0.3 / math.sqrt(31 / 30)}
    assert dict(combiner(mixing="visits").combine(start, shards)) == pytest.approx(wanted)
    assert set(combiner("l2 select_k 3", mixing="visits").combine(start, shards)) == set(wanted) - {"s:rare"}


def test_mixing_by_visits_does_not_depend_on_how_the_changes_are_shared_out():
    many = [Contribution({"s:f": 0.25}, {"s:f": 2})] * 8 + [Contribution({}, {})] * 56
    assert combiner(mixing="visits").combine({}, many) == combiner(mixing="visits").combine(
        {}, [Contribution({"s:f": 2.0}, {"s:f": 16})]
    )


@pytest.mark.parametrize("arrays", [False, True])
def test_the_outer_optimizer_is_nesterovs(arrays):
    def model(values, counter=0):
        return {"w": values, "n": np.array([counter])} if arrays else dict(zip("abc", values.tolist(), strict=True))

    outer, pick = combiner(outer_rate=0.7, outer_momentum=0.9), np.random.RandomState(0)
    weights, velocity = np.ones(3), np.zeros(3)
    for round_ in range(1, 5):
        changes = pick.normal(size=(2, 3))
        found = outer.combine(model(weights), [Contribution(model(weights + change, round_)) for change in changes])
        velocity = 0.9 * velocity + changes.mean(axis=0)
        weights = weights + 0.7 * (changes.mean(axis=0) + 0.9 * velocity)
        assert (found["w"] if arrays else [found[name] for name in "abc"]) == pytest.approx(weights)
        assert not arrays or found["n"] == round_
