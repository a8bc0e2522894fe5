"""`shardtune average`: the mean of files, of which only a small piece is in memory at a time."""

import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from mixing import files, layout, trees
from mixing.arrays import Array
from mixing.checkpoints import open_checkpoint, reading_format, writing_format
from mixing.checkpoints.base import Checkpoint
from mixing.layout import MatrixSlots, Slot
from mixing.mean import mix, scaled_shares
from mixing.parts import ArrayMean, ValueMean
from shards import streams
from shards.errors import InputError, in_file

_PIECE = 1 << 16  # elements, whose sums stay in the processor's cache
_DESCRIBING = (".json", ".txt", ".model", ".jinja")  # the files of a Hugging Face model beside its weights


class _Average:
    """The mean of open checkpoints, in the form of the first."""

    def __init__(self, checkpoints: Sequence[Checkpoint], shares: Sequence[float]) -> None:
        self._total = math.fsum(shares)
        self._sources = [
            (each, trees.leaves(each.hollow), share) for each, share in zip(checkpoints, shares, strict=True)
        ]
        self.hollow = trees.mapped(checkpoints[0].hollow, self._checked)

    def _checked(self, name: str, first: Any) -> Any:
        """The slot, once it is known to fit all checkpoints, or else the mean of a plain value."""
        mean = ValueMean(name, first)
        for checkpoint, named, share in self._sources:
            with in_file(checkpoint.path):
                if name == next(iter(self._sources[0][1])):
                    trees.check_same_names(named, self._sources[0][1])
                leaf = named[name]
                if isinstance(first, Slot) != isinstance(leaf, Slot):
                    raise InputError(f"'{name}' is an array in only some of the models")
                if isinstance(leaf, Slot) and leaf.shape != first.shape:
                    raise InputError(f"the array '{name}' has shape {leaf.shape}, but {first.shape} in the first model")
                mean.add(leaf, share)
        return mean.result(self._total)

    def pieces(self, slot: Slot) -> Iterator[Array]:
        name = next(name for name in (slot.name, slot.name.removeprefix("arr_")) if name in self._sources[0][1])
        for start in range(0, slot.size, _PIECE):
            mean = None
            for checkpoint, named, share in self._sources:
                piece = checkpoint.read(named[name], start, min(start + _PIECE, slot.size))
                mean = mean or ArrayMean(name, piece)
                with in_file(checkpoint.path):
                    mean.add(piece, share)
            assert mean
            if (result := mean.result(self._total)).dtype != slot.dtype:
                raise InputError(f"the mean of '{name}' does not fit the first model's type, {slot.dtype}")
            yield result


def _describe_like(folder: Path, model: Path) -> None:
    """Copy the configuration and the tokeniser, so that `transformers` can open the folder."""
    for path in model.iterdir():
        if path.suffix in _DESCRIBING and not path.name.endswith(".index.json") and not (folder / path.name).exists():
            shutil.copyfile(path, folder / path.name)


def _write_average(checkpoints: Sequence[Checkpoint], target: Path, weights: Sequence[float] | None) -> None:
    form, first = files.format_for_arrays(target), checkpoints[0]
    if any(isinstance(leaf, MatrixSlots) for leaf in trees.leaves(first.hollow).values()):
        form.save(target, mix((each.model() for each in checkpoints), shard_weights=weights))
        return
    if not layout.slots_of(first.hollow):
        raise InputError(f"{first.path}: holds no arrays")
    average = _Average(checkpoints, [1.0] * len(checkpoints) if weights is None else scaled_shares(weights))
    target.parent.mkdir(exist_ok=True)
    form.write(target, average.hollow, average.pieces, first.metadata)


def average_files(paths: Sequence[str], output: str, weights: Sequence[float] | None) -> None:
    """Where the first path is a model's folder, `output` may be one too."""
    if weights is not None and len(weights) != len(paths):
        raise InputError(f"--weights has {len(weights)} number(s) for {len(paths)} file(s)")
    as_folder = Path(paths[0]).is_dir() and not writing_format(output)
    target = Path(output, "model.safetensors") if as_folder else Path(output)
    streams.check_writable(target if Path(output).exists() else output)
    with ExitStack() as stack:
        opened = [stack.enter_context(closing(each)) for each in map(open_checkpoint, paths) if each]
        streams.check_not_input(target, [*paths, *(checkpoint.path for checkpoint in opened)])
        if len(opened) == len(paths):
            _write_average(opened, target, weights)
        elif opened:
            text = next(path for path in paths if not reading_format(path))
            files.load(text)  # it says best why a file cannot be read
            raise InputError(f"{text}: holds sparse weights, which cannot be averaged with arrays")
        else:
            files.save(mix(map(files.load, paths), shard_weights=weights), output)
    if as_folder:
        _describe_like(target.parent, Path(paths[0]))
