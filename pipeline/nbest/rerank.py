"""Picking each list's best candidate under given weights."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing

import numpy as np

from mixing.files import load_weights
from mixing.spaces import SparseSpace
from pipeline.config.settings import Conf
from pipeline.metrics.preparation import Preparation
from pipeline.nbest.features import Added, is_added
from pipeline.nbest.parsed import ParsedLists
from pipeline.rows.kinds import OTHER, template
from shards.errors import InputError
from shards.sides import source_lines

log = logging.getLogger("shardtune")


def _check_features(weights: Mapping[str, float], lists: ParsedLists, path: str) -> None:
    """Refuse weights that are for other lists. Lists may well lack a sparse feature, if they have others like it."""
    if not weights:
        log.warning("%s: holds no weights, so each list's first candidate wins", path)
    own = [name for name, value in weights.items() if value and not is_added(name)]
    missing = [name for name in own if lists.names.find(name.encode()) < 0]
    if not missing:
        return
    kinds, templates = lists.kinds(), lists.census.templates()
    kinds.check_groups(missing, path, lists.file)
    plain = [name for name in own if template(name) == OTHER]
    missing_plain = [name for name in missing if template(name) == OTHER]
    if templates[OTHER] > 2 * sum(template(name) == OTHER for name in kinds.dense):
        missing_plain = []  # most of the lists' features without a template are sparse, as words would be
    # Lists that leave out zeros may lack a dense feature by chance, but not most of them.
    if (missing_plain and lists.census.uniform) or 2 * len(missing_plain) > len(plain) or missing == own:
        named = ", ".join(sorted(missing_plain or missing)[:5])
        raise InputError(f"{path}: has features that {lists.file} lacks, such as {named}; they are for other lists")
    # Where every candidate has every feature, the lists have no sparse ones, whatever their names look like.
    unlike_any = [name for name in missing if template(name) != OTHER and template(name) not in templates]
    if doubtful := missing if lists.census.uniform else missing_plain + unlike_any:
        log.warning("%s never has %s; taking them as zero", lists.file, ", ".join(sorted(doubtful)[:5]))


def rerank(path: str, weights_path: str, source: str | None, conf: Conf) -> Iterator[bytes]:
    """A line for each sentence; an empty one where it has no list."""
    weights = load_weights(weights_path)
    with closing(ParsedLists(None)) as lists:
        lists.read(path, conf.encoding)
        if source:
            sources = dict(enumerate(source_lines(source, conf.encoding)))
            count = len(sources)
            lists.check_against(source, count, max((i for i, line in sources.items() if line.strip()), default=0))
        else:
            sources, count = lists.sink.sources, lists.count()
        added = Added.of_weights(weights, conf, has_source=bool(sources))
        _check_features(weights, lists, weights_path)
        ids, values = SparseSpace(lists.names).locate(weights)
        vector = np.bincount(ids, values).astype(np.float64)
        preparation = Preparation(subwords=conf.subwords)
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
