"""The decoder's lists of one shard, stored once so that every epoch can train on them."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mixing._native import NameTable
from pipeline.learning.figures import SAMPLES, Place
from pipeline.learning.protocol import line_seed
from pipeline.learning.replica import Replica
from pipeline.lists.store import StoreWriter, files_of_store
from pipeline.rows import CandidateSource, Matrix, Texts, side_by_side
from pipeline.rows.kinds import FeatureKinds
from pipeline.run.attempt import Attempt
from pipeline.run.folder import START, WorkFolder
from shards.bitext import Sentence
from shards.corpus import Line

if TYPE_CHECKING:
    from pipeline.run.folder_driver import FolderDriver


def stem_of(work: WorkFolder, shard: int) -> Path:
    """Of the store of a shard's lists."""
    return work.prepared / f"decoded.{shard}"


def relative_to_first(features: Matrix) -> Matrix:
    """Each row minus the first. No loss sees a difference, and candidates share most of their features."""
    ids, values = features.row(0)
    if not len(ids):
        return features
    rows = np.repeat(np.arange(features.rows), np.diff(features.starts))
    order = np.argsort(ids)
    places = order[np.minimum(np.searchsorted(ids[order], features.ids), len(ids) - 1)]
    shared = ids[places] == features.ids
    table = np.zeros((features.rows, len(ids)))
    table[rows[shared], places[shared]] = features.values[shared]
    table -= values
    changed_rows, columns = np.nonzero(table)

    def starts(of_entries: np.ndarray) -> np.ndarray:
        return np.searchsorted(of_entries, np.arange(features.rows + 1))

    changed = Matrix(ids[columns].astype(np.int32), table[changed_rows, columns], starts(changed_rows))
    return side_by_side([changed, Matrix(features.ids[~shared], features.values[~shared], starts(rows[~shared]))])


def store_lists(stem: Path, source: CandidateSource, replica: Replica, lines: Iterable[Line], seed: int) -> None:
    """Decode each line under the replica's weights. Words are kept only for the lines that the report shows."""
    words = NameTable()
    with StoreWriter(stem, replica.names, words, FeatureKinds()) as store:
        for sentence in map(Sentence.of, lines):
            if found := source.candidates(sentence, replica.weights, line_seed(seed, 0, sentence.id)):
                rows = range(found.features.rows)
                texts = Texts.of((found.text(row) if sentence.id < SAMPLES else b"" for row in rows), words)
                store.add(sentence.id, texts, relative_to_first(found.features), found.statistics)


def decode_missing(driver: "FolderDriver", method: Callable[[Attempt], None]) -> None:
    """Decode the shards whose lists are not stored yet, under the weights with which the first epoch began."""
    plan, work = driver.plan, driver.plan.work
    if missing := [shard for shard in range(plan.shards) if not work.holds(*files_of_store(stem_of(work, shard)))]:
        start = driver.trainer.first_checkpoint(driver)._replace(state=None)
        places = [Place("train", START, shard) for shard in missing]
        tasks = [
            driver.dispatcher.task(method, place, start, title="decoding {place}", log="decode") for place in places
        ]
        driver.dispatcher.run("decoding", tasks, [plan.conf.used(len(work.shard(0, shard))) for shard in missing])
