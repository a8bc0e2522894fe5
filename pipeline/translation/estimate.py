"""About how long an epoch will take, for a person who has yet to decide whether to wait."""

import time
from collections.abc import Sequence

import numpy as np

import mixing
from mixing.spaces import SparseSpace
from pipeline.learning.figures import Place
from pipeline.learning.replica import Replica
from pipeline.learning.traces import Traces
from pipeline.run.folder import START
from pipeline.run.plan import Plan
from pipeline.run.schedule import Row
from pipeline.run.shard import shard_positions
from pipeline.run.trainer import Corpora, Trainer
from shards.corpus import Corpus, Line, Positions
from shards.executors.protocol import usable_cores

# The decoder's time is close to proportional to a sentence's spans. The figure is for a built translation model.
_LONGEST_SPAN, _SECONDS_PER_SPAN = 15, 1e-4
_DEV_ROUNDS = 3  # about how often a line search decodes dev
_WORTH_MEASURING = 60.0  # seconds of an epoch
_MEASURED_LINES, _MOST_MEASURING = 30, 2.0  # and seconds
_LONG, _ADVISED = 3600.0, 600.0  # seconds of an epoch


def _spans(corpus: Corpus, positions: Positions | slice = slice(None)) -> float:
    words = corpus.lengths[positions].astype(np.float64)
    widest = np.minimum(words, _LONGEST_SPAN)
    return float((widest * (words - (widest - 1) / 2)).sum())


def _measured_seconds_per_span(plan: Plan, trainer: Trainer, corpus: Corpus) -> float:
    """Time some sentences from all over the corpus. The first also pays for loading, and is not counted."""
    replica = Replica(SparseSpace(), plan.conf)
    replica.load(mixing.load(plan.work.weights(START)))
    learner = trainer.learner(Place("train", 0, 0), plan.conf, replica, Traces(replica.names))
    positions = np.linspace(0, len(corpus) - 1, _MEASURED_LINES + 1).astype(np.int64)
    texts = b"".join(corpus.text(positions)).split(b"\n")
    first, *others = map(Line, corpus.ids[positions].tolist(), texts)
    learner.direction([first])
    began, done = time.thread_time(), 0
    while done < len(others) and time.thread_time() - began < _MOST_MEASURING:
        learner.direction([others[done]])
        done += 1
    return (time.thread_time() - began) / max(1.0, _spans(corpus, positions[1 : done + 1]))


def _decoding_seconds(plan: Plan, corpora: Corpora, trainer: Trainer | None) -> float:
    """With a `trainer` that has prepared, a long epoch's speed is measured. Otherwise a usual one is assumed."""
    corpus, run = corpora["train"], plan.run
    used = [positions[: plan.conf.used(len(positions))] for positions in shard_positions(plan, corpus, 0)]
    cores = usable_cores() if run.executor == "local" else plan.shards
    at_once = min(run.processes_at_once or cores, cores, plan.shards)
    spans = 0.0 if run.dense_only else plan.conf.iterations * _spans(corpus, np.concatenate(used))
    if "dev" in corpora:
        spans += _spans(corpora["dev"]) * (_DEV_ROUNDS if plan.conf.line_search else 1) / run.valid_every
    if trainer and not run.per_shard_decoder_configs and spans / at_once * _SECONDS_PER_SPAN > _WORTH_MEASURING:
        return spans / at_once * _measured_seconds_per_span(plan, trainer, corpus)
    return spans / at_once * _SECONDS_PER_SPAN


def _in_words(seconds: float) -> str:
    if seconds < 10:
        return "a few seconds"
    if seconds < 90:
        return f"about {round(seconds, -1):.0f} seconds"
    return f"about {seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"about {seconds / 3600:.1f} hours"


def epoch_time(plan: Plan, corpora: Corpora, history: Sequence[Row], trainer: Trainer | None = None) -> list[str]:
    """Lines to show. There are none before the first epoch of a trainer or decoder whose speed we do not know."""
    if history:
        seconds = sum(history[-1]["seconds"].values())
    elif plan.trainer == "ranking" and not plan.uses_lists:
        seconds = _decoding_seconds(plan, corpora, trainer)
    else:
        return []
    lines = [f"an epoch will take {_in_words(seconds)}"]
    if seconds >= _LONG and plan.run.shards:
        pairs = min(len(corpora["train"]), plan.run.sample or len(corpora["train"]))
        sample = max(100, int(float(f"{pairs * _ADVISED / seconds:.1g}")))
        if sample < pairs:
            shorter = _in_words(seconds * sample / pairs)
            lines.append(f"with --sample {sample} it would take {shorter}, and the model would still hold all pairs")
    return lines
