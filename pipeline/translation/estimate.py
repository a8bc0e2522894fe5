"""About how long the decoder will take for the first epoch."""

import time

import numpy as np

from mixing.results import Origin
from pipeline.config.request import Request
from pipeline.learning.figures import Place
from pipeline.run.folder import START
from pipeline.run.online import OnlineTrainer
from pipeline.run.shard import shard_positions
from pipeline.run.trainer import Corpora
from pipeline.translation.held_out import slice_size
from shards.corpus import Corpus, Line, Positions
from shards.executors.protocol import usable_cores

# The decoder's time is close to proportional to a sentence's spans. The figure is for a built translation model.
_LONGEST_SPAN, _SECONDS_PER_SPAN = 15, 1e-4
_DEV_ROUNDS = 7  # about how often the line searches before and after the first epoch decode dev
_WORTH_MEASURING = 60.0  # seconds of an epoch
_MEASURED_LINES, _MOST_MEASURING = 30, 2.0  # and seconds


def _spans(corpus: Corpus, positions: Positions | slice = slice(None)) -> float:
    words = corpus.lengths[positions].astype(np.float64)
    widest = np.minimum(words, _LONGEST_SPAN)
    return float((widest * (words - (widest - 1) / 2)).sum())


def _measured_seconds_per_span(trainer: OnlineTrainer, corpus: Corpus) -> float:
    """Time some sentences from all over the corpus. The first also pays for loading, and is not counted."""
    learner = trainer.learner_from(Origin(trainer.load(trainer.checkpoint(START))), Place("train", START, 0))
    positions = np.linspace(0, len(corpus) - 1, _MEASURED_LINES + 1).astype(np.int64)
    texts = b"".join(corpus.text(positions)).split(b"\n")
    first, *others = map(Line, corpus.ids[positions].tolist(), texts)
    learner.direction([first])
    began, done = time.thread_time(), 0
    while done < len(others) and time.thread_time() - began < _MOST_MEASURING:
        learner.direction([others[done]])
        done += 1
    return (time.thread_time() - began) / max(1.0, _spans(corpus, positions[1 : done + 1]))


def _dev_spans(plan: Request, corpora: Corpora) -> float:
    train, rounds = corpora["train"], _DEV_ROUNDS if plan.conf.line_search else 1 / plan.run.valid_every
    if "dev" in plan.parts:
        return rounds * _spans(corpora["dev"])
    held_out = slice_size(len(train), plan.run.sample or len(train)) if plan.conf.line_search else 0
    return rounds * held_out / len(train) * _spans(train)


def decoding_seconds(plan: Request, corpora: Corpora, trainer: OnlineTrainer | None) -> float:
    """With a `trainer` that has prepared, a long epoch's speed is measured. Otherwise a usual one is assumed."""
    corpus, run = corpora["train"], plan.run
    used = [positions[: plan.conf.used(len(positions))] for positions in shard_positions(plan, corpus, 0)]
    cores = usable_cores() if run.executor == "local" else len(used)
    at_once = min(run.processes_at_once or cores, cores, len(used))
    passes = 0 if run.dense_only else 1 if run.reuse_lists else plan.conf.iterations
    spans = passes * _spans(corpus, np.concatenate(used)) + _dev_spans(plan, corpora)
    if trainer and not run.per_shard_decoder_configs and spans / at_once * _SECONDS_PER_SPAN > _WORTH_MEASURING:
        return spans / at_once * _measured_seconds_per_span(trainer, corpus)
    return spans / at_once * _SECONDS_PER_SPAN
