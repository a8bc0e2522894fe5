"""Scoring weights on dev or test."""

import logging
import math

import numpy as np

from pipeline.learning.figures import Place, Scored
from pipeline.run.driver import Driver, summed
from pipeline.run.folder import START, Checkpoint
from pipeline.run.plan import Plan
from shards.corpus import Corpus, Positions
from shards.sharding import ShardFile

log = logging.getLogger("shardtune")

_PIECE_LINES, _MOST_PIECES = 128, 64


def piece_positions(plan: Plan, corpus: Corpus) -> list[Positions]:
    """Held-out sentences are cut by the plan alone, so that sums do not depend on the workers.

    A user's trainer is made anew for each piece, with a copy of the weights, so it gets no more pieces than shards.
    """
    most = plan.shards if plan.trainer == "own" and plan.first_format > 1 else _MOST_PIECES
    return np.array_split(np.arange(len(corpus)), min(math.ceil(len(corpus) / _PIECE_LINES), most, _MOST_PIECES))


def write_pieces(driver: Driver) -> None:
    """Write dev and test in pieces. Without dev, the line search takes the training sentences in the same form."""
    searches_train = driver.plan.conf.line_search and "dev" not in driver.corpora
    with driver.plan.work.adding() as staged:
        for part in driver.corpora.keys() - (set() if searches_train else {"train"}):
            for piece, positions in enumerate(piece_positions(driver.plan, driver.corpora[part])):
                file = driver.plan.work.held_out(part, piece)
                ShardFile(staged(file.text), staged(file.ids)).write(driver.corpora[part], positions)


def validate(
    driver: Driver, part: str, epoch: int, checkpoint: Checkpoint, warn: bool = True, neural: bool = False
) -> Scored | None:
    """The corpus score of an epoch's weights on `part`; None if the run has no such part. `neural` reranks."""
    if (corpus := driver.corpora.get(part)) is None:
        return None
    driver.make_lists(Place(part, epoch, 0), checkpoint)
    sizes = [len(positions) for positions in piece_positions(driver.plan, corpus)]
    tasks = [
        driver.dispatcher.task(driver.trainer.scoring_task, Place(part, epoch, piece), checkpoint, neural=neural)
        for piece in range(len(sizes))
    ]
    figures = summed(driver.dispatcher.run(part, tasks, sizes))
    score = driver.trainer.score(figures, corpus.name)
    skipped = figures.statistics.get("skipped") if driver.trainer.provider else 0
    if warn and skipped and (part == "test" or epoch == START):
        message = "%s: %d sentence(s) have no parse or no list, and count as empty translations"
        log.warning(message, corpus.name, skipped)
    return Scored(score, figures)
