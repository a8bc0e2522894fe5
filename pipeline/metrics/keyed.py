"""Whether the lines of a file begin with ids, as Kaldi's do, and which lines of two files then belong together."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from shards.errors import InputError, bad_line

COMPARED = 2000  # lines are enough to see whether two files are in step

_MANY = 20  # so many sentences hardly all begin with words that occur nowhere else


class Side(NamedTuple):
    """The sentences of one file. `ids` has one for each, once they are cut off."""

    file: str
    lines: Sequence[bytes]
    ids: Sequence[bytes] | None = None


def _first_words(lines: Iterable[bytes]) -> list[bytes]:
    return [words[0] for line in lines if (words := line.split(maxsplit=1))]


def _mostly_shared(one: Collection[bytes], other: Collection[bytes]) -> bool:
    return 2 * len(set(one).intersection(other)) > min(len(set(one)), len(set(other)))


def _signs_in_form(firsts: set[bytes]) -> int:
    """2 for a series whose members differ only in their digits, 1 for numbers and other codes, 0 for plain words."""
    if 2 * sum(re.search(rb"[\d_-]", word) is not None for word in firsts) <= len(firsts):
        return 0
    forms = {re.sub(rb"\d+", b"0", word) for word in firsts}
    may_be_said = rb"\W*0(?:[.,:]0)*\W*" if len(firsts) >= _MANY else rb"\W*0.*"  # amounts, and in a few lines dates
    return 2 if 2 * len(forms) <= len(firsts) and not any(re.fullmatch(may_be_said, form) for form in forms) else 1


def separator(ids: Iterable[bytes]) -> bytes:
    """What to write after these ids so that they are known again: Kaldi's space for a series, and else a tab."""
    return b" " if _signs_in_form(set(ids)) == 2 else b"\t"


def has_id_column(side: Side) -> bool:
    """Whether the first word of each line, and no other, is set off by a tab."""
    filled = [line.strip() for line in side.lines]
    is_column = all(re.fullmatch(rb"\S*(?:\t[^\t]*)?", line) for line in filled)
    return is_column and any(b"\t" in line for line in filled)


def _pair_better_by_first_word(one: Sequence[list[bytes]], other: Sequence[list[bytes]]) -> bool:
    by_first = {words[0]: words for words in other if words}
    partners = [by_first.get(words[0], []) if words else [] for words in one]
    by_id, by_order = (
        sum(len(set(own[1:]).intersection(theirs[1:])) for own, theirs in zip(one, lines, strict=False))
        for lines in (partners, other)
    )
    return by_id > by_order


def _signs_in_text(side: Side, other: Side, firsts: set[bytes], in_both: bool) -> tuple[bool, bool]:
    """Whether the files agree better with the first words as ids, and whether many are all foreign to the text."""
    own, theirs = ([line.split() for line in each.lines] for each in (side, other))
    if 2 * sum(len(words) > 1 for words in own) <= len(firsts):  # single words, or a script without spaces
        return False, False
    if in_both:
        agree_better = _pair_better_by_first_word(own, theirs)
    else:
        starts = {words[0].lower() for words in theirs if words}
        as_it_is, without = (sum(w[n].lower() in starts for w in own if len(w) > 1) for n in (0, 1))
        agree_better = without - as_it_is > max(1, len(firsts) / 3)
    inside = {word.lower() for words in own for word in words[1:]}
    is_foreign = len(firsts) >= _MANY and 10 * sum(word.lower() in inside for word in firsts) < len(firsts)
    return agree_better, is_foreign and (in_both or agree_better)


def has_ids(side: Side, other: Side, given: bool | None, *, other_is_settled: bool = True) -> bool:
    """Whether each line of `side` begins with an id, as far as the file `other` shows. `given` is the option `ids`.

    First words that are the other's ids are ids, and those that begin the other's sentences too are words. What is
    left needs two signs, and is refused with one.
    """
    words = _first_words(side.lines)
    firsts = set(words)
    if given is False or 2 * len(firsts) <= len(words) or not firsts:
        return False
    in_both = _mostly_shared(firsts, _first_words(other.lines))
    if other.ids and _mostly_shared(firsts, other.ids) and (given or not in_both):
        return True
    if in_both and (other_is_settled or given):
        return not other_is_settled
    signs = _signs_in_form(firsts)
    if signs < 2 and 10 * len(firsts) < 9 * len(words):  # too many repeats for ids with a slip
        return False
    agree_better, is_foreign = _signs_in_text(side, other, firsts, in_both)
    signs = max(signs, is_foreign) + agree_better
    if signs == 1 and given is None:
        fault = (
            f"{other.file} does not show whether its first words, such as '{words[0].decode():.40}', are ids or text"
        )
        raise InputError(f"{side.file}: {fault}; say which with --ids true or --ids false")
    return signs > 0


def cut_ids(side: Side) -> Side:
    found = dict[bytes, bytes]()
    for number, line in enumerate(side.lines, 1):
        if words := line.split(maxsplit=1):
            if words[0] in found:
                raise bad_line(side.file, number, f"the id '{words[0].decode()}' comes a second time")
            found[words[0]] = b"".join(words[1:])
    return Side(side.file, list(found.values()), list(found))


def require_ids(side: Side, wanted: Side) -> None:
    """Refuse `side` unless it has a line for each id of `wanted`."""
    own = set(side.ids or ())
    if missing := next((id for id in wanted.ids or () if id not in own), None):
        fault = f"has no line for the id '{missing.decode()}' of {wanted.file}"
        raise InputError(f"{side.file}: {fault}; if the lines do not begin with ids, give --ids false")


def in_order(side: Side, ids: Iterable[bytes]) -> list[bytes]:
    """The line of each id, or an empty one."""
    found = dict(zip(side.ids or (), side.lines, strict=True))
    return [found.get(id, b"") for id in ids]


def _grams(line: bytes) -> set[object]:
    words = line.rpartition(b"|||")[2].rpartition(b"\t")[2].lower().split()  # of a bitext, the reference
    return {*words, *pairwise(words)}


def check_order(side: Side, other: Side) -> None:
    """Where one file has ids that the other lacks, lines meet by order. Refuse an order that is plainly wrong."""

    def likeness(one: set[object], two: set[object]) -> float:
        return 2 * len(one & two) / max(len(one) + len(two), 1)

    pairs = zip(map(_grams, side.lines[:COMPARED]), map(_grams, other.lines), strict=False)
    unlike = {number: pair for number, pair in enumerate(pairs, 1) if likeness(*pair) < 0.4}
    tried = [number for number, (own, _) in unlike.items() if len(own) > 2][:100]
    others = [*(theirs for _, theirs in unlike.values()), *map(_grams, other.lines[COMPARED : 5 * COMPARED])]
    enough = 0.6 if len(others) > _MANY else 0.35  # among many lines, some are alike by chance
    moved = []
    for number in tried:
        own, least = unlike[number][0], max(enough, likeness(*unlike[number]) + 0.2)
        moved += [number] if any(likeness(own, theirs) > least for theirs in others) else []
    if len(moved) > len(tried) / 5:
        fault = f"its sentences come in another order than those of {other.file}, and only one of the two has ids"
        cure = f"give both the same ids, or keep this order with --ids {'true' if side.ids or other.ids else 'false'}"
        raise bad_line(side.file, moved[0], f"{fault}; {cure}")
