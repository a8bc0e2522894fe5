"""Whether given weights are for given lists."""

import logging
from collections import Counter
from collections.abc import Mapping

import numpy as np

from mixing.weights import Vector
from pipeline.lists.features import is_added
from pipeline.lists.parsed import ParsedLists
from pipeline.lists.sink import GOLD
from pipeline.rows.kinds import OTHER, template
from shards.errors import InputError

log = logging.getLogger("shardtune")


def _may_be_scores(values: Vector, lists: ParsedLists) -> bool:
    """Whether these can be log probabilities, or costs. Decoders leave out true zeros, and so may query data."""
    if not lists.by_hand:
        return bool((values < -1).all())
    return bool((values < 0).all() or ((values > 1).all() and lists.names.find(GOLD.encode()) < 0))


def check_complete(lists: ParsedLists, weights: Mapping[str, float] | None = None) -> None:
    """Refuse lists in which some candidates lack a log probability or a cost, as 0 would be the best that there is.

    Such a feature is common, and its values vary. With `weights`, only the features that have one matter.
    """
    partial = {} if lists.score else lists.census.partial()  # SVMlight's lines may lack any feature
    suspects = {id: list[Vector]() for id, name in partial.items() if weights is None or weights.get(name)}
    lacking = dict[int, int]()
    for sentence in lists.sentences():
        if not (suspects and (listed := lists.get(sentence))):
            continue
        needed = len(listed.totals) if lists.by_hand else np.count_nonzero(np.diff(listed.texts.starts))
        for id in list(suspects):
            suspects[id].append(values := listed.features.values[listed.features.ids == id])
            if not _may_be_scores(values, lists):
                del suspects[id]
            elif len(values) < needed:
                lacking.setdefault(id, sentence)
    for id in sorted(suspects.keys() & lacking.keys()):
        values = np.concatenate(suspects[id])
        are_counts = values[0] > 0 and not (values % 1).any()
        if np.ptp(values) and _may_be_scores(values, lists) and not are_counts:
            fault = f"a candidate of the id {lists.id_of(lacking[id]).decode()} lacks '{partial[id]}'"
            raise InputError(f"{lists.file}: {fault}, so it would count as 0, the best of all; give each its value")


def check_fit(weights: Mapping[str, float], path: str, lists: ParsedLists, *, refuse_others: bool) -> None:
    """Warn of weights for features that the lists lack. They may well lack a sparse one, if they have others like it.

    A wrong number of values for a label is refused. With `refuse_others`, so are weights that are plainly for other
    lists. Starting weights may be, but weights to rerank with may not.
    """
    own = [name for name, value in weights.items() if value and not is_added(name)]
    missing = [name for name in own if lists.names.find(name.encode()) < 0]
    if not missing or (lists.score and missing != own):  # SVMlight's lines may lack any feature
        return
    kinds, templates = lists.kinds(), lists.census.templates()
    kinds.check_groups(missing, path, lists.file)

    # A plain name has no template. It is likely to be dense, unless most plain names in the lists are sparse.
    plain = [name for name in own if template(name) == OTHER]
    plain_means_dense = templates[OTHER] <= 2 * sum(template(name) == OTHER for name in kinds.dense)
    missing_dense = [name for name in missing if template(name) == OTHER and plain_means_dense]
    if lists.census.uniform:  # a name such as lm_score is dense too, unless the weights have a family of its like
        families = Counter(map(template, own))
        missing_dense += [name for name in missing if template(name) != OTHER and families[template(name)] <= 2]
    # A decoder that leaves out zeros may lack a dense feature by chance, but not most of them.
    too_many = len(missing_dense) > (0 if lists.census.uniform or lists.by_hand else len(plain) / 2)
    if refuse_others and (too_many or missing == own):
        named = ", ".join(sorted(missing_dense or missing)[:5])
        raise InputError(f"{path}: has features that {lists.file} lacks, such as {named}; they are for other lists")

    # Where every candidate has every feature, the lists have no sparse ones, whatever their names look like.
    unlike_any = [name for name in missing if template(name) != OTHER and template(name) not in templates]
    if doubtful := missing if lists.census.uniform else missing_dense + unlike_any:
        named = ", ".join(sorted(doubtful)[:5])
        log.warning("%s never has %s; the weights for them in %s have no effect", lists.file, named, path)
