"""Metrics, which say how good candidates are. `METRICS` is the table of the values of `score`."""

from pipeline.metrics.base import Metric
from pipeline.metrics.bleu import VARIANTS, Bleu
from pipeline.metrics.chrf import Chrf
from pipeline.metrics.errors import CharacterErrors, WordErrors
from pipeline.metrics.options import MetricOptions
from pipeline.metrics.ranking import MeanAveragePrecision, MeanReciprocalRank, Ndcg
from pipeline.metrics.supplied import Supplied

METRICS: dict[str, type[Metric]] = {
    **dict.fromkeys(VARIANTS, Bleu),
    "chrf": Chrf,
    "wer": WordErrors,
    "cer": CharacterErrors,
    **dict.fromkeys(("ndcg", "ndcg@K"), Ndcg),
    **dict.fromkeys(("map", "map@K"), MeanAveragePrecision),
    **dict.fromkeys(("mrr", "mrr@K"), MeanReciprocalRank),
    "supplied": Supplied,
}


def make_metric(options: MetricOptions, *, held_out: bool = False) -> Metric:
    """A metric for `held_out` text finds words as sacrebleu does, and one for training as dtrain does."""
    metric = METRICS[options.score.partition("@")[0]](options)
    if held_out:
        metric.split_at_all_spaces()
    return metric
