"""Words in a script that the target language does not use. The decoder copies them when it has no translation."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

import regex

from pipeline.translation.text.japanese import Dictionary
from pipeline.translation.text.tokens import UNSPACED_PUNCTUATION

_LATIN, _HAN, _KANA = "LATIN", "CJK", "KANA"
# A script goes by the first word of its letters' Unicode names. The letters under "" serve any script.
_SAME_AS = {"HIRAGANA": _KANA, "KATAKANA": _KANA, "KATAKANA-HIRAGANA": _KANA, "IDEOGRAPHIC": _HAN} | dict.fromkeys(
    ("MODIFIER", "MICRO", "OHM", "FEMININE", "MASCULINE", "SCRIPT", "DOUBLE-STRUCK", "MATHEMATICAL", "SUPERSCRIPT"), ""
)
# The share of its letters from which a text uses a script. Most languages write some names in Latin letters.
_LEAST_SHARE, _LEAST_LATIN_SHARE = 0.01, 0.001
_GREEK = regex.compile(r"\p{Greek}")
_WIDE_PUNCTUATION = regex.compile(f"[{UNSPACED_PUNCTUATION}]")
_NARROW = str.maketrans("「」『』・〜", '"""",~')  # where anyascii has other ideas


@cache
def _script(character: str) -> str:
    if not character.isalpha():
        return ""
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0] if character > "\uff00" else character, "CJK")
    first = name.split()[0]
    return _SAME_AS.get(first, first)


def learn_scripts(lines: Iterable[str]) -> list[str]:
    """The scripts that a text uses, the commonest first."""
    counts = Counter[str]()
    for character, count in Counter("".join(lines)).items():
        counts[_script(character)] += count
    del counts[""]
    total = counts.total()
    used = [name for name in counts if counts[name] >= total * (_LEAST_LATIN_SHARE if name == _LATIN else _LEAST_SHARE)]
    return sorted(used, key=lambda name: (-counts[name], name))


def learn_wide_marks(sources: Iterable[str], targets: Iterable[str]) -> str:
    """The punctuation of Chinese and Japanese that the references use too, and not only where they quote the source."""
    theirs, ours = (Counter(_WIDE_PUNCTUATION.findall("".join(lines))) for lines in (sources, targets))
    return "".join(sorted(mark for mark in ours if 5 * ours[mark] >= theirs[mark]))


class Transcriber:
    """Spells a foreign word in Latin letters, if the target has those and the sound is known. Any other stays."""

    def __init__(self, scripts: Sequence[str], wide_marks: str | None, source_is_japanese: bool) -> None:
        """`wide_marks` are those that the target uses, or None for all."""
        self._scripts, self._wide_marks, self._source_is_japanese = {"", *scripts}, wide_marks, source_is_japanese

    @cached_property
    def _dictionary(self) -> Dictionary:
        return Dictionary()

    def __call__(self, word: str) -> str:
        if _WIDE_PUNCTUATION.fullmatch(word):
            return word if self._wide_marks is None or word in self._wide_marks else _in_ascii(word.translate(_NARROW))
        foreign = set(map(_script, word)) - self._scripts
        is_symbol = foreign == {"GREEK"} and len(_GREEK.findall(word)) == 1  # such as π or μm
        if not foreign or is_symbol or _LATIN not in self._scripts:
            return word
        if self._source_is_japanese and foreign <= {_HAN, _KANA}:
            return self._dictionary.romanised(word) or word
        return _in_ascii(word)


def _in_ascii(word: str) -> str:
    from anyascii import anyascii

    return anyascii(word).replace(" ", "") or word
