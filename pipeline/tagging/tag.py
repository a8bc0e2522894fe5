"""The tagger in a folder: opening it, exporting it, and tagging a file with it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mixing.files import as_text, load_weights
from pipeline.config.kind import Exported
from pipeline.run.folder import WorkFolder
from pipeline.tagging.files import TaggedFile
from pipeline.tagging.model import COMPILED, DESCRIPTION, Model
from shards.errors import InputError


def _weights_file(work: WorkFolder, given: str | None) -> Path:
    """An exported folder has the same names as a work folder, but no ledger."""
    if not work.file(DESCRIPTION).is_file():
        cure = "name the work folder of 'parallelize --tagged', or its export"
        raise InputError(f"{work.root}: holds no {DESCRIPTION}; {cure}")
    if not given and not work.final_weights.exists():
        cure = "run its command again to finish it, or name an epoch's weights with -w"
        raise InputError(f"{work.root}: has no {work.final_weights.name}; {cure}")
    work.require_if_written(DESCRIPTION, *([] if given else [work.final_weights.name]))
    return Path(given or work.final_weights)


def open_model(folder: str, weights: str | None) -> Model:
    return Model.load(Path(folder), _weights_file(WorkFolder(Path(folder)), weights))


def exported(folder: str, weights: str | None) -> Exported:
    work = WorkFolder(Path(folder))
    path = _weights_file(work, weights)
    Model.load(work.root, path)  # it refuses weights of another tagger
    files: Exported = {DESCRIPTION: work.file(DESCRIPTION)}
    if weights:
        return {**files, work.final_weights.name: as_text(load_weights(path), " ")}
    return {**files, path.name: path, **({COMPILED: work.file(COMPILED)} if work.holds(work.file(COMPILED)) else {})}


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
