"""Whether given weights are for given lists."""

import logging
from collections.abc import Mapping

from pipeline.lists.features import is_added
from pipeline.lists.parsed import ParsedLists
from pipeline.rows.kinds import OTHER, template
from shards.errors import InputError

log = logging.getLogger("shardtune")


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
    # Lists that leave out zeros may lack a dense feature by chance, but not most of them.
    too_many = len(missing_dense) > (0 if lists.census.uniform else len(plain) / 2)
    if refuse_others and (too_many or missing == own):
        named = ", ".join(sorted(missing_dense or missing)[:5])
        raise InputError(f"{path}: has features that {lists.file} lacks, such as {named}; they are for other lists")

    # Where every candidate has every feature, the lists have no sparse ones, whatever their names look like.
    unlike_any = [name for name in missing if template(name) != OTHER and template(name) not in templates]
    if doubtful := missing if lists.census.uniform else missing_dense + unlike_any:
        named = ", ".join(sorted(doubtful)[:5])
        log.warning("%s never has %s; the weights for them in %s have no effect", lists.file, named, path)
