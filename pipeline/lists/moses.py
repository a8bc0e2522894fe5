"""Weights in the forms that Moses reads: the [weight] section of a moses.ini, and a weight-file of sparse ones."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing

import mixing
from mixing.files import as_text, load_weights
from pipeline.lists.features import is_added
from pipeline.lists.parsed import ParsedLists
from pipeline.lists.sink import GOLD
from pipeline.rows.kinds import FeatureKinds
from shards import streams
from shards.errors import InputError
from shards.lines import UTF8

log = logging.getLogger("shardtune")

# In a moses.ini, # starts a comment wherever it stands, and white space ends a name.
_UNFIT_FOR_INI = re.compile(r"[#\s]", re.ASCII)


def likely_kinds(names: Collection[str]) -> FeatureKinds:
    """What Moses's own naming suggests, for when there are no lists to say it.

    A name with an underscore is sparse, unless it is one of NAME_0, NAME_1, ... Weights leave out zeros, so up to half
    of these may be missing.
    """
    suffixes: dict[str, list[str]] = {}
    for name in names:
        label, underscore, suffix = name.partition("_")
        if underscore:
            suffixes.setdefault(label, []).append(suffix)
    groups = {}
    for label, found in suffixes.items():
        if label not in names and all(re.fullmatch(r"0|[1-9][0-9]?", suffix) for suffix in found):
            size = max(map(int, found)) + 1
            if 2 * len(found) >= size:
                groups[label] = tuple(f"{label}_{position}" for position in range(size))
    members = [name for group in groups.values() for name in group]
    return FeatureKinds((*(name for name in names if "_" not in name), *members), groups)


def moses_text(weights: Mapping[str, float], all_names: Iterable[str] = (), kinds: FeatureKinds | None = None) -> bytes:
    """The lines of a [weight] section: `NAME= v0 v1 ...` for a group, and `NAME= v` for any other feature.

    Moses needs a line for each dense feature, also where the weight is zero; `all_names` and `kinds` bring those back.
    The features that we add to lists are left out.
    """
    values = dict.fromkeys([*all_names, *(kinds.dense if kinds else ())], 0.0) | dict(weights)
    values = {name: value for name, value in values.items() if not is_added(name)}
    groups = (kinds or likely_kinds(values)).groups
    label_of = {member: label for label, members in groups.items() for member in members}
    rows = {}
    for name in values:
        label = label_of.get(name, name)
        rows[label] = [values.get(member, 0.0) for member in groups.get(label, (name,))]
    unfit = {label: rows.pop(label) for label in list(rows) if _UNFIT_FOR_INI.search(label)}
    if lost := [label for label, row in unfit.items() if any(row)]:
        log.warning("left out %d weight(s) that a moses.ini cannot hold, such as '%s'", len(lost), lost[0])
    return "".join(f"{label}= {' '.join(map(repr, row))}\n" for label, row in rows.items()).encode()


def _without_added(weights: Mapping[str, float], path: str) -> dict[str, float]:
    own = {name: value for name, value in weights.items() if not is_added(name)}
    if added := [name for name, value in weights.items() if value and name not in own]:
        cure = "use 'shardtune rerank', or tune with features=none"
        raise InputError(f"{path}: was tuned with '{added[0]}', which Moses does not compute; {cure}")
    return own


def _names_and_kinds(
    weights: Collection[str], path: str, nbest: str | None, apart: bool, encoding: str
) -> tuple[list[str], FeatureKinds]:
    """The features of the lists in their order, and their kinds. With `apart`, sparse ones get their own file."""
    if nbest is None:
        # A name such as TM0_1 may be one of several values, and one such as my_lm may be dense or sparse.
        doubtful = r".*_.*" if apart else r".+_[0-9]{1,2}"
        if name := next((name for name in weights if re.fullmatch(doubtful, name)), None):
            raise InputError(f"{path}: only lists can tell which kind of feature '{name}' is; name them with --nbest")
        return [], likely_kinds(weights)
    with closing(ParsedLists(None)) as lists:
        lists.read(nbest, encoding)
        kinds = lists.kinds()
        kinds.check_groups(weights, path, lists.file)
        return [name for name in lists.names.packed().decode().split("\0")[:-1] if name != GOLD], kinds


def convert(path: str, nbest: str | None, weight_file: str | None = None, encoding: str = UTF8) -> bytes:
    """The [weight] section for the weights in `path`. The sparse ones go to `weight_file`, if that is named."""
    if weight_file:
        streams.check_writable(weight_file)
        streams.check_not_input(weight_file, [path, nbest] if nbest else [path])
    weights = _without_added(load_weights(path), path)
    names, kinds = _names_and_kinds(weights, path, nbest, bool(weight_file), encoding)
    unfit = [name for name, value in weights.items() if value and _UNFIT_FOR_INI.search(name)]
    for name in unfit:
        if re.search(r"^#|\s", name, re.ASCII):
            raise InputError(f"{path}: Moses cannot read the name '{name}' from any file; rename that feature")
    if not weight_file:
        if unfit:
            cure = "write the sparse weights to a file of their own with --weight-file"
            raise InputError(f"{path}: in a moses.ini, the # in '{unfit[0]}' would start a comment; {cure}")
        return _encoded(moses_text(weights, names, kinds), encoding, path)
    dense = set(kinds.dense).difference(unfit)
    sparse = mixing.Weights({name: value for name, value in weights.items() if value and name not in dense})
    section = moses_text({name: value for name, value in weights.items() if name in dense}, (), kinds)
    section = _encoded(section, encoding, path)
    streams.write(weight_file, _encoded(as_text(sparse, " "), encoding, path))
    log.info("%s has %d sparse weights; name it under [weight-file] in the moses.ini", weight_file, len(sparse))
    return section


def _encoded(text: bytes, encoding: str, path: str) -> bytes:
    """Moses compares names as bytes, so it needs them in the encoding of its lists."""
    try:
        return text.decode().encode(encoding)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path}: its names cannot be written in {encoding}: {error}") from None
