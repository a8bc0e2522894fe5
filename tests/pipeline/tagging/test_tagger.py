import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pycrfsuite
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from tagged import sentences

from pipeline import InputError, Tagger


def items(rows):
    """Values of every type that python-crfsuite takes."""
    return [
        {"w": word, "title": word.istitle(), "size": len(word) / 4, "near": {"last": rows[t - 1][0], "t": ["a\tb"]}}
        for t, (word, _, _) in enumerate(rows)
    ]


X, Y = [items(rows) for rows in sentences(80)], [[row[1] for row in rows] for rows in sentences(80)]


@pytest.fixture(scope="module")
def tagger():
    return Tagger(penalty=2, refine=200).fit(iter(X), iter(Y))


def test_it_finds_the_model_that_crfsuite_finds(tagger):
    options = {"c2": 1, "feature.possible_states": True, "feature.possible_transitions": True, "epsilon": 1e-7}
    trainer, theirs = pycrfsuite.Trainer("lbfgs", options, verbose=False), pycrfsuite.Tagger()
    for sentence, labels in zip(X, Y, strict=True):
        trainer.append(sentence, labels)
    trainer.train("model")
    theirs.open("model")
    assert tagger.transition_features_ == pytest.approx(theirs.info().transitions, abs=0.03)
    names = {name for sentence in X for token in pycrfsuite.ItemSequence(sentence).items() for name in token}
    assert set(tagger.attributes_) == names
    for sentence in map(items, sentences(10, seed=1)):
        assert tagger.predict_single(sentence) == theirs.tag(sentence)
        for t, found in enumerate(tagger.predict_marginals_single(sentence)):
            assert found == pytest.approx({label: theirs.marginal(label, t) for label in theirs.labels()}, abs=0.01)


def test_it_pickles_and_serves_several_threads(tagger):
    expected = tagger.predict_marginals(X)
    copy = pickle.loads(pickle.dumps(tagger))
    with ThreadPoolExecutor(4) as pool:
        assert all(found == expected for found in pool.map(copy.predict_marginals, [X] * 16))
    assert (repr(copy), copy.score(X, Y)) == ("Tagger(refine=200, penalty=2)", pytest.approx(1, abs=0.02))


def test_it_takes_generators_lists_of_attributes_and_empty_sentences(tagger):
    assert tagger.predict(iter([[], [["w:the"], ("w:dog", "new")], []])) == [[], ["DET", "NOUN"], []]
    assert tagger.predict([pycrfsuite.ItemSequence(X[0])]) == tagger.predict(
        [[{**t, "size": np.float32(t["size"])} for t in X[0]]]
    )
    assert tagger.predict(X * 30) == tagger.predict(X) * 30
    assert tagger.predict([]) == []


def test_a_clone_has_the_options_and_no_model(tagger):
    copy = clone(tagger)
    assert copy.get_params() == tagger.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(X)


@pytest.mark.slow
def test_scikit_learn_can_cross_validate_it():
    assert cross_val_score(Tagger(shards=2, loss="perceptron", epochs=2), X, Y, cv=2).min() > 0.9


def test_it_goes_on_with_new_data_and_new_labels_and_keeps_what_it_knew(tagger):
    more, labels = [[{"w": "ouch"}], [{"w": "hm"}]] * 10, [["a→b»c¶ %41"], [" \n"]] * 10
    later = pickle.loads(pickle.dumps(tagger)).partial_fit(more, labels)
    assert set(later.classes_) == {*tagger.classes_, *labels[0], *labels[1]}
    assert later.predict(more) == labels
    assert later.score(X, Y) > 0.97
    assert dict(Tagger(penalty=2, refine=200, weights=tagger.weights_).fit(more, labels).weights_) == dict(
        later.weights_
    )


@pytest.mark.parametrize(
    ("sentences", "labels", "message"),
    [
        (X, Y[:-1], "y ends after 79 sentences"),
        ([[{"a": 1}]], [["A", "B"]], "sentence 0 has 1 tokens in X, but 2 labels"),
        ([[{"a": 1}]], [[1]], "a label must be a string"),
        ([["word"]], [["A"]], "sentence 0 of X: a token must be a dict or a list"),
        ([[{"a": float("nan")}]], [["A"]], "the value of 'a' is not a number"),
        ([[{"a": None}]], [["A"]], "the value of 'a' is None"),
        ([[]], [[]], "X holds no token"),
    ],
)
def test_bad_sentences_are_refused(sentences, labels, message):
    with pytest.raises(InputError, match=message):
        Tagger().fit(sentences, labels)


def test_an_option_of_crfsuite_is_answered_with_ours():
    with pytest.raises(InputError, match="penalty is twice c2"):
        Tagger(c2=0.1)
