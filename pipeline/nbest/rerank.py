"""Picking each list's best candidate under given weights."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing

import numpy as np

import mixing
from mixing.spaces import SparseSpace
from pipeline.config.settings import Conf
from pipeline.metrics.preparation import Preparation
from pipeline.nbest.features import Added, is_added
from pipeline.nbest.parsed import ParsedLists
from shards.errors import InputError
from shards.lines import lines

log = logging.getLogger("shardtune")

# A name that follows a template is a sparse feature's, and a few lists may well lack it.
_SPARSE = re.compile(r"[:~]|_\D")


def _check_features(weights: mixing.Weights, lists: ParsedLists, path: str) -> None:
    if not weights:
        log.warning("%s: holds no weights, so each list's first candidate wins", path)
    own = [name for name in weights if not is_added(name) and weights[name]]
    missing = [name for name in own if lists.names.find(name.encode()) < 0]
    dense = [name for name in own if not _SPARSE.search(name)]
    missing_dense = sorted(set(missing) & set(dense))
    # Lists that leave out zeros may lack a dense feature by chance, but not most of them.
    if (missing_dense and lists.uniform) or 2 * len(missing_dense) > len(dense) or (own and missing == own):
        named = ", ".join((missing_dense or missing)[:5])
        raise InputError(f"{path}: has features that {lists.file} lacks, such as {named}; they are for other lists")
    if missing_dense:
        log.warning("%s never has %s; taking them as zero", lists.file, ", ".join(missing_dense[:5]))


def rerank(path: str, weights_path: str, source: str | None, conf: Conf) -> Iterator[bytes]:
    """A line for each sentence; an empty one where it has no list."""
    weights = mixing.load(weights_path, encoding=conf.encoding)
    with closing(ParsedLists(None)) as lists:
        lists.read(path, conf.encoding)
        sources = dict(enumerate(lines(source, conf.encoding))) if source else lists.sink.sources
        count = len(sources) if source else lists.count()
        if source:
            lists.check_against(source, count, max((i for i, line in sources.items() if line.strip()), default=0))
        added = Added.of_weights(weights, conf, bool(sources))
        _check_features(weights, lists, weights_path)
        ids, values = SparseSpace(lists.names).locate(weights)
        vector = np.bincount(ids, values).astype(np.float64)
        plain, missing = Preparation(subwords=conf.subwords), 0
        for sentence in range(count):
            if listed := lists.get(sentence):
                best = added.to(listed, sources.get(sentence, b""), lists.names).scores(vector).argmax()
                yield plain.join_subwords(listed.texts.text(int(best))) + b"\n"
            else:
                missing += 1
                yield b"\n"
    if missing:
        log.warning("%s: %d sentence(s) have no list; their lines are empty", lists.file, missing)
