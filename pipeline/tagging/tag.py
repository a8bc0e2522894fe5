"""Tagging a file with a trained tagger."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pipeline.run.folder import WorkFolder
from pipeline.tagging.files import TaggedFile
from pipeline.tagging.model import DESCRIPTION, Model
from shards.errors import InputError


def open_model(folder: str, weights: str | None) -> Model:
    """That of a work folder, or of any folder with its description and final weights."""
    work = WorkFolder(Path(folder))
    if not work.file(DESCRIPTION).is_file():
        raise InputError(f"{folder}: holds no {DESCRIPTION}; name the work folder of 'parallelize --tagged'")
    if not weights and not work.final_weights.exists():
        cure = "run its command again to finish it, or name an epoch's weights with -w"
        raise InputError(f"{folder}: has no {work.final_weights.name}; {cure}")
    work.require_if_written(DESCRIPTION, *([] if weights else [work.final_weights.name]))
    return Model.load(work.root, Path(weights or work.final_weights))


def tagged(model: Model, path: str, encoding: str, with_probabilities: bool) -> Iterator[bytes]:
    """The file with the model's labels in place of its own, passage by passage. Columns may lack their labels."""
    trained = model.description.form
    file = TaggedFile(path, encoding, trained.format)
    lacks_labels = trained.format == "columns" and file.form.columns == trained.label
    file.form = trained._replace(columns=trained.columns - lacks_labels, has_tabs=file.form.has_tabs)
    for passage in file:
        labels, probabilities = model.tag(passage, with_probabilities)
        own = np.zeros(0) if probabilities is None else probabilities[np.arange(len(labels)), labels]
        yield passage.relabelled(model.labels, labels, own)
