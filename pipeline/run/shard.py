"""Which training lines go into which shard of an epoch."""

import numpy as np

from pipeline.config.request import Request
from shards import sharding
from shards.corpus import Corpus, Positions


def line_order(request: Request, lines: int, epoch: int) -> Positions:
    """The lines that an epoch trains on, in its order."""
    run, seed = request.run, request.conf.seed
    if run.sample and run.sample < lines:
        # Epochs take turns at one shuffled order, so that no line comes again before all have come.
        return sharding.shuffled(lines, seed, 0)[(epoch * run.sample % lines + np.arange(run.sample)) % lines]
    if run.randomize or run.reshard:
        return sharding.shuffled(lines, seed, epoch if run.reshard else 0)
    return np.arange(lines)


def shard_positions(request: Request, corpus: Corpus | int, epoch: int) -> list[Positions]:
    """The lines of each shard that is not empty. A corpus without text is given by its number of lines."""
    run, order = request.run, line_order(request, corpus if isinstance(corpus, int) else len(corpus), epoch)
    if isinstance(corpus, Corpus) and run.shards == 0:
        return sharding.cut(order, corpus.part_ends)
    if isinstance(corpus, Corpus) and run.balance:
        return sharding.cut(order, sharding.equal_work(corpus.lengths[order], run.shards))
    return sharding.cut(order, sharding.equal_counts(len(order), run.shards))
