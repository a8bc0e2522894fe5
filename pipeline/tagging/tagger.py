"""`Tagger`, an estimator that takes what sklearn-crfsuite's does. Importing it loads nothing heavy."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pipeline.config.estimator import Estimator
from shards.errors import InputError

if TYPE_CHECKING:
    from mixing import Weights
    from pipeline.tagging.model import Description, Model

Sentence = Iterable[Any]  # of tokens, each a dict or a list of attributes


class Tagger(Estimator):
    """A linear-chain tagger. `options` are those of `tune` for shards, selection, the loss and steps.

    `fit` goes on from `weights`, which are the `weights_` of an earlier tagger, or their file. With `warm_start` it
    goes on from its own last fit, as `partial_fit` always does.

    >>> X, y = [[{"word": "the"}, {"word": "dog"}], [{"word": "barks"}]], [["DET", "NOUN"], ["VERB"]]
    >>> Tagger().fit(X, y).predict([[{"word": "dog"}, {"word": "barks"}]])
    [['NOUN', 'VERB']]
    """

    _NAMES = """
        shards epochs refine lplp_args randomize reshard processes_at_once seed recipe loss penalty
        optimizer adadelta learning_rate adadelta_decay batch_size average_steps patience weights warm_start
    """.split()  # noqa: SIM905

    weights_: "Weights"
    description_: "Description"

    def set_params(self, **options: Any) -> Self:
        if theirs := [name for name in _OF_CRFSUITE if name in options]:
            raise InputError(f"Tagger has no option '{theirs[0]}'; {_OF_CRFSUITE[theirs[0]]}")
        return super().set_params(**options)

    def fit(self, X: Iterable[Sentence], y: Iterable[Iterable[str]], X_dev: Any = None, y_dev: Any = None) -> Self:
        """`X` and `y` are read once, so they may be generators. The held-out sentences pick the best epoch."""
        return self._fit(X, y, X_dev, y_dev, goes_on=bool(self.warm_start))

    def partial_fit(self, X: Iterable[Sentence], y: Iterable[Iterable[str]]) -> Self:
        """Go on with further sentences, which may have new attributes and new labels."""
        return self._fit(X, y, None, None, goes_on=True)

    def _fit(self, X: Any, y: Any, X_dev: Any, y_dev: Any, goes_on: bool) -> Self:
        import mixing
        from pipeline.tagging.items import write_sentences
        from pipeline.tagging.model import DESCRIPTION, Description
        from pipeline.tuning import tune
        from shards import temporary

        if (X_dev is None) != (y_dev is None):
            raise InputError("X_dev and y_dev go together")
        options = {name: value for name, value in self._given().items() if name != "warm_start"}
        start = self.weights_ if goes_on and self.__sklearn_is_fitted__() else self.weights
        with temporary.folder("tagger.") as folder:
            options |= {"tagged": write_sentences(X, y, folder / "X"), "work_dir": folder / "work"}
            if X_dev is not None:
                options["dev"] = write_sentences(X_dev, y_dev, folder / "X_dev")
            if start is not None and not isinstance(start, str | os.PathLike):
                mixing.save(start, start := folder / "weights")
            options["weights"] = start
            result = tune(**options, tagged_format="crfsuite", prune_epochs=True)
            self.weights_, self.description_ = result.weights, Description.load(folder / "work" / DESCRIPTION)
        vars(self).pop("_model", None)
        return self

    @cached_property
    def _model(self) -> "Model":
        from pipeline.tagging.model import Model

        return Model.of_weights(self.description_, self.weights_)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}

    def predict(self, X: Iterable[Sentence]) -> list[list[str]]:
        """The labels of each sentence."""
        from pipeline.tagging.items import tagged_sentences

        labels = self.classes_
        return [[labels[number] for number in found.tolist()] for found in tagged_sentences(self._model, X, False)]

    def predict_marginals(self, X: Iterable[Sentence]) -> list[list[dict[str, float]]]:
        """For each token of each sentence, the probability of each label."""
        from pipeline.tagging.items import tagged_sentences

        labels, sentences = self.classes_, tagged_sentences(self._model, X, True)
        return [[dict(zip(labels, row, strict=True)) for row in found.tolist()] for found in sentences]

    def predict_single(self, xseq: Sentence) -> list[str]:
        return self.predict([xseq])[0]

    def predict_marginals_single(self, xseq: Sentence) -> list[dict[str, float]]:
        return self.predict_marginals([xseq])[0]

    def score(self, X: Iterable[Sentence], y: Iterable[Iterable[str]]) -> float:
        """The share of the tokens whose label is right."""
        from pipeline.tagging.items import paired

        pairs = [pair for _, found, gold in paired(self.predict(X), y) for pair in zip(found, gold, strict=True)]
        return sum(found == gold for found, gold in pairs) / max(1, len(pairs))

    @property
    def classes_(self) -> list[str]:
        from pipeline.tagging.items import restored

        return list(map(restored, self.description_.states.labels))

    @property
    def state_features_(self) -> Mapping[tuple[str, ...], float]:
        """The weights by attribute and label. A label with ¶ after it is that of a span's last token."""
        from pipeline.tagging.items import features

        return features(self.weights_, of_pairs=False)

    @property
    def transition_features_(self) -> Mapping[tuple[str, ...], float]:
        """The weights by a label and the next."""
        from pipeline.tagging.items import features

        return features(self.weights_, of_pairs=True)

    @property
    def attributes_(self) -> list[str]:
        return list(dict.fromkeys(attribute for attribute, _ in self.state_features_))

    @property
    def num_attributes_(self) -> int:
        return len(self.attributes_)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        inputs = InputTags(two_d_array=False, dict=True)
        return Tags(estimator_type=None, target_tags=TargetTags(required=True), input_tags=inputs)


_OF_CRFSUITE = {
    "algorithm": "the default is the CRF, and loss='perceptron' the averaged perceptron",
    "c1": "for a small model, select features, as with lplp_args='l2 select_k 100000'",
    "c2": "penalty is twice c2",
    "max_iterations": "refine is the number of rounds of L-BFGS",
    "all_possible_transitions": "all pairs of labels always have a weight",
}
