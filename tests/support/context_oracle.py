"""The features that see context, computed slowly and obviously from whole derivations."""

import itertools
import math
from collections import Counter
from typing import NamedTuple


class Rule(NamedTuple):
    """A nonterminal is its category in a list on the source side, and the child's number on the target side."""

    category: str
    source: list
    target: list
    links: list
    value: float = 0


class Tree(NamedTuple):
    rule: Rule
    places: list  # (start, end) of each source symbol
    children: list


GLUE = [Rule("S", [["X"]], [0], []), Rule("S", [["S"], ["X"]], [0, 1], [])]


def trees(rules, words, category="S", start=0, end=None):
    end = len(words) if end is None else end
    for rule in [*rules, *GLUE]:
        if rule.category != category:
            continue
        for cuts in itertools.combinations(range(start + 1, end), len(rule.source) - 1):
            places = list(itertools.pairwise([start, *cuts, end]))
            placed = list(zip(rule.source, places, strict=True))
            if all(words[a:b] == [symbol] for symbol, (a, b) in placed if isinstance(symbol, str)):
                below = [list(trees(rules, words, s[0], *place)) for s, place in placed if isinstance(s, list)]
                yield from (Tree(rule, places, children) for children in itertools.product(*below))


def nodes(tree):
    return [tree, *(node for child in tree.children for node in nodes(child))]


def tokens(tree):
    """Each target word, with the source words that are linked to it."""
    found = []
    for j, symbol in enumerate(tree.rule.target):
        if isinstance(symbol, int):
            found += tokens(tree.children[symbol])
        else:
            found.append((symbol, [tree.rule.source[a] for a, b in tree.rule.links if b == j]))
    return found


def _gaps(node):
    """The place and the order of each gap."""
    rule = node.rule
    nonterminals = [i for i, symbol in enumerate(rule.source) if isinstance(symbol, list)]
    gaps = [(i, rule.target.index(child)) for child, i in enumerate(nonterminals)]
    if rule.category == "S":
        return [(node.places[-1], "glue")]
    found = []
    for i, j in gaps:
        crossed = [a for a, b in gaps + rule.links if (a - i) * (b - j) < 0]
        found.append((node.places[i], "straight" if not crossed else "left" if min(crossed) < i else "right"))
    return found


def context_features(tree, words, source_class, target_class):
    """Those of all families of ContextFeatures."""
    found, source = Counter(), dict(enumerate(words)) | {-1: "<s>", len(words): "</s>"}

    def add(family, labels=(), focus=(), context=()):
        """Each word comes with the map that gives its class."""
        for suffix in ["", *["c"] * bool(context), *["cc"] * bool(focus)]:
            pieces = [*labels, *(to_class(word) if suffix == "cc" else word for word, to_class in focus)]
            pieces += [to_class(word) if suffix else word for word, to_class in context]
            found[f"{family}{suffix}:{'_'.join(pieces)}"] += 1

    def at(position):
        return [(source[position], source_class)]

    line = [("<s>", []), *tokens(tree), ("</s>", [])]
    target = [(word, target_class) for word, _ in line]
    for j in range(1, len(line)):
        for n in range(1, min(j + 1, 5) + 1):
            add(f"N{n}", context=target[j + 1 - n : j + 1])
        for word in line[j][1]:
            add("LTB", focus=[(word, source_class), target[j]], context=[target[j - 1]])
            add("LTA", focus=[(word, source_class), target[j]], context=[target[j + 1]])
    for node in nodes(tree):
        rule, start, end = node.rule, node.places[0][0], node.places[-1][1]
        for i, (position, _) in enumerate(node.places):
            linked = [(rule.target[b], target_class) for a, b in rule.links if a == i]
            for word in linked:
                add("LSB", focus=[*at(position), word], context=at(position - 1))
                add("LSA", focus=[*at(position), word], context=at(position + 1))
            if not linked and isinstance(rule.source[i], str):
                add("DB", focus=at(position), context=at(position - 1))
                add("DA", focus=at(position), context=at(position + 1))
        if own := [(symbol, target_class) for symbol in rule.target if isinstance(symbol, str)]:
            add("EI", ["first"], own[:1], at(start))
            add("EI", ["last"], own[-1:], at(end - 1))
            add("EO", ["first"], own[:1], at(start - 1))
            add("EO", ["last"], own[-1:], at(end))
        for (a, b), order in _gaps(node):
            add("OL", [order, str(max(size for size in (1, 2, 3, 4, 6, 8, 12) if size <= b - a))])
            add("OI", [order, "first"], context=at(a))
            add("OI", [order, "last"], context=at(b - 1))
            add("OO", [order, "first"], context=at(a - 1))
            add("OO", [order, "last"], context=at(b))
    return found


def cdec_features(tree, words):
    """Those of SpanFeatures, CMR2008ReorderingFeatures, and RuleContextFeatures -t W:%x[-2]_%x[1]|%y[0]."""
    found, source = Counter(), dict(enumerate(words)) | {-1: "BOS", len(words): "EOS"}
    for node in nodes(tree):
        rule, i, j = node.rule, node.places[0][0], node.places[-1][1]
        size, glue = int(math.log(j - i + 1, 1.39)) - 1, "S_" * (rule.category == "S")
        around = f"{source[i - 1]}_{source[j]}"
        found.update([f"BS:{source[i - 1]}", f"ES:{source[j]}", f"{glue}S:{around}", f"{glue}LS:{size}_{around}"])
        found.update([f"BBI:{source[i - 1]}_{source[i]}", f"EBI:{source[j - 1]}_{source[j]}"])
        if len(node.children) == 2 and not glue:
            name = "CMRMono" if rule.target.index(0) < rule.target.index(1) else "CMRReorder"
            found.update([name, f"{name}_{size}"])
        if not node.children and j - i == 1 == len(rule.target):
            found[f"W:{['<s>', '<s>', *words][i]}_{[*words, '</s>'][i + 1]}|{rule.target[0]}"] += 1
    return found
