"""Finding each list's line in files of references or sources: by its id if the lines have ids, and else by number."""

from collections.abc import Sequence

from pipeline.lists.parsed import ParsedLists
from pipeline.metrics.keyed import COMPARED, Side, check_order, cut_ids, has_ids, in_order, require_ids
from shards import streams
from shards.errors import InputError
from shards.lines import lines


def first_candidates(lists: ParsedLists, sentences: Sequence[int]) -> list[bytes]:
    """Of as many of these sentences as it takes to compare files."""
    return [listed.texts.text(0) if (listed := lists.get(sentence)) else b"" for sentence in sentences[:COMPARED]]


def _side(path: str, encoding: str, listed: Side, given: bool | None) -> Side:
    """In a bitext, what stands first is the source. But a tab may also follow an id."""
    side = Side(streams.label(path), list(lines(path, encoding)))
    first = next((line for line in side.lines if line.strip()), b"")
    is_bitext = b"|||" in first or (
        b"\t" in first and set(listed.ids or ()).isdisjoint(line.partition(b"\t")[0].strip() for line in side.lines)
    )
    return cut_ids(side) if not is_bitext and has_ids(side, listed, given) else side


def match(lists: ParsedLists, paths: Sequence[str], encoding: str, given: bool | None) -> dict[str, Sequence[bytes]]:
    """Number the lists so that sentence N belongs to line N of each file. `given` is the option `ids`.

    Returns those lines for the files that have ids. Ids without a list become sentences after the last list.
    """
    sentences = sorted(lists.sentences())
    listed = Side(lists.file, first_candidates(lists, sentences), [lists.id_of(each) for each in sentences])
    sides = [_side(path, encoding, listed, given) for path in paths]
    keyed = [side for side in sides if side.ids]
    are_numbers = lists.ids is None or lists.has_line_numbers(len(sides[-1].lines))
    if not keyed or (are_numbers and set(listed.ids or ()).isdisjoint(keyed[0].ids or ())):
        if are_numbers:
            lists.number_by_id()
        if given is None and (keyed or lists.ids or 0 not in lists.sentences()):
            check_order(sides[-1], Side(lists.file, first_candidates(lists, range(len(sides[-1].lines)))))
        return {path: side.lines for path, side in zip(paths, sides, strict=True) if side.ids}
    lists.number_in_order()
    assert lists.ids and keyed[0].ids
    for side in keyed:
        require_ids(side, listed)
        require_ids(side, keyed[0])
        require_ids(keyed[0], side)
    lists.ids = list(dict.fromkeys([*lists.ids, *keyed[0].ids]))
    if (plain := next((side for side in sides if not side.ids), None)) and lists.ids != list(keyed[0].ids):
        fault = f"has no ids, and {keyed[0].file} and {lists.file} have theirs in different orders"
        raise InputError(f"{plain.file}: {fault}; begin each line with its id")
    return {path: in_order(side, lists.ids) for path, side in zip(paths, sides, strict=True) if side.ids}
