"""The slow, obvious versions of what the package computes fast."""

import itertools
import math
from collections import Counter, defaultdict


def read_arpa(text):
    """n-gram → (log probability, backoff)"""
    ngrams, order = {}, 0
    for fields in map(str.split, text.splitlines()):
        if fields and fields[0].endswith("-grams:"):
            order = int(fields[0][1:].split("-")[0])
        elif order and len(fields) > order:
            ngrams[tuple(fields[1 : order + 1])] = (float(fields[0]), float([*fields, 0][order + 1]))
    return ngrams


def sentence_logp(ngrams, words):
    def logp(ngram):
        return ngrams[ngram][0] if ngram in ngrams else ngrams.get(ngram[:-1], (0, 0))[1] + logp(ngram[1:])

    order = max(map(len, ngrams))
    words = ["<s>", *(word if (word,) in ngrams else "<unk>" for word in words), "</s>"]
    return sum(logp(tuple(words[max(0, end - order) : end])) for end in range(2, len(words) + 1))


def random_arpa(random, vocabulary, order):
    """A pruned model: n-grams may lack their prefixes and suffixes."""
    sections = [[(word,) for word in ("<unk>", "<s>", "</s>", *vocabulary)]]
    for n in range(2, order + 1):
        places = [["<s>", *vocabulary], *[vocabulary] * (n - 2), [*vocabulary, "</s>"]]
        sections.append(sorted({tuple(map(random.choice, places)) for _ in range(12 * n)}))
    lines = ["\\data\\", *(f"ngram {n}={len(section)}" for n, section in enumerate(sections, 1))]
    for n, section in enumerate(sections, 1):
        lines.append(f"\n\\{n}-grams:")
        for ngram in section:  # multiples of 1/256 are exact in a float
            backoff = f"\t{-random.randrange(256) / 256}" if n < order else ""
            lines.append(f"{-random.randrange(1, 900) / 256}\t{' '.join(ngram)}{backoff}")
    return "\n".join([*lines, "\n\\end\\\n"])


def derivations(rules, words, span_limit):
    """All (translation, features) under glue. A rule is (category, source, target, features); in its source a
    nonterminal is a category in a list, and in its target the child's number."""

    def matches(source, start, end):
        if not source:
            yield from [[]] * (start == end)
        elif isinstance(source[0], str):
            if start < end and words[start] == source[0]:
                yield from matches(source[1:], start + 1, end)
        else:
            for middle in range(start + 1, end - len(source) + 2):
                for rest in matches(source[1:], middle, end):
                    yield [(source[0][0], start, middle), *rest]

    def of(category, start, end):
        if category == "S":
            usable = [("S", [["X"]], [0], {}), ("S", [["S"], ["X"]], [0, 1], {"Glue": 1})]
        else:
            usable = [rule for rule in rules if rule[0] == category and end - start <= span_limit]
        for _, source, target, features in usable:
            for children in matches(source, start, end):
                for parts in itertools.product(*(list(of(*child)) for child in children)):
                    summed = Counter(features)
                    for _, more in parts:
                        summed.update(more)
                    yield (
                        [w for symbol in target for w in (parts[symbol][0] if isinstance(symbol, int) else [symbol])],
                        summed,
                    )

    return list(of("S", 0, len(words)))


def _target_span(pair, start, end):
    """Of the source words start..end, if they are a tight phrase."""
    source, _, links = pair
    inside = [j for i, j in links if start <= i < end]
    aligned = {i for i, _ in links}
    if start < 0 or end > len(source) or start not in aligned or end - 1 not in aligned:
        return None
    low, high = min(inside), max(inside) + 1
    consistent = all(start <= i < end for i, j in links if low <= j < high)
    return (low, high) if consistent and end - start <= 15 and high - low <= 15 else None


def _placements(length, limit=15):
    """Word positions with at most two gaps and five symbols."""
    for size in range(1, 6):
        for places in itertools.combinations(range(length), size):
            gaps = [(a + 1, b) for a, b in itertools.pairwise(places) if b > a + 1]
            if len(gaps) <= 2 and size + len(gaps) <= 5 and places[-1] - places[0] < limit:
                yield places, gaps


def _pattern(words, places, gaps):
    return tuple(word for _, word in sorted([(i, words[i]) for i in places] + [(start, None) for start, _ in gaps]))


def _rule(pair, places, gaps, before, after):
    """With the shortest outer gaps that make one."""
    for left, right in itertools.product(range(1, 15) if before else [0], range(1, 15) if after else [0]):
        start, end = places[0] - left, places[-1] + 1 + right
        holes = [(start, places[0])] * before + gaps + [(places[-1] + 1, end)] * after
        whole, spans = _target_span(pair, start, end), [_target_span(pair, *hole) for hole in holes]
        if whole and all(spans) and any(i in places for i, _ in pair[2]):
            kept = [j for j in range(*whole) if not any(low < j < high for low, high in spans)]
            numbers = {low: number for number, (low, _) in enumerate(spans, 1)}
            symbols = sorted([*places, *(hole[0] for hole in holes)])
            links = " ".join(f"{symbols.index(i)}-{kept.index(j)}" for i, j in sorted(pair[2]) if i in places)
            return tuple(f"[{numbers[j]}]" if j in numbers else pair[1][j] for j in kept), links
    return None


def _lexical_costs(corpus):
    counts = Counter()
    for source, target, links in corpus:
        counts.update((source[i], target[j]) for i, j in links)
        counts.update((f, None) for i, f in enumerate(source) if all(i != a for a, _ in links))
        counts.update((None, e) for j, e in enumerate(target) if all(j != b for _, b in links))
    totals = [Counter(), Counter()]
    for words, count in counts.items():
        for side in (0, 1):
            totals[side][words[side]] += count

    def cost(generated, given, side):
        best = [
            max(counts[(g, w)[:: 1 - 2 * side]] / max(1, totals[side][g]) for g in [*given, None]) for w in generated
        ]
        return sum(-math.log10(p) if p else 99 for p in best)

    return lambda source, target: {"MaxLexEgivenF": cost(target, source, 0), "MaxLexFgivenE": cost(source, target, 1)}


def extract(corpus, words):
    """(source, target) → (features, alignment), from pairs of (source words, target words, links)."""
    occurrences, forms, rules = defaultdict(list), defaultdict(set), {}
    for pair in corpus:
        for places, gaps in sorted(_placements(len(pair[0]))):
            occurrences[_pattern(pair[0], places, gaps)].append((pair, places, gaps))
    room = defaultdict(lambda: [0, 0])
    for places, gaps in _placements(len(words)):
        sides = room[pattern := _pattern(words, places, gaps)]
        sides[:] = max(sides[0], places[0] > 0), max(sides[1], places[-1] < len(words) - 1)
        for form in itertools.product(range(sides[0] + 1), range(sides[1] + 1)):
            if len(pattern) + sum(form) <= 5 and len(gaps) + sum(form) <= 2:
                forms[pattern].add(form)
    costs = _lexical_costs(corpus)
    for pattern, wanted in forms.items():
        found = occurrences[pattern]
        n = min(300, len(found))
        for before, after in wanted:
            yields = list(filter(None, (_rule(*found[i * len(found) // n], before, after) for i in range(n))))
            numbers = itertools.count(1)
            source = " ".join(word or f"[X,{next(numbers)}]" for word in [None] * before + [*pattern] + [None] * after)
            for target, c in Counter(target for target, _ in yields).items():
                features = {"EgivenFCoherent": -math.log10(c / n), "SampleCountF": math.log10(1 + n)}
                features |= {"CountEF": math.log10(1 + c), "IsSingletonF": len(yields) == 1, "IsSingletonFE": c == 1}
                features |= costs([f for f in pattern if f], [e for e in target if not e.startswith("[")])
                links = Counter(links for other, links in yields if other == target).most_common(1)[0][0]
                rules[source, " ".join(target)] = ({k: float(v) for k, v in features.items() if v}, links)
    return rules


def ngrams_of(words, n):
    return Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))


def bleu_counts(candidate, references, order):
    closest = min((len(r) for r in references), key=lambda r: abs(r - len(candidate)))
    matches = [
        sum(min(c, max(ngrams_of(r, n)[g] for r in references)) for g, c in ngrams_of(candidate, n).items())
        for n in range(1, order + 1)
    ]
    return [len(candidate), closest, *matches, *(max(0, len(candidate) - n) for n in range(order))]


def sentence_bleu(score, counts, order, fix=1.0):
    h, r, m, t = counts[0], counts[1], counts[2 : 2 + order], counts[2 + order :]
    if not h or not m[0]:
        return 0.0
    orders, add = min(order, int(r)), score in ("lin", "nakov")
    precisions = [(m[n] + add * (n > 0)) / max(t[n] + add * (n > 0), 1e-9) for n in range(orders)]
    penalty = min(1, math.exp(1 - (r + fix * (score == "nakov")) / h))
    if score not in ("liang", "sum"):
        return penalty * math.prod(precisions) ** (1 / orders)
    precisions = list(itertools.takewhile(bool, precisions))
    terms = [math.prod(precisions[:n]) ** (1 / n) if score == "liang" else p for n, p in enumerate(precisions, 1)]
    return penalty * sum(term / 2 ** (order - n + 1) for n, term in enumerate(terms, 1))
