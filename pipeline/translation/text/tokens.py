"""What splitting and joining agree on: where a space stands between two tokens.

There is a space, unless one of the tokens attaches to the other by its nature, as a comma, a bracket or a Chinese
word does, or carries `GLUE` on that side. So `"and/or",` becomes `"￭ and ￭/￭ or ￭" ,`, and nothing that was
written as one comes apart.
"""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import regex

GLUE = "￭"
SPACE = GLUE * 2  # the token for a space between two phrases of Thai

# These three are the insides of character classes. Thai, Lao, Khmer and Burmese have spaces between phrases only.
PHRASE_LETTERS = r"\p{Line_Break=Complex_Context}"
UNSPACED_LETTERS = rf"\p{{Han}}\p{{Hiragana}}\p{{Katakana}}ー〆\p{{Tibetan}}{PHRASE_LETTERS}"
UNSPACED_PUNCTUATION = r"、。〈-】〔-〟・！-／：-＠［-｀｛-､"

# A web or mail address. It ends before the punctuation that follows it.
ADDRESS = regex.compile(
    r"(?:[a-z]{2,8}://|www\.)(?:[\w~:/?#@!$&*+,;=%.\-]|\([\w.%\-]*\))*(?:[\w/=#]|\([\w.%\-]*\))"
    r"|\w[\w.+\-]{0,63}@[\w\-]+(?:\.[\w\-]+)+",
    regex.IGNORECASE,
)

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
    def of(cls, language: str) -> Self:
        """As Moses's detokeniser has it."""
        from sacremoses import MosesDetokenizer

        join = MosesDetokenizer(language).detokenize
        closing = [mark for mark in ".,;:!?%)]}" if join(["a", mark]) == f"a{mark}"]
        opening = [mark for mark in "([{¿¡" if join([mark, "a"]) == f"{mark}a"]
        return cls("".join(closing), "".join(opening))

    def closes(self, token: str) -> bool:
        return not token.strip(self.closing)

    def opens(self, token: str) -> bool:
        return not token.strip(self.opening)
