"""About how long an epoch will take, for a person who has yet to decide whether to wait."""

from collections.abc import Sequence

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


def epoch_time(plan: Plan, trainer: Trainer, corpora: Corpora, history: Sequence[Row], is_prepared: bool) -> list[str]:
    """Lines to show. There are none before the first epoch of a trainer that cannot tell its speed."""
    seconds = sum(history[-1]["seconds"].values()) if history else trainer.epoch_seconds(corpora, is_prepared)
    if seconds is None:
        return []
    lines = [f"an epoch will take {_in_words(seconds)}"]
    if seconds >= _LONG and plan.run.shards:
        pairs = min(len(corpora["train"]), plan.run.sample or len(corpora["train"]))
        sample = max(100, int(float(f"{pairs * _ADVISED / seconds:.1g}")))
        if sample < pairs:
            shorter = _in_words(seconds * sample / pairs)
            lines.append(f"with --sample {sample} it would take {shorter}, and the model would still hold all pairs")
    return lines
