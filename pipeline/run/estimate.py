"""About how long an epoch will take, for a person who has yet to decide whether to wait."""

from collections.abc import Sequence
from dataclasses import replace

from pipeline.run.plan import Plan
from pipeline.run.schedule import Row
from pipeline.run.trainer import Corpora, Trainer

_LONG, _ADVISED = 3600.0, 600.0  # seconds of an epoch


def _in_words(seconds: float) -> str:
    if seconds < 10:
        return "a few seconds"
    if seconds < 90:
        return f"about {round(seconds, -1):.0f} seconds"
    return f"about {seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"about {seconds / 3600:.1f} hours"


def _advice(plan: Plan, trainer: Trainer, corpora: Corpora, seconds: float) -> list[str]:
    """A sample with which an epoch of so many seconds would be short. Dev does not shrink with it."""
    pairs = min(len(corpora["train"]), plan.run.sample or len(corpora["train"]))
    sample = max(100, int(float(f"{pairs * _ADVISED / seconds:.1g}")))
    if sample >= pairs or not plan.run.shards or plan.run.dense_only:
        return []
    sampling = type(trainer)(replace(plan, run=replace(plan.run, sample=sample)), plan.work)
    short, long = (each.epoch_seconds(corpora, is_prepared=False) or 1.0 for each in (sampling, trainer))
    shorter = _in_words(seconds * short / long)
    return [f"with --sample {sample} an epoch would take {shorter}, and the model would still hold all pairs"]


def epoch_time(plan: Plan, trainer: Trainer, corpora: Corpora, history: Sequence[Row], is_prepared: bool) -> list[str]:
    """Lines to show. There are none where neither the trainer nor a like epoch can tell."""
    if history and history[-1].get("settled"):
        return [f"an epoch will take {_in_words(0)}"]
    if history:
        is_telling = len(history) > 1 or trainer.epochs_are_alike
        return [f"an epoch will take {_in_words(sum(history[-1]['seconds'].values()))}"] if is_telling else []
    if (seconds := trainer.epoch_seconds(corpora, is_prepared)) is None:
        return []
    told = "an epoch will take {}" if trainer.epochs_are_alike else "the first epoch will take {}, and the others less"
    return [told.format(_in_words(seconds)), *(_advice(plan, trainer, corpora, seconds) if seconds >= _LONG else [])]
