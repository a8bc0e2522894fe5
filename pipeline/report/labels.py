"""The report's sections on a tagger."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from mixing.weights import packed
from pipeline.report.markup import Markup, table, tag
from pipeline.report.run import RunView
from pipeline.tagging.labels import THEN, label_of_state
from pipeline.tagging.scores import by_class, overall

_TOP_FEATURES = 8


def label_scores(run: RunView) -> Iterator[Markup]:
    """Of the best epoch on dev: by type of span if the labels spell spans, and else by label."""
    if not (statistics := run.dev_statistics(run.best_epoch)):
        yield tag("p", "The scores of single labels are those on --dev, which this run lacks.")
        return
    rows = (
        [score.name, *(f"{share:.2f}" for share in (score.precision, score.recall, score.f1)), f"{score.gold:.0f}"]
        for score in (*by_class(statistics), overall(statistics))
    )
    yield table(["label", "precision", "recall", "F1", "in dev"], rows, "wide")


def label_features(run: RunView) -> Iterator[Markup]:
    """For each label, the features that speak most for it."""
    weights, strongest = run.best_weights(), defaultdict[str, list[tuple[str, str]]](list)
    names, values = list(weights), packed(weights)[1]
    for place in np.argsort(-values, kind="stable")[: np.count_nonzero(values > 0)].tolist():
        state = names[place].rpartition("→")[2].rpartition(THEN)[2]
        if len(rows := strongest[label_of_state(state)]) < _TOP_FEATURES:
            rows.append((names[place], f"{values[place]:+.4g}"))
    for label in sorted(strongest):
        yield table([label, "weight"], strongest[label], "features")
