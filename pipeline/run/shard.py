"""Cutting the training lines into an epoch's shards."""

import numpy as np

from pipeline.config.request import Request
from pipeline.run.driver import Driver
from shards import sharding
from shards.corpus import Corpus, Positions
from shards.sharding import ShardFile


def _sample(lines: int, size: int, seed: int, epoch: int) -> Positions:
    """Epochs take turns at one shuffled order, so that no line comes again before all have come."""
    return sharding.shuffled(lines, seed, 0)[(epoch * size % lines + np.arange(size)) % lines]


def shard_positions(request: Request, corpus: Corpus, epoch: int) -> list[Positions]:
    """The lines of each shard that is not empty."""
    run, seed, order = request.run, request.conf.seed, np.arange(len(corpus))
    if run.shards == 0:
        return sharding.cut(order, corpus.part_ends)
    if run.sample and run.sample < len(corpus):
        order = _sample(len(corpus), run.sample, seed, epoch)
    elif run.randomize or run.reshard:
        order = sharding.shuffled(len(corpus), seed, epoch if run.reshard else 0)
    if request.module:  # dealt out, so that all-reduce has the batches of one worker
        return [order[shard :: run.shards] for shard in range(min(run.shards, len(order)))]
    if run.balance:
        return sharding.cut(order, sharding.equal_work(corpus.lengths[order], run.shards))
    return sharding.cut(order, sharding.equal_counts(len(order), run.shards))


def shard(driver: Driver, epoch: int) -> list[ShardFile]:
    """Write the epoch's shards, unless they are there."""
    plan, corpus = driver.plan, driver.corpora["train"]
    epoch = epoch if plan.run.shards_each_epoch else 0
    files = [plan.work.shard(epoch, number) for number in range(plan.shards)]
    if not all(plan.work.holds(file.text, file.ids) for file in files):
        with plan.work.adding(epoch if plan.run.shards_each_epoch else None) as staged:
            for file, positions in zip(files, shard_positions(plan, corpus, epoch), strict=True):
                ShardFile(staged(file.text), staged(file.ids)).write(corpus, positions)
    return files
