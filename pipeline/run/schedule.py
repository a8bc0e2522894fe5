"""What the scores on `--dev` decide: the step's scale, the best epoch, and when to stop.

All follows from the recorded scores alone, so a resumed run decides as an undisturbed one does.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from pipeline.config.settings import Run
from pipeline.run.folder import START

Row = dict[str, Any]

_LEAST_GAIN = 0.001  # of the score, where `min_gain` has no value


class Progress(NamedTuple):
    """How far a run has come through its data. An epoch is one pass, unless `--valid-every-updates` cuts that up."""

    passes: int
    lines: int = 0  # of the next pass


def progress_of(history: Sequence[Row]) -> Progress:
    return Progress(*history[-1].get("progress", [len(history)])) if history else Progress(0)


def updates_of(history: Sequence[Row]) -> int:
    """Those of the shard that has made the most."""
    return max(history[-1]["steps"], default=0) if history else 0


class Course(NamedTuple):
    """Where a run stands after its recorded epochs."""

    scale: float  # for the next epoch's steps
    best_epoch: int
    best_score: float | None
    stop: str | None  # why there is no next epoch
    searched_wins: bool = False  # whether the best are the starting weights after the line search


def _is_regular(run: Run, epoch: int, history: Sequence[Row]) -> bool:
    if every := run.valid_every_updates:
        return updates_of([history[epoch]]) // every > updates_of(history[max(0, epoch - 1) : epoch]) // every
    return (epoch + 1) % run.valid_every == 0


def is_scored(run: Run, history: Sequence[Row]) -> bool:
    """Whether dev is scored after the last of these epochs. That of a run always is, but then steers nothing."""
    return _is_regular(run, len(history) - 1, history) or _limit_reached(run, history) is not None


def _limit_reached(run: Run, history: Sequence[Row]) -> str | None:
    """Why a run must end after these epochs; None if it may go on."""
    if run.dense_only and history:
        return "the line search is done"
    if run.max_updates and updates_of(history) >= run.max_updates:
        return f"--max-updates {run.max_updates} is reached"
    return f"all {run.epochs} epochs are done" if progress_of(history).passes >= run.epochs else None


def steer(run: Run, start: Row, history: Sequence[Row], higher_is_better: bool = True) -> Course:
    """Replay the recorded scores through the schedule. Without dev there are none, and the last epoch is the best."""
    limit = _limit_reached(run, history)
    if (start_score := start.get("dev")) is None:
        return Course(1.0, len(history) - 1, None, limit)
    sign = 1 if higher_is_better else -1
    scale, stop, stalled = 1.0, None, 0
    competes = start.get("competes", True)
    best_epoch, best = START, sign * start_score if competes else -math.inf
    previous = best
    for epoch, row in enumerate(history):
        if _is_regular(run, epoch, history):
            score = sign * row["dev"]
            least_gain = _LEAST_GAIN * abs(previous) if run.min_gain is None else run.min_gain
            stalled = 0 if score > best else stalled + 1
            if score > best:
                best_epoch, best = row["epoch"], score
            if run.schedule == "halve" and score < previous:
                stop = f"the dev score {'fell' if higher_is_better else 'rose'}"
            elif run.schedule == "halve" and score - previous < least_gain:
                scale /= 2
            elif run.schedule == "plateau" and stalled and stalled % run.reduce_after == 0:
                scale *= run.reduce_factor
            if run.patience and stalled >= run.patience:
                stop = f"--patience {run.patience}: no new best dev score"
            previous = score
    if limit and history[-1]["dev"] is not None and sign * history[-1]["dev"] > best:
        best_epoch, best = history[-1]["epoch"], sign * history[-1]["dev"]
    if competes and (searched := start.get("searched_dev")) is not None and sign * searched > best:
        return Course(scale, START, searched, stop or limit, searched_wins=True)
    return Course(scale, best_epoch, sign * best, stop or limit)
