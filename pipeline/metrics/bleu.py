"""Sentence-level variants of BLEU, and corpus BLEU.

A row of statistics is: the candidate's length h, the closest reference length r, then for each order the
matching n-grams, then for each order all n-grams, and last r again: among equally close references, sentence
scores take the first, as dtrain does, and corpus scores the shortest, as sacrebleu does.
"""

import numpy as np

from mixing.spaces import Ids
from mixing.weights import Vector
from pipeline import _native
from pipeline.metrics.base import Metric, Table
from pipeline.metrics.options import MetricOptions
from pipeline.rows import Texts

VARIANTS = ("nakov", "papineni", "lin", "liang", "sum", "chiang")
CORPUS_ORDER = 4

# Sentence scores misjudge the length that corpus BLEU wants, by an amount that differs from task to task.
_FIX_PER_WORD, _LEAST_FIX, _MOST_FIX = 0.02, -1.0, 2.0


def _brevity_penalty(length: Vector, reference_length: Vector) -> Vector:
    return np.exp(np.minimum(0.0, 1 - reference_length / np.maximum(length, 1e-300)))


def _products(matches: Table, totals: Table) -> Table:
    """The products of the first n precisions. Whole numbers are divided once, so equal scores are equal floats."""
    products: Table = matches.cumprod(axis=1) / np.maximum(totals.cumprod(axis=1), 1e-300)
    return products


class Bleu(Metric):
    """Corpus BLEU, with one of the `VARIANTS` as the gold score. `chiang` and `match_length` remember past 1-bests."""

    name = "BLEU"
    length_columns = (0, -1)

    def __init__(self, options: MetricOptions) -> None:
        super().__init__(options)
        self._fix = options.nakov_fix
        self._order = max(options.N, CORPUS_ORDER)
        self._context = np.zeros(3 + 2 * self._order)
        self._smoothing = np.zeros(options.N)  # what is added to the counts of each order
        if options.score in ("lin", "nakov"):
            self._smoothing[1:] = 1

    def statistics(self, candidates: Texts, references: list[bytes]) -> Table:
        candidates = self._prepare.of_texts(candidates)
        wanted = Texts.of(map(self._prepare, references), candidates.vocabulary)
        return _native.bleu_statistics(*candidates[:2], *wanted[:2], self._order).reshape(-1, len(self._context))

    def gold(self, statistics: Table, ranking: Ids) -> Vector:
        best = ranking[0]
        if self._options.match_length:
            shortfall = float(statistics[best, 1] - statistics[best, 0])
            self._fix = min(max(self._fix + _FIX_PER_WORD * shortfall, _LEAST_FIX), _MOST_FIX)
        if self._options.score != "chiang":
            return self._sentence_scores(statistics)
        scores = self._sentence_scores(statistics + self._context)
        self._context = self._options.chiang_decay * (self._context + statistics[best])
        return np.where(statistics[:, 2] > 0, scores, 0.0)

    def _sentence_scores(self, statistics: Table) -> Vector:
        score, n = self._options.score, self._options.N
        length, reference_length = statistics[:, 0], statistics[:, 1]
        matches = statistics[:, 2 : 2 + n] + self._smoothing
        totals = statistics[:, 2 + self._order : 2 + self._order + n] + self._smoothing
        orders = np.minimum(np.maximum(reference_length, 1), n).astype(np.intp)
        products = _products(matches, totals)
        if score in ("liang", "sum"):
            steps = np.arange(1, n + 1)
            terms = products ** (1 / steps) if score == "liang" else matches / np.maximum(totals, 1)
            counted = (products > 0) & (steps <= orders[:, None])
            precision = (terms * counted * 0.5 ** (n - steps + 1)).cumsum(axis=1)[:, -1]
        else:
            precision = products[np.arange(len(orders)), orders - 1] ** (1 / orders)
        fix = self._fix if score == "nakov" else 0.0
        scores: Vector = _brevity_penalty(length, reference_length + fix) * precision
        return scores

    def corpus_scores(self, summed: Table) -> Vector:
        """As sacrebleu's default: each order without a match counts half as much as the one before."""
        matches, totals = summed[:, 2:][:, :CORPUS_ORDER], summed[:, 2 + self._order :][:, :CORPUS_ORDER]
        is_defined = (matches[:, 0] > 0) & (totals[:, -1] > 0)
        if not matches.all():
            matches = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=1))
        precision = np.sqrt(np.sqrt((matches / np.maximum(totals, 1)).prod(axis=1)))  # the mean of the four orders
        return np.where(is_defined, 100 * _brevity_penalty(summed[:, 0], summed[:, -1]) * precision, 0.0)
