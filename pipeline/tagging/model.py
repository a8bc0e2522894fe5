"""A trained tagger, and its files.

`tagger.json` says how text becomes attributes, and which states there are. With named weights, that is all it takes.
`tagger.bin` is the same tagger in a form that loads at once. It counts only while the other two are unchanged.
"""

import json
import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mixing.files import load_weights
from pipeline._native import Passage
from pipeline.tagging.files import Form
from pipeline.tagging.kind import FORMATS
from pipeline.tagging.labels import MOST_LABELS, Numbers, States
from pipeline.tagging.space import FeatureSpace, Floats
from pipeline.tagging.templates import Templates
from shards import checksums, flatfile, streams
from shards.errors import InputError, in_file

DESCRIPTION, COMPILED = "tagger.json", "tagger.bin"
_VERSION = 1


@dataclass(frozen=True)
class Description:
    """All of a tagger but its weights."""

    form: Form
    templates: tuple[str, ...]
    states: States

    def as_json(self) -> bytes:
        fields = {"version": _VERSION, **self.form._asdict(), "templates": self.templates, **asdict(self.states)}
        del fields["has_tabs"]
        return json.dumps(fields, ensure_ascii=False, indent=1).encode() + b"\n"

    @classmethod
    def load(cls, path: Path) -> Self:
        content = b"".join(streams.chunks(path))
        try:
            fields = json.loads(content)
            if fields["version"] > _VERSION:
                raise ValueError
            form = Form(FORMATS[FORMATS.index(fields["format"])], int(fields["columns"]), int(fields["label"]))
            found = cls(form, tuple(fields["templates"]), States(tuple(fields["names"]), fields["scheme"]))
            Templates(found.templates, form)
            if found.states.scheme not in (None, "IOB1", "IOB2", "BIOES") or not 0 <= form.label <= form.columns:
                raise ValueError
            if not 0 < len(found.states.labels) <= MOST_LABELS or found.states.allowed is None:
                raise ValueError
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{path}: is damaged, or needs a later shardtune; copy it again") from None
        return found


class Tags(NamedTuple):
    """What a model says of the tokens of a passage."""

    labels: Numbers  # of the best path, as numbers of `States.labels`
    probabilities: Numbers | None  # of each token and label


class Model:
    """Tags passages."""

    def __init__(self, description: Description, space: FeatureSpace, weights: Floats) -> None:
        self.description, self.labels = description, description.states.labels
        self._templates, self._attributes = Templates(description.templates, description.form), space.attribute_table()
        self._chain, self._in_use = space.learner(weights), threading.Lock()

    @classmethod
    def of_weights(cls, description: Description, weights: Mapping[str, float]) -> Self:
        return cls(description, *FeatureSpace.holding(description.states, weights))

    @classmethod
    def load(cls, folder: Path, weights: Path) -> Self:
        description = Description.load(folder / DESCRIPTION)
        try:
            about, tables = flatfile.load(folder / COMPILED)
            if weights.is_file() and about == _origin(description, weights) and flatfile.verify(folder / COMPILED):
                vector = tables.pop("weights").copy()
                return cls(description, FeatureSpace(description.states, tables), vector)
        except InputError:  # it is only a copy
            pass
        named = load_weights(weights)
        with in_file(weights):
            return cls.of_weights(description, named)

    def tag(self, passage: Passage, with_probabilities: bool = False) -> Tags:
        states, (records, _) = self.description.states, self._templates.encode(passage, self._attributes)
        with self._in_use:
            path, by_state = self._chain.tag(records, with_probabilities)
        if not with_probabilities:
            return Tags(states.label[path], None)
        by_state, order = by_state.reshape(len(path), len(states)), np.argsort(states.label, kind="stable")
        firsts = np.searchsorted(states.label[order], np.arange(len(self.labels)))
        return Tags(states.label[path], np.minimum(np.add.reduceat(by_state[:, order], firsts, axis=1), 1))


def _origin(description: Description, weights: Path) -> dict[str, str]:
    return {"description": checksums.of_bytes(description.as_json()), "weights": checksums.of_file(weights)}


def save_compiled(path: Path, description: Description, space: FeatureSpace, vector: Floats, weights: Path) -> None:
    """`weights` is the file that holds the same by name."""
    flatfile.save(path, _origin(description, weights), space.tables | {"weights": vector})
