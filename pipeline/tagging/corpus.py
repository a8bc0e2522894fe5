"""The tagged text of a run: read and checked, turned into numbers once, and fetched by workers in batches."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from mixing._native import NameTable
from pipeline._native import FeatureCensus, Passage
from pipeline.tagging.files import Form, TaggedFile, numbered, strings
from pipeline.tagging.labels import MOST_LABELS, Numbers, Spans, States, label_of_state, neighbours
from pipeline.tagging.space import FeatureSpace, SplitWeights, new_attributes
from pipeline.tagging.templates import Templates
from shards import _native, flatfile, streams
from shards.corpus import Corpus, Positions
from shards.errors import InputError, bad_line
from shards.lines import Block

# An attribute has weights only for the states that it was seen with. But the most frequent ones get all, until that
# has added this share of weights, or this number.
_GROWTH, _LEAST_GROWTH = 0.5, 100_000
_LARGEST_VALUE = 3.0  # in units; more would not fit the whole numbers in which gradients are summed
_BATCH_BYTES = 1 << 20


class Sentences(Corpus):
    """What a corpus calls a line is a sentence here: its tokens' lines, with tabs, and a blank line after them."""

    form: Form
    templates: Sequence[str] = ()

    def read(self, file: TaggedFile) -> None:
        self.form, self._labels = file.form._replace(has_tabs=True), NameTable()
        self._pairs = np.zeros((MOST_LABELS + 1, MOST_LABELS + 1), np.int64)
        for passage in file:
            (text, sizes), starts = passage.normalized(), passage.starts
            names, labels = numbered(passage, self.form.label, self._labels)
            if len(names) > MOST_LABELS:
                cause = (
                    f"'{names[MOST_LABELS]:.60}' is past the limit of 1,000 labels; is that the column of the labels?"
                )
                raise bad_line(self.name, passage.lines[np.argmax(labels == MOST_LABELS)], cause)
            np.add.at(self._pairs, (neighbours(labels, starts)[0], labels), 1)
            np.add.at(self._pairs[:, -1], labels[starts[1:] - 1], 1)
            self.append(text, len(self) + np.arange(len(sizes)), sizes, np.diff(starts).astype(np.int32))
        self.end_part(len(self))
        if not len(self):
            raise InputError(f"{self.name}: holds no sentence")

    @property
    def labels(self) -> list[str]:
        return strings(self._labels.packed())

    def states(self, earlier: Sequence[str]) -> States:
        """Those of its labels, and the `earlier` ones."""
        labels = [*dict.fromkeys([*self.labels, *map(label_of_state, earlier)])]
        if len(labels) > MOST_LABELS:
            raise InputError(f"{self.name} and the starting weights have {len(labels)} labels; the limit is 1,000")
        used = [*range(len(labels)), -1]
        return States.of(labels, Spans(labels).scheme(self._pairs[np.ix_(used, used)]), earlier)

    def passages(self) -> Iterator[Passage]:
        step = max(1, len(self) * 20_000 // int(self.lengths.sum(dtype=np.int64)))
        for first in range(0, len(self), step):
            for text in self.text(np.arange(first, min(first + step, len(self)))):
                yield self.form.passage(Block(text, self.name, 1))


def _units(largest: Numbers) -> Numbers:
    """For each attribute, the least power of ten that brings its values within bounds."""
    powers = np.array([10**exponent for exponent in range(17)], np.float64)
    units = powers[np.searchsorted(_LARGEST_VALUE * powers, largest)]
    return units if (units > 1).any() else units[:0]


def write_prepared(corpus: Sentences, start: Mapping[str, float], records: Path, features: Path) -> None:
    """Write each sentence's record, and the features that these and the starting weights have."""
    templates, attributes = Templates(corpus.templates, corpus.form), new_attributes()
    earlier = SplitWeights(start, attributes)
    states, sizes = corpus.states(earlier.states), [np.zeros(1, np.int32)]
    census, allowed = FeatureCensus(len(states), templates.has_transitions), states.allowed.copy()
    census.add(earlier.attributes, earlier.targets(states))
    with streams.replacing(records) as file:
        for passage in corpus.passages():
            gold = states.gold(*numbered(passage, corpus.form.label), passage.starts)
            if allowed.size:  # where the text breaks its scheme, it must still be possible
                before, after = neighbours(gold, passage.starts)
                allowed[before, gold] = allowed[gold, after] = True
            encoded, own_sizes = templates.encode(passage, attributes, gold)
            census.count(encoded, len(attributes))
            file.write(encoded)
            sizes.append(own_sizes)
    starts, targets, largest = census.rows(_GROWTH, _LEAST_GROWTH)
    space = FeatureSpace.of(states, attributes.packed(), starts, targets, _units(largest))
    offsets = np.cumsum(np.concatenate(sizes), dtype=np.int64)
    tables = space.tables | {"offsets": offsets, "allowed": allowed}
    flatfile.save(features, {"states": states.names, "scheme": states.scheme}, tables)


class Prepared:
    """What `write_prepared` has written. The records stay on disk, so their number costs a worker no memory."""

    def __init__(self, records: Path, features: Path) -> None:
        about, tables = flatfile.load(features)
        self._records, self._offsets = records, tables.pop("offsets")
        self.space = FeatureSpace(States(tuple(about["states"]), about["scheme"]), tables)

    def _sizes(self, sentences: Positions) -> Numbers:
        return np.asarray(self._offsets[sentences + 1] - self._offsets[sentences])

    def size(self, sentences: Positions) -> int:
        """The bytes of their records."""
        return int(self._sizes(sentences).sum())

    def batches(self, sentences: Positions) -> Iterator[bytes]:
        """Their records, in this order."""
        sizes = self._sizes(sentences)
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _BATCH_BYTES)) + 1
        with self._records.open("rb") as file:
            for batch, own_sizes in zip(np.split(sentences, cuts), np.split(sizes, cuts), strict=True):
                yield _native.gather(file.fileno(), self._offsets[batch], own_sizes)
