"""Japanese words and their readings, from MeCab with the IPA dictionary."""

from collections.abc import Sequence

import regex

_PARTICLES, _LEAST_PARTICLE_SHARE = frozenset("のはをにがとで"), 0.05
_PROPER_NOUN = "固有名詞"
_SUBCLASS, _PRONUNCIATION = 1, 8  # fields of a dictionary entry
_KANJI = regex.compile(r"\p{Han}")


class Dictionary:
    """Not for use from two threads at once."""

    def __init__(self) -> None:
        import ipadic
        import MeCab

        self._words = MeCab.Tagger(f"{ipadic.MECAB_ARGS} -Owakati")
        self._entries = MeCab.Tagger(ipadic.MECAB_ARGS)

    def cut(self, letters: str) -> str:
        """The words, with spaces between them."""
        return str(self._words.parse(letters)).rstrip()

    def fits(self, runs: Sequence[str]) -> bool:
        """Whether these runs of letters are Japanese: a quarter of its words are particles."""
        words = " ".join(map(self.cut, runs)).split()
        return sum(word in _PARTICLES for word in words) > _LEAST_PARTICLE_SHARE * len(words)

    def romanised(self, word: str) -> str:
        """The word in Latin letters, or nothing if the dictionary lacks its reading."""
        sounds, is_name = [], False
        for entry in self._entries.parse(word).splitlines()[:-1]:
            letters, _, described = entry.partition("\t")
            fields = described.split(",")
            sounds.append(fields[_PRONUNCIATION] if len(fields) > _PRONUNCIATION else letters)
            is_name = is_name or fields[_SUBCLASS] == _PROPER_NOUN
        kana = "".join(sounds)
        if _KANJI.search(kana):
            return ""
        return _hepburn(kana).capitalize() if is_name else _hepburn(kana)


def _hepburn(kana: str) -> str:
    """Long vowels are written as short ones, as in Kyoto. anyascii spells each kana alone, so pairs are mended here."""
    from anyascii import anyascii

    marked = regex.sub("(?=[ゃゅょぁぃぅぇぉャュョァィゥェォ])", "^", kana.replace("ー", ""))
    latin = anyascii(regex.sub("[っッ]", "*", marked))
    latin = regex.sub(r"(sh|ch|j)i\^y", r"\1", latin)  # shi^yo → sho
    # u^i → wi, i^e → ye
    latin = regex.sub(r"(?<![b-df-hj-np-tv-z])(u|i)\^(?=[aeiou])", lambda glide: "wy"[glide[1] == "i"], latin)
    latin = regex.sub(r"[aeiou]?\^", "", latin)  # ki^yo → kyo
    return str(regex.sub(r"\*+(.?)", r"\1\1", latin))  # ni*pon → nippon
