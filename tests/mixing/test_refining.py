import numpy as np
import pytest
from scipy.optimize import minimize

from mixing.refining import GRAIN, Slope, Term, refine, summed
from shards.errors import RunError

PICK = np.random.RandomState(0)
FEATURES = PICK.normal(size=(400, 12)) * np.geomspace(0.1, 30, 12)
LABELS = np.sign(FEATURES @ (PICK.normal(size=12) / FEATURES.std(axis=0)) + PICK.normal(size=400))
SQUARES = (FEATURES**2).sum(axis=0)
PENALTY = SQUARES / 1e4


def logistic(weights):
    margins = LABELS * (FEATURES @ weights)
    return Slope(np.logaddexp(0, -margins).sum(), -(LABELS * np.exp(-np.logaddexp(0, margins))) @ FEATURES)


def penalised(weights):
    loss, gradient = logistic(weights)
    return loss + PENALTY @ (weights - 0.1) ** 2 / 2, gradient + PENALTY * (weights - 0.1)


@pytest.mark.parametrize("knows_loss", [True, False])
@pytest.mark.parametrize("misjudged", [1e-5, 1, 1e5])
def test_it_stops_by_itself_at_the_minimum_whatever_the_size_of_the_curvature(knows_loss, misjudged):
    def slope_at(weights):
        return logistic(weights) if knows_loss else Slope(None, logistic(weights).gradient)

    least, at_start = minimize(penalised, np.zeros(12), jac=True).fun, penalised(np.zeros(12))[0]
    found = refine(slope_at, np.zeros(12), 200, SQUARES * misjudged, penalty=PENALTY, centre=0.1)
    assert found.rounds < 60
    assert penalised(found.weights)[0] - least < 0.01 * (at_start - least)
    assert found.loss == (pytest.approx(penalised(found.weights)[0]) if knows_loss else None)


@pytest.mark.parametrize("rounds", [1, 2, 3, 6])
def test_it_keeps_to_its_rounds_and_never_ends_worse(rounds):
    asked = []
    found = refine(lambda weights: asked.append(weights) or logistic(weights), np.zeros(12), rounds, 1e-3)
    assert len(asked) == found.rounds == rounds
    assert logistic(found.weights).loss <= logistic(np.zeros(12)).loss


def test_a_weight_of_infinite_curvature_stays():
    found = refine(logistic, np.full(12, 0.01), 20, np.where(np.arange(12) % 2, np.inf, SQUARES))
    assert (found.weights == 0.01).tolist() == [False, True] * 6


def test_a_sum_is_the_same_however_its_terms_are_shared_out():
    terms = [Term(PICK.normal(), PICK.permutation(9)[:5], PICK.normal(size=5) * 10.0**size) for size in range(-6, 7)]
    whole, messages = summed(terms, 9), []
    summed(terms[::-2], 9, lambda message: messages.append(message) or [message])
    shared = summed(terms[1::2], 9, lambda message: [message, *messages])
    assert (shared.loss, shared.gradient.tolist()) == (whole.loss, whole.gradient.tolist())
    plain = sum(np.bincount(term.ids, term.gradient, 9) for term in terms)
    assert whole.gradient == pytest.approx(plain, abs=len(terms) * GRAIN)


def test_a_gradient_past_the_limit_cuts_a_step_back_and_is_refused_at_the_start():
    def slope_at(weights):
        return summed([Term(None, slice(None), (weights - 1) ** 9)], 1)

    assert refine(slope_at, np.zeros(1), 30, 1e-3).weights[0] == pytest.approx(1, abs=0.5)
    with pytest.raises(RunError, match="not finite, or past 1e8"):
        refine(slope_at, np.full(1, 100.0), 30)
