"""What splitting and joining agree on: where a space stands between two tokens.

There is a space, unless one of the tokens attaches to the other by its nature, as a comma, a bracket or a Chinese
word does, or carries `GLUE` on that side. So `"and/or",` becomes `"￭ and ￭/￭ or ￭" ,`, and nothing that was
written as one comes apart. Where a reference has a space all the same, or one that does not break, one of `SPACES`
shows it: `wait ...` is `wait ￮...`.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeVar

import regex

GLUE = "￭"
SPACE = GLUE * 2  # the token for a space between two phrases of a script that has none between its words
SPACES = {" ": "￮", "\u00a0": "⍽", "\u202f": "⌴", "\u3000": "⎵"}

# These four are the insides of character classes. Thai, Lao, Khmer and Burmese have spaces between phrases only.
HIDDEN = "\ufdd0-\ufdef"  # Unicode keeps these for a program's own use; one stands for each span while a line is split
PHRASE_LETTERS = r"\p{Line_Break=Complex_Context}"
UNSPACED_LETTERS = rf"\p{{Han}}\p{{Hiragana}}\p{{Katakana}}ー〆\p{{Tibetan}}{PHRASE_LETTERS}"
UNSPACED_PUNCTUATION = r"、。〈-】〔-〟・！-／：-＠［-｀｛-､"

# Marks that mostly close or open a phrase, and a mark with what stands on either side of it
_CLOSING = regex.compile(rf"(?![{UNSPACED_LETTERS}{UNSPACED_PUNCTUATION}])[\p{{Terminal_Punctuation}}\p{{Pe}}%]")
_OPENING = regex.compile(rf"(?![{UNSPACED_LETTERS}{UNSPACED_PUNCTUATION}])[\p{{Ps}}¿¡]")
_WORD = rf"([^\W{UNSPACED_LETTERS}]|[{HIDDEN}])"
_BESIDE_WORDS = regex.compile(rf"(?=\p{{P}})(?<={_WORD}|([^\S\n])|)(.)(?={_WORD}|([^\S\n])|)")
_PERCENT = regex.compile(rf"(%)[\d{HIDDEN}]|[\d{HIDDEN}]\s?%")

_MOST_REMEMBERED = 500_000

Text = TypeVar("Text", str, bytes)


class Memo(dict[Text, Text]):
    """A function's results by their argument. `map(memo.__getitem__, words)` makes no Python call for a known word."""

    def __init__(self, function: Callable[[Text], Text]) -> None:
        self._function: Callable[[Text], Text] = function

    def __missing__(self, key: Text) -> Text:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[key] = result = self._function(key)
        return result


class Punctuation(NamedTuple):
    """The marks that a language writes without a space before them, and without one after them."""

    closing: str
    opening: str

    @classmethod
    def learn(cls, lines: Sequence[str]) -> Self:
        """As most of a text has it outside words and numbers. A mark that it lacks is written as in most languages."""
        left, right = Counter[str](), Counter[str]()  # how much more often a mark touches a word than a space
        text = "\n".join(map(str.strip, lines))
        for word_before, space_before, mark, word_after, space_after in _BESIDE_WORDS.findall(text):
            if not (word_before and word_after):
                left[mark] += bool(word_before) - bool(space_before)
                right[mark] += bool(word_after) - bool(space_after)
        leads = sum(1 if is_first else -1 for is_first in _PERCENT.findall(text)) > 0  # as in %5
        characters = "".join(map(chr, range(0x10000)))
        closing = [mark for mark in _CLOSING.findall(characters) if left[mark] >= 0]
        opening = [mark for mark in _OPENING.findall(characters) if right[mark] >= 0]
        return cls("".join(closing), "".join(opening) + "%" * leads)

    def closes(self, token: str) -> bool:
        return not token.strip(self.closing)

    def opens(self, token: str) -> bool:
        return not token.strip(self.opening)
