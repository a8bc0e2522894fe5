"""Picking each list's best candidate under given weights."""

import logging
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from mixing.files import load_weights
from mixing.spaces import SparseSpace
from pipeline.metrics.preparation import Preparation
from pipeline.nbest.features import Added
from pipeline.nbest.fit import check_fit
from pipeline.nbest.parsed import ParsedLists
from shards.errors import InputError
from shards.lines import UTF8
from shards.sides import source_lines

log = logging.getLogger("shardtune")


def rerank(
    path: str,
    weights_path: str,
    *,
    source: str | None = None,
    lm: str | None = None,
    subwords: str = "none",
    encoding: str = UTF8,
) -> Iterator[bytes]:
    """A line for each sentence; an empty one where it has no list. The keywords are the options of those names."""
    weights = load_weights(weights_path)
    if not weights:
        log.warning("%s: holds no weights, so each list's first candidate wins", weights_path)
    with closing(ParsedLists(None)) as lists:
        lists.read(path, encoding)
        if source:
            sources = dict(enumerate(source_lines(source, encoding)))
            count = len(sources)
            lists.check_against(source, count, max((i for i, line in sources.items() if line.strip()), default=0))
        else:
            sources, count = lists.sink.sources, lists.count()
        added = Added.of_weights(weights, lm, encoding, has_source=bool(sources))
        check_fit(weights, weights_path, lists, refuse_others=True)
        ids, values = SparseSpace(lists.names).locate(weights)
        vector = np.bincount(ids, values).astype(np.float64)
        preparation = Preparation(subwords=subwords)
        without_list = 0
        for sentence in range(count):
            listed = lists.get(sentence)
            if listed is None:
                without_list += 1
                yield b"\n"
                continue
            scores = added.to(listed, sources.get(sentence, b""), lists.names).scores(vector)
            best = int(scores.argmax())  # NaN counts as the largest
            if not np.isfinite(scores[best]):
                raise InputError(
                    f"{lists.file}: a model score of the id {sentence} overflows under {weights_path}; "
                    "scale the weights or the features down"
                )
            yield preparation.join_subwords(listed.texts.text(best)) + b"\n"
    if without_list:
        log.warning("%s: %d sentence(s) have no list; their lines are empty", lists.file, without_list)
