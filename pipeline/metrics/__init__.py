"""Metrics, which say how good candidates are. `METRICS` is the table of the values of `score`."""

from pipeline.config.settings import MetricOptions
from pipeline.metrics.base import Metric
from pipeline.metrics.bleu import VARIANTS, Bleu
from pipeline.metrics.chrf import Chrf
from pipeline.metrics.supplied import Supplied

METRICS: dict[str, type[Metric]] = {**dict.fromkeys(VARIANTS, Bleu), "chrf": Chrf, "supplied": Supplied}


def make_metric(options: MetricOptions) -> Metric:
    return METRICS[options.score](options)
