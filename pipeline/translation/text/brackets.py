"""Brackets and quotes that have lost their partner. A rule may hold one of a pair, and the decoder does not count."""

import re

from pipeline.translation.text.tokens import GLUE

_OPENING = "([（「『"
_CLOSING = dict(zip(")]）」』", _OPENING, strict=True))
_QUOTE = '"'
_MARK = re.compile(rf"(?<!\S)({GLUE})?([{re.escape(''.join([*_OPENING, *_CLOSING, _QUOTE]))}])({GLUE})?(?!\S)")


def _unmatched(tokens: str) -> list[re.Match[str]]:
    waiting, unmatched = dict[str, list[re.Match[str]]](), []
    for match in _MARK.finditer(tokens):
        glued_left, mark, glued_right = match.groups()
        opened = waiting.setdefault(_CLOSING.get(mark, mark), [])
        closes = mark in _CLOSING
        if mark == _QUOTE:  # it closes if it clings to the left; where its spaces do not tell, if one is open
            closes = bool(opened) if glued_left == glued_right else bool(glued_left)
        if not closes:
            opened.append(match)
        elif opened:
            opened.pop()
        else:
            unmatched.append(match)
    return sorted(unmatched + [match for opened in waiting.values() for match in opened], key=re.Match.start)


def is_balanced(tokens: bytes) -> bool:
    return not _unmatched(tokens.decode())


def balanced(tokens: bytes) -> bytes:
    """The tokens without the marks that have no partner."""
    text = tokens.decode()
    for match in reversed(_unmatched(text)):
        text = text[: match.start()] + text[match.end() :]
    return text.encode()
