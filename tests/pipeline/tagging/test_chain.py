"""The chain's C++ against a sum over every path."""

import itertools
import random
import re
from collections import Counter

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from mixing.refining import GRAIN
from pipeline.tagging.files import Form, numbered
from pipeline.tagging.labels import States
from pipeline.tagging.model import Description, Model
from pipeline.tagging.space import FeatureSpace
from pipeline.tagging.templates import Templates
from shards.lines import Block

WORDS = "abc"
KINDS = {
    "listed": (Form("crfsuite", 0, 0), ()),
    "templates": (Form("columns", 2, 1), ("Uw:%x[0,0]", "Uv:%x[-1,0]", "B")),
    "edges": (Form("columns", 2, 1), ("Uw:%x[0,0]", "Be:%x[0,0]", "B")),
}


class Case:
    """A random sentence and weights, of which some rows are whole and some have gaps."""

    def __init__(self, kind, labels, tokens, seed, size=1.5):
        pick, self.kind, (self.form, self.templates) = random.Random(seed), kind, KINDS[kind]
        self.states = States.of([f"L{number:02}" for number in range(labels)], None)
        names = self.states.names
        self.words, self.gold = pick.choices(WORDS, k=tokens), tuple(pick.choices(names, k=tokens))
        self.values = [pick.choice([1, 0.5, -2]) for _ in self.words]
        pairs = [f"{first}»{second}" for first in names for second in names]
        rows = {f"{name}:{word}": names for name in ("Uw", "Uv") for word in [*WORDS, "_B-1"]}
        rows |= {f"Be:{word}": pairs for word in WORDS} | {"B": pairs}
        self.weights = {}
        for attribute, targets in rows.items():
            for target in pick.sample(targets, pick.choice([len(targets), pick.randint(1, len(targets))])):
                self.weights[f"{attribute}→{target}"] = float(np.float32(pick.gauss(0, size)))
        self.paths = list(itertools.product(names, repeat=tokens))
        self.scores = np.array([self.score(path) for path in self.paths])

    def features(self, path):
        found = Counter()
        for t, (word, label) in enumerate(zip(self.words, path, strict=True)):
            found[f"Uw:{word}→{label}"] += self.values[t] if self.kind == "listed" else 1
            if self.kind == "templates":
                found[f"Uv:{self.words[t - 1] if t else '_B-1'}→{label}"] += 1
            for attribute in ["B", *[f"Be:{word}"] * (self.kind == "edges")] if t else []:
                found[f"{attribute}→{path[t - 1]}»{label}"] += 1
        return {name: value for name, value in found.items() if name in self.weights}

    def score(self, path):
        return sum(self.weights[name] * value for name, value in self.features(path).items())

    def passage(self):
        line = "{1}\tUw\\:{0}:{2}\n" if self.kind == "listed" else "{0} {1}\n"
        text = "".join(map(line.format, self.words, self.gold, self.values))
        return self.form.passage(Block(text.encode(), "", 1))

    def tags(self):
        return Model.of_weights(Description(self.form, self.templates, self.states), self.weights).tag(
            self.passage(), with_probabilities=True
        )

    def learner(self):
        (space, vector), passage = FeatureSpace.holding(self.states, self.weights), self.passage()
        gold = self.states.gold(*numbered(passage, self.form.label), passage.starts)
        records, _ = Templates(self.templates, self.form).encode(passage, space.attribute_table(), gold)
        return space, vector, space.learner(vector), records

    def assert_equal(self, found, expected):
        by_name = [[each.get(name, 0) for name in self.weights] for each in (found, expected)]
        np.testing.assert_allclose(*by_name, atol=2e-5)


@pytest.fixture(params=itertools.product(KINDS, [(1, 3), (2, 1), (2, 7), (3, 5), (8, 3), (9, 3), (67, 2)]), ids=str)
def case(request):
    kind, shape = request.param
    return Case(kind, *shape, seed=request.param_index)


def test_viterbi_and_the_marginals_equal_brute_force(case):
    labels, probabilities = case.tags()
    assert case.score([case.states.labels[label] for label in labels]) == pytest.approx(case.scores.max(), abs=1e-5)
    expected = np.zeros(probabilities.shape)
    for path, share in zip(case.paths, softmax(case.scores), strict=True):
        expected[range(len(path)), [int(label[1:]) for label in path]] += share
    np.testing.assert_allclose(probabilities, expected, atol=1e-6)


def test_the_loss_and_the_gradient_equal_brute_force(case):
    space, vector, learner, records = case.learner()
    loss = learner.add_gradient(records, sums := np.zeros(len(vector), np.int64), False) * GRAIN
    assert loss == pytest.approx(logsumexp(case.scores) - case.score(case.gold), abs=1e-4)
    expected = Counter()
    for path, share in [*zip(case.paths, softmax(case.scores), strict=True), (case.gold, -1)]:
        expected.update({name: share * value for name, value in case.features(path).items()})
    case.assert_equal(space.named((sums * GRAIN).astype(np.float32)), expected)

    # A plain step of an online pass goes against that gradient.
    before = vector.copy()
    learner.learn(records, False, (0, 1.0, 0.0, None, None, None), 1)
    case.assert_equal(space.named(before - vector), expected)


def test_the_perceptron_moves_to_the_gold_path_from_the_best_one_with_its_margin(case):
    (space, vector, learner, records), expected = case.learner(), Counter(case.features(case.gold))
    before = vector.copy()
    learner.learn(records, True, (0, 1.0, 0.0, None, None, None), 1)
    errors = (np.array(case.paths) != case.gold).sum(axis=1)
    expected.subtract(case.features(case.paths[np.argmax(case.scores + errors)]))
    case.assert_equal(space.named(vector - before), expected)


def test_huge_weights_still_give_the_best_path_and_probabilities():
    case = Case("edges", 3, 5, seed=1, size=1e6)
    labels, probabilities = case.tags()
    assert case.score([case.states.labels[label] for label in labels]) == pytest.approx(case.scores.max())
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("scheme", "letters", "legal"),
    [
        ("IOB2", "BI", r"(O|Bx(Ix)*|By(Iy)*)*"),
        ("IOB1", "BI", r"(O|Ix([BI]x)*|Iy([BI]y)*)*"),
        ("BIOES", "BIES", r"(O|S.|Bx(Ix)*Ex|By(Iy)*Ey)*"),
    ],
)
def test_no_weights_give_a_span_that_the_scheme_forbids_and_all_others_are_possible(scheme, letters, legal):
    states = States.of(["O", *(f"{letter}-{kind}" for letter in letters for kind in "xy")], scheme)
    form, pick = Form("columns", 2, 1), random.Random(0)
    description, passage = Description(form, ("U%x[0,0]",), states), form.passage(Block(b"0 _\n1 _\n2 _\n", "", 1))
    paths = np.array(list(itertools.product(states.labels, repeat=3)))
    paths = paths[[bool(re.fullmatch(legal, "".join(path).replace("-", ""))) for path in paths]]
    shares = [[np.mean(column == label) for label in states.labels] for column in paths.T]
    np.testing.assert_allclose(Model.of_weights(description, {}).tag(passage, True).probabilities, shares, atol=1e-9)
    for _ in range(50):
        weights = {f"U{t}→{name}": pick.gauss(0, 1000) for t in range(3) for name in states.names}
        labels = Model.of_weights(description, weights).tag(passage).labels
        assert [states.labels[label] for label in labels] in paths.tolist()
