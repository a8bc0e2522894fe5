"""Setting the dense weights, and a scale for each family of sparse ones, for the best corpus score."""

import logging
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import mixing
from mixing import selection
from mixing.results import Mixed
from pipeline.candidates.trainer import RankingTrainer
from pipeline.learning.columns import Lists, Scalable, is_family
from pipeline.learning.figures import Place, Scored
from pipeline.learning.length_matching import FAR, find_lever, step_to_length
from pipeline.learning.lengths import length_ratio
from pipeline.learning.line_search import search
from pipeline.learning.pool import Pool
from pipeline.metrics import make_metric
from pipeline.run.dispatch import summed
from pipeline.run.folder import START, Checkpoint
from pipeline.run.folder_driver import FolderDriver
from pipeline.run.plan import Plan

log = logging.getLogger("shardtune")

_MOST_SENTENCES = 4000  # of a larger corpus, the search takes every second, third, ...
_FOR_LENGTH = 300  # sentences are enough to measure the length ratio
_MOST_COLUMNS = 200
# How often dev may be decoded: before the first epoch, after each, and for the control.
_START_ROUNDS, _EPOCH_ROUNDS, _CONTROL_ROUNDS = 4, 3, 20
_REACH = 0.1  # of one round, with a decoder; see `search`


class _Searched(NamedTuple):
    """The weights that the line search has found."""

    weights: mixing.Weights
    dev: Scored | None  # None unless the search has scored these very weights on all of dev


@dataclass
class Gatherer:
    """Has workers find the lists of dev, or without dev those of the training sentences, under trial weights."""

    driver: FolderDriver
    trainer: RankingTrainer
    epoch: int
    variant: str = ""  # of the trainer's way to score
    rounds: int = 0  # so far

    @property
    def part(self) -> str:
        return "dev" if "dev" in self.driver.corpora else "train"

    @property
    def sees_all_of_dev(self) -> bool:
        return self.part == "dev" and len(self.driver.corpora["dev"]) <= _MOST_SENTENCES

    def gather(self, weights: mixing.Weights, most: int = _MOST_SENTENCES) -> tuple[list[Lists], Scored]:
        driver, work, corpus = self.driver, self.driver.plan.work, self.driver.corpora[self.part]
        every, round_ = math.ceil(len(corpus) / most), self.rounds
        self.rounds += 1
        if self.part == "train" and not work.holds(work.held_out("train", 0).text):
            driver.write_pieces("train")
        pieces = range(len(self.trainer.pieces(corpus)))
        trial = Checkpoint(work.trial_weights(self.epoch, round_), None)
        with work.adding(self.epoch) as staged:
            mixing.save(weights, staged(trial.weights))
        places = [Place(self.part, self.epoch, piece) for piece in pieces]
        how: dict[str, Any] = {"title": "{place} of the line search for {epoch}", "log": "search"}
        how |= {"variant": f"{round_}{self.variant}", "round": round_, "every": every}
        tasks = [driver.dispatcher.task(self.trainer.gather, place, trial, **how) for place in places]
        sizes = [math.ceil(len(positions) / every) for positions in self.trainer.pieces(corpus)]
        figures = summed(driver.dispatcher.run("line search", tasks, sizes))
        files = [work.trial_lists(self.epoch, round_, piece) for piece in pieces]
        lists = [Lists.load(file) for file in files]
        work.remove([trial.weights, *files])
        return lists, Scored(driver.trainer.score(figures, corpus.name), figures)


def _columns(lists: list[Lists]) -> list[str]:
    """The columns that most candidates have, in the order of their labels."""
    counts = Counter[str]()
    for piece in lists:
        counts.update(dict(zip(piece.labels, np.count_nonzero(piece.values, axis=1).tolist(), strict=True)))
    return sorted(sorted(+counts, key=lambda label: (-counts[label], label))[:_MOST_COLUMNS])


def _has_room(plan: Plan, features: int) -> bool:
    """Whether the selection would keep so many features. If not, the search must bring back none that it dropped."""
    chosen = selection.parse(plan.run.lplp_args, plan.conf.encoding)
    return isinstance(chosen, selection.Everything) or (isinstance(chosen, selection.Largest) and features <= chosen.k)


def _with_right_length(
    gatherer: Gatherer, weights: mixing.Weights, lists: list[Lists], scored: Scored
) -> mixing.Weights | None:
    """None unless the length ratio is far from 1, and one weight can set it."""
    plan, trainer, ratio = gatherer.driver.plan, gatherer.trainer, length_ratio(scored.figures.statistics)
    columns, labels = make_metric(plan.conf).length_columns, _columns(lists)
    if not (trainer.lists_follow_weights and columns and ratio and labels) or abs(ratio - 1) < FAR:
        return None
    scalable, pool = Scalable(weights, trainer.family_of), Pool.joined([piece.pool(labels) for piece in lists])
    settings = np.array([scalable.setting(label) for label in labels])
    lever = find_lever(pool, settings, columns[0])
    if lever is None or is_family(label := labels[lever.column]) or not scalable.setting(label):
        return None

    def after(step: float) -> mixing.Weights:
        return scalable.under({label: scalable.setting(label) + step})

    def ratio_after(step: float) -> float:
        return length_ratio(gatherer.gather(after(step), _FOR_LENGTH)[1].figures.statistics) or 0.0

    return after(step_to_length(lever, ratio, ratio_after))


def _line_search(
    driver: FolderDriver, trainer: RankingTrainer, epoch: int, weights: mixing.Weights, rounds: int
) -> _Searched:
    """A decoder makes lists up to `rounds` times, each under the weights found so far; the best of these weights win.

    Lists from a file stay as they are, so one search on them is enough.
    """
    plan, gatherer, is_fresh = driver.plan, Gatherer(driver, trainer, epoch), trainer.lists_follow_weights
    metric, tried = make_metric(plan.conf), list[tuple[mixing.Weights, Scored]]()

    def lists_under(trial: mixing.Weights) -> list[Lists]:
        lists, scored = gatherer.gather(trial)
        tried.append((trial, scored))
        if is_fresh:
            ratio = length_ratio(scored.figures.statistics)
            length = f", length {ratio:.3f}" if ratio else ""
            log.info("line search: %s %s %.2f%s", gatherer.part, metric.name, scored.score, length)
        return lists

    lists = lists_under(weights)
    if matched := _with_right_length(gatherer, weights, lists, tried[0][1]):
        weights, lists = matched, lists_under(matched)
    scalable = Scalable(weights, trainer.family_of)
    settings, labels = dict[str, float](), _columns(lists)
    pool: Pool | None = None
    if not _has_room(plan, len(weights) + len(labels)):
        labels = [label for label in labels if scalable.setting(label)]
    for round_ in range(rounds - 1 if labels else 0):
        start = np.array([settings.get(label, scalable.setting(label)) for label in labels])
        found = Pool.joined([piece.pool(labels) for piece in lists])
        families = np.array([is_family(label) for label in labels])
        for column in np.flatnonzero(families & (start != 0)):
            found.values[column] /= start[column]  # the lists have a family's part of the score at its present scale
        pool = pool.merged(found) if pool else found
        best = search(pool, metric, start, plan.conf.seed + round_, _REACH if is_fresh else math.inf, families)
        if not best.gain:
            break
        settings = dict(zip(labels, best.weights.tolist(), strict=True))
        weights = scalable.under(settings)
        if not is_fresh:
            return _Searched(weights, None)
        lists = lists_under(weights)
    sign = 1 if metric.higher_is_better else -1
    weights, scored = max(tried, key=lambda trial: sign * trial[1].score)
    if gatherer.sees_all_of_dev:
        return _Searched(weights, scored)
    if epoch == START:  # no step of an epoch will score these weights
        return _Searched(weights, gatherer.gather(weights, len(driver.corpora[gatherer.part]))[1])
    return _Searched(weights, None)


def search_start(driver: FolderDriver, trainer: RankingTrainer) -> Checkpoint:
    """The weights with which the first epoch begins. Sparse weights learn what well set dense ones leave to them."""
    work, start = driver.plan.work, trainer.checkpoint(START)
    if not work.holds(work.searched_weights):
        weights, dev = _line_search(driver, trainer, START, mixing.load(start.weights), _START_ROUNDS)
        if dev and any(weights.values()):
            driver.journal.record_search(dev.score)
        with work.adding() as staged:
            mixing.save(weights, staged(work.searched_weights))
    return start._replace(weights=work.searched_weights)


def search_mixed(
    driver: FolderDriver, trainer: RankingTrainer, epoch: int, mixed: Mixed
) -> tuple[Mixed, Scored | None]:
    """An epoch's weights after the line search. Their score on dev may come with them."""
    rounds = _CONTROL_ROUNDS if driver.plan.run.dense_only else _EPOCH_ROUNDS
    weights, dev = _line_search(driver, trainer, epoch, mixed.weights, rounds)
    return mixed._replace(weights=weights), dev
