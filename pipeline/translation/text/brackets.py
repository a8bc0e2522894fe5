"""Brackets and quotes that have lost their partner. A rule may hold one of a pair, and the decoder does not count."""

from collections.abc import Sequence

import regex

from pipeline.translation.text.tokens import GLUE, SPACES

USUAL_PAIRS = ("()", "[]", "（）", "「」", "『』", '""')  # these count unless the references show otherwise
_OTHER_PAIRS = ("“”", "„“", "„”", "””", "«»", "»«", "‘’", "‚‘", "‹›", "›‹", "《》", "〈〉", "【】")
_LEAST_PAIRED = 0.7  # of the occurrences of a pair's marks
_QUOTE = regex.compile(r"\p{Quotation_Mark}")
_IN_WORD = regex.compile(r"(?<=\p{L})[\"’](?=\p{L})(?<![\p{Han}\p{Hiragana}\p{Katakana}].)")
_APOSTROPHE = "''"  # it may open or close a quote, but needs no partner
_SIDE = f"([{GLUE}{''.join(SPACES.values())}]?)"


def learn_pairs(lines: Sequence[str]) -> list[str]:
    """The marks that a text uses in pairs, each as its opening and its closing one. No mark is in two of them."""
    text, paired = _IN_WORD.sub("", "\n".join(lines)), {}
    for pair in (*USUAL_PAIRS, *_OTHER_PAIRS):
        opening, closing = map(regex.escape, pair)
        found = len(regex.findall(f"{opening}[^{opening}{closing}\n]*+{closing}", text))
        if 2 * found >= _LEAST_PAIRED * sum(map(text.count, set(pair))) and (found or pair in USUAL_PAIRS):
            paired[pair] = found
    pairs = list[str]()
    for pair in sorted(paired, key=lambda pair: -paired[pair]):
        if set(pair).isdisjoint("".join(pairs)):
            pairs.append(pair)
    return pairs


class Brackets:
    """The pairs of one language, in lines of tokens."""

    def __init__(self, pairs: Sequence[str]) -> None:
        self._closers = {pair[0]: pair[1] for pair in (*pairs, _APOSTROPHE)}
        self._openers = {closing: opening for opening, closing in self._closers.items()}
        marks = regex.escape("".join([*self._closers, *self._openers]))
        in_word = rf"(?<=\p{{L}} ){GLUE}[\"'’]{GLUE} \p{{L}}"
        self._mark = regex.compile(rf"(?<!\S)(?!{in_word}){_SIDE}([{marks}]){_SIDE}(?!\S)")

    def _unmatched(self, tokens: str) -> list[tuple[regex.Match[str], bool]]:
        """Each with whether it closes."""
        waiting, unmatched = dict[str, list[regex.Match[str]]](), []
        for match in self._mark.finditer(tokens):
            left, mark, right = match.groups()
            opened = waiting.setdefault(self._openers.get(mark, mark), [])
            closes = mark in self._openers
            if closes and mark in self._closers:  # it closes if it clings to the left, or else if one is open
                closes = bool(opened) if left == right else left == GLUE
            if not closes:
                opened.append(match)
            elif opened:
                opened.pop()
            else:
                unmatched.append((match, True))
        unmatched += [(match, False) for opened in waiting.values() for match in opened]
        return sorted(unmatched, key=lambda each: each[0].start())

    def are_balanced(self, tokens: str) -> bool:
        return all(match[2] in _APOSTROPHE for match, _ in self._unmatched(tokens))

    def balanced(self, tokens: str) -> str:
        """A quote that is closed by another kind of mark gets its own. Any other mark without a partner is dropped."""
        unmatched = self._unmatched(tokens)
        while unmatched:
            match, closes = unmatched.pop()
            opening, is_opened = (unmatched[-1][0][2], not unmatched[-1][1]) if unmatched else ("", False)
            if closes and is_opened and _QUOTE.match(match[2]) and _QUOTE.match(opening):
                tokens = tokens[: match.start(2)] + self._closers[opening] + tokens[match.end(2) :]
                unmatched.pop()
            elif match[2] not in _APOSTROPHE:
                tokens = tokens[: match.start()] + tokens[match.end() :]
        return tokens
