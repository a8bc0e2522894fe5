"""From the lines of a shard to what the trainer's methods get."""

import copy
import dataclasses
from collections.abc import MutableMapping, Sequence
from typing import Any

import numpy as np
import torch

from pipeline.pytorch.api import TorchTrainer, overrides
from pipeline.pytorch.datasets import takes_many_indices
from shards.corpus import Line
from shards.errors import InputError


def moved(batch: Any, device: torch.device) -> Any:
    """The batch with its tensors on the device, however they are nested."""
    if callable(getattr(batch, "to", None)):
        return batch.to(device)
    if isinstance(batch, list | tuple):
        items = [moved(item, device) for item in batch]
        return getattr(batch, "_make", type(batch))(items)
    if isinstance(batch, MutableMapping):
        (batch := copy.copy(batch)).update({key: moved(value, device) for key, value in batch.items()})
    elif dataclasses.is_dataclass(batch):
        batch = copy.copy(batch)
        for field in dataclasses.fields(batch):
            object.__setattr__(batch, field.name, moved(getattr(batch, field.name), device))
    return batch


def _collated(indices: list[int], trainer: TorchTrainer, dataset: Any) -> Any:
    if (is_default := not overrides(trainer, "collate")) and takes_many_indices(dataset):
        rows = dataset[np.array(indices)]  # what the default collation gives, only sooner
        return list(rows) if isinstance(rows, tuple) else torch.as_tensor(rows)
    fetch = getattr(dataset, "__getitems__", None)
    examples = fetch(indices) if fetch else [dataset[index] for index in indices]
    try:
        return trainer.collate(examples)
    except (RuntimeError, TypeError) as error:
        if not is_default:
            raise
        raise InputError(f"the examples cannot be stacked, so the trainer needs collate(): {error}") from None


def batch_of(lines: Sequence[Line], trainer: TorchTrainer, dataset: Any) -> Any:
    """Without a dataset, the lines are the examples. The batch is made on the processor, and then moved."""
    if dataset is None:
        texts = [line.text.decode() for line in lines]
        batch = trainer.collate(texts) if overrides(trainer, "collate") else texts
    else:
        batch = _collated([line.id for line in lines], trainer, dataset)
    return batch if trainer.device.type == "cpu" else moved(batch, trainer.device)
