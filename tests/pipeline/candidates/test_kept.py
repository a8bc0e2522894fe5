"""The store of a decoder's lists, and the loss that is summed over it."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from mixing._native import NameTable
from mixing.refining import summed
from mixing.spaces import SparseSpace
from pipeline import _native
from pipeline.candidates.kept import KeptLists, KeptSource, files_of_lists, keeping
from pipeline.candidates.objectives import kept_terms
from pipeline.candidates.summing import SummedLoss, Survey, Totals, bounded_gains
from pipeline.kinds import Conf
from pipeline.metrics import make_metric
from pipeline.rows import Candidates, Matrix, Texts
from shards.bitext import Sentence
from shards.errors import InputError

FEATURES = 14
CONF = Conf(loss="expected", sharpness=2.0)
METRIC = make_metric(CONF)
LOSS = SummedLoss(CONF, METRIC)


def matrix_of(table, pick):
    rows, columns = np.nonzero(table)
    order = np.lexsort((pick.rand(len(rows)), rows))
    starts = np.searchsorted(rows, range(len(table) + 1))
    return Matrix(columns[order].astype(np.int32), table[rows, columns][order].astype(float), starts)


def table_of(matrix, width=FEATURES):
    return np.array([np.bincount(*matrix.row(row), width) for row in range(matrix.rows)])


def names_of(count=FEATURES):
    names = NameTable()
    names.add(b"".join(b"f%d\0" % number for number in range(count)))
    return names


class RandomLists:
    """A sentence's list follows from its id. Every seventh has none."""

    def candidates(self, sentence, weights=None, seed=0):
        pick = np.random.RandomState(sentence.id)
        if sentence.id % 7 == 6:
            return None
        size = pick.randint(1, 30)
        texts = Texts.of(
            [" ".join(pick.choice(list("abc"), pick.randint(4, 9))).encode() for _ in range(size)], NameTable()
        )
        features = matrix_of(pick.randint(0, 3, (size, FEATURES)) * 0.5, pick)
        return Candidates(
            texts.text, features, np.zeros(size), np.arange(size), METRIC.statistics(texts, [b"a b c a b c"])
        )


def sentence(id):
    return Sentence(id, b"", [])


def keep(name, ids):
    with keeping(Path(name), RandomLists(), names_of(), Survey(METRIC, LOSS)) as source:
        for id in ids:
            source.candidates(sentence(id), np.zeros(0), 0)
    return KeptLists(Path(name))


def slope(stores, weights, worths, features=FEATURES):
    with tempfile.TemporaryFile() as spool:
        return summed(kept_terms(stores, SparseSpace(names_of(features)), LOSS, worths, 0.05, spool)(weights), features)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("pipeline.candidates.kept._BLOCK", 50)


@pytest.mark.parametrize(("rows", "width", "values"), [(1, 3, 3), (40, 14, 3), (300, 400, 10**6)])
def test_edits_give_each_row_less_the_first(rows, width, values):
    """The last list has more distinct changes than a use can reach back over."""
    pick = np.random.RandomState(0)
    table, weights, factors = (
        pick.randint(0, values, (rows, width)),
        pick.randint(-9, 9, width),
        pick.randint(-9, 9, rows),
    )
    edits, sums = _native.to_edits(*matrix_of(table, pick)), np.zeros(width)
    _native.add_edits(edits, factors, 2.0**-20, sums)
    assert table_of(Matrix(*_native.from_edits(edits)), width).tolist() == (table - table[0]).tolist()
    assert _native.edit_scores(edits, weights).tolist() == ((table - table[0]) @ weights).tolist()
    assert sums.tolist() == (factors @ (table - table[0])).tolist()


def test_a_candidate_like_an_earlier_one_takes_only_its_changes():
    table = np.ones((3, 50))
    table[1, :20] = table[2, :21] = 2
    assert _native.to_edits(*matrix_of(table, np.random.RandomState(0)))[1].tolist() == [0, 20, 1]


@pytest.mark.parametrize("array", [0, 1, 2, 4])
def test_edits_that_lead_outside_their_arrays_are_refused(array):
    pick = np.random.RandomState(0)
    edits = _native.to_edits(*matrix_of(pick.randint(0, 3, (5, FEATURES)), pick))
    edits[array][-1] = 999
    with pytest.raises(InputError, match="damaged"):
        _native.edit_scores(edits, np.zeros(FEATURES))


def test_a_learner_gets_the_lists_back_in_each_pass():
    source, weights = KeptSource(keep("lists", range(20)), names_of()), np.linspace(-1, 1, FEATURES)
    for id in [*range(20), *range(20)]:
        found, kept = RandomLists().candidates(sentence(id)), source.candidates(sentence(id), weights, 0)
        if found is None:
            assert kept is None
            continue
        assert table_of(kept.features).tolist() == (table_of(found.features) - table_of(found.features)[0]).tolist()
        assert kept.statistics.tolist() == found.statistics.tolist()
        assert kept.model[kept.ranking[0]] == kept.model.max()
        assert kept.text(0) == (found.text(0) if id < 10 else b"")


def test_the_summed_gradient_equals_a_numerical_one():
    stores = [keep("one", range(30)), keep("two", range(30, 50))]
    worths, weights = (stores[0].totals + stores[1].totals).worths(METRIC), np.random.RandomState(0).normal(0, 0.3, 10)
    nudged = [
        [slope(stores, weights + sign * nudge, worths, 10).loss for sign in (1, -1)] for nudge in np.eye(10) / 1e3
    ]
    numerical = [(up - down) / 2e-3 for up, down in nudged]
    assert np.abs(numerical).max() > 0.05
    assert slope(stores, weights, worths, 10).gradient == pytest.approx(numerical, abs=1e-4)


def test_the_sums_are_the_same_bit_for_bit_in_any_shards():
    whole, shards = keep("whole", range(40)), [keep(f"part{part}", range(39 - part, -1, -9)) for part in range(9)]
    totals = sum((each.totals for each in [*shards[1:], keep("empty", [6])]), shards[0].totals)
    assert totals.to_json() == whole.totals.to_json()
    weights, worths = np.linspace(-1, 1, FEATURES), totals.worths(METRIC)
    one, many = slope([whole], weights, worths), slope(shards, weights, worths)
    assert (one.loss, one.gradient.tolist()) == (many.loss, many.gradient.tolist())


def test_the_worth_of_a_candidate_follows_corpus_bleu_but_not_length():
    totals = keep("lists", range(40)).totals
    worths = totals.worths(METRIC)
    assert (worths[2:6] > 0).all()  # the matches
    assert worths @ totals.with_length == pytest.approx(0, abs=1e-4)


def test_ten_times_as_many_lists_take_no_more_memory():
    stores, peaks = [keep("lists", range(60))] * 20, []
    for count in (2, 2, 20):
        tracemalloc.start()
        slope(stores[:count], np.zeros(FEATURES), np.ones(11))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_a_damaged_block_is_refused():
    store, file = keep("lists", range(20)), files_of_lists(Path("lists"))[0]
    file.write_bytes(file.read_bytes()[:-20] + bytes(20))
    with pytest.raises(InputError, match=r"lists\.lists: is damaged"):
        list(store.blocks())


@pytest.mark.parametrize("best", [b"a b c x d e", b"a b c", b"x"])
def test_a_better_candidate_is_worth_more_also_where_the_best_ones_match_no_long_ngram(best):
    found, perfect = METRIC.statistics(Texts.of([best, b"a b c d e f"], NameTable()), [b"a b c d e f"])
    worths = Totals(1, 1.0, found, np.zeros(len(found))).worths(METRIC)
    assert 0 < (perfect - found) @ worths < 10


def test_small_gains_count_in_full_and_large_ones_up_to_a_bound():
    gains = bounded_gains(np.array([5.0, 5.01, 4.99, 7.0, 1e6, -1e6]), np.array([0, 3, 6]), mass=0.1)
    assert gains == pytest.approx([0, 0.01, -0.01, 0, 1, -1], abs=1e-5)


def test_the_penalty_of_a_feature_does_not_depend_on_which_others_are_kept():
    """A small corpus, or a wide selection, keeps many rare features."""
    squares, no_dense = np.array([1.0, 16.0, *[1e-6] * 9]), np.zeros(0, np.intp)
    few, many = (LOSS.penalty_of_kept(squares[:count], 0.1, no_dense) for count in (2, 11))
    assert few.tolist() == many[:2].tolist() == [few[0], 2 * few[0]]
