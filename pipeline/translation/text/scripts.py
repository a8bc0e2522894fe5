"""Words in a script that the target language does not use. The decoder copies them when it has no translation."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

import regex

from pipeline.translation.text.japanese import Dictionary
from pipeline.translation.text.tokens import ADDRESS, UNSPACED_PUNCTUATION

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


class Transcriber:
    """Spells foreign words in Latin letters, if the target has those and the sound is known, and else drops them."""

    def __init__(self, scripts: Sequence[str], source_is_japanese: bool) -> None:
        self._scripts, self._source_is_japanese = {"", *scripts}, source_is_japanese
        self._has_wide_punctuation = bool({_HAN, _KANA} & self._scripts)

    @cached_property
    def _dictionary(self) -> Dictionary:
        return Dictionary()

    def __call__(self, word: str) -> str:
        if not self._has_wide_punctuation and _WIDE_PUNCTUATION.fullmatch(word):
            return _in_ascii(word.translate(_NARROW))
        foreign = set(map(_script, word)) - self._scripts
        if not foreign or _belongs_anywhere(word, foreign):
            return word
        if _LATIN in self._scripts and self._source_is_japanese and foreign <= {_HAN, _KANA}:
            return self._dictionary.romanised(word)
        if _LATIN in self._scripts and _HAN not in foreign:
            return _in_ascii(word)
        return "".join(regex.findall(r"\d+(?:[.,]\d+)*", word)[:1])  # a number outlives the word around it


def _belongs_anywhere(word: str, foreign: set[str]) -> bool:
    """Addresses, Latin names and codes, and symbols such as π or μm."""
    if foreign == {_LATIN}:
        return not (word.islower() and word.replace("-", "").isalpha())
    return bool(ADDRESS.fullmatch(word)) or (foreign == {"GREEK"} and len(_GREEK.findall(word)) == 1)


def _in_ascii(word: str) -> str:
    from anyascii import anyascii

    return anyascii(word).replace(" ", "")
