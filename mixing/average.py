"""`shardtune average`: the mean of files, or of the folders of models."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from mixing import adapters, files, layout, trees
from mixing.checkpoints import WEIGHT_FILES, open_array_file, peft, reading_format, settings, writing_format
from mixing.checkpoints.base import ArrayFile
from mixing.checkpoints.folders import ModelFolder
from mixing.checkpoints.staging import staged
from mixing.checkpoints.streamed import StreamedMean
from mixing.mean import mix
from mixing.shares import scaled_shares
from shards import streams
from shards.errors import InputError

log = logging.getLogger("shardtune")


def _config_of(weights: Path) -> Path | None:
    """The configuration beside a file that has one of Hugging Face's names for weights."""
    config = weights.with_name(peft.CONFIG if weights.name.startswith("adapter_") else "config.json")
    return config if config.is_file() and any(weights.name in names for names in WEIGHT_FILES.values()) else None


def _note_ranks(first: ArrayFile, mean: StreamedMean) -> None:
    """The factors are exact, but a bare file has no place for the rank and the alpha with which to load them."""
    before, after = layout.slots_of(first.hollow), layout.slots_of(mean.hollow)
    without_alpha = (name for name in before if len(adapters.factors(name, before)) == 2)
    if any(before[name].shape != after[name].shape for name in without_alpha):
        log.warning("the mean of adapters has the sum of their ranks; load it with the first one's scale, alpha / r")


def _write_mean(paths: Sequence[Path], target: Path, output: Path, shares: list[float], *, in_folder: bool) -> None:
    """Write the mean of files of arrays to `target`, which will become `output` or a part of it."""
    form = files.format_for_arrays(target)
    with ExitStack() as stack:
        opened = [stack.enter_context(closing(each)) for each in map(open_array_file, paths) if each]
        if len(opened) < len(paths):
            text = next(path for path in paths if not reading_format(path))
            files.load(text)  # it says best why a file cannot be read
            raise InputError(f"{text}: holds sparse weights, which cannot be averaged with arrays")
        streams.check_not_input(output, [file for each in opened for file in each.files])
        first = opened[0]
        configs = [config for each in opened if (config := _config_of(each.path))]
        for config in configs[1:]:
            settings.check_fit(configs[0], config)
        if any(isinstance(leaf, layout.MatrixSlots) for leaf in trees.leaves(first.hollow).values()):
            form.save(target, mix((each.model() for each in opened), shard_weights=shares))
            return
        if not layout.slots_of(first.hollow):
            raise InputError(f"{first.path}: holds no arrays")
        tuned = []
        if any(config.name == peft.CONFIG for config in configs):
            if len(configs) < len(opened):
                raise InputError(f"{configs[0]}: only some of the adapters have this file, which gives their scale")
            tuned = list(map(peft.Adapter, opened, configs))
        mean = StreamedMean(opened, shares, [each.strengths(tuned[0]) for each in tuned] or [{}] * len(opened))
        form.write(target, mean.hollow, mean.pieces, first.metadata)
        if in_folder and tuned and tuned[0].scales:
            streams.write(
                target.with_name(peft.CONFIG), json.dumps(tuned[0].config_for(mean.hollow), indent=2).encode()
            )
        else:
            _note_ranks(first, mean)


def _weights_of(paths: Sequence[Path], folders: dict[Path, ModelFolder]) -> dict[Path, list[Path]]:
    """For each file of weights in the mean, the files that it is the mean of."""
    names = sorted({name for folder in folders.values() for name in folder.weights})
    for path in paths:
        has = folders[path].weights if path in folders else names[:1]
        if lacking := [name for name in names if name not in has]:
            raise InputError(f"{path}: has no weights for {lacking[0]}, which another of the models has")
    return {name: [folders[path].weights[name] if path in folders else path for path in paths] for name in names}


def _described(folders: Sequence[ModelFolder]) -> dict[Path, Path]:
    """The other files of the mean, which are the first model's, once they are known to fit those of all others."""
    found = dict[Path, Path]()
    for folder in folders:
        for name, path in folder.described.items():
            settings.check_fit(found.setdefault(name, path), path)
    return folders[0].described


def _check_replaceable(output: Path, written: set[Path]) -> None:
    """A folder is replaced as a whole, so it may hold only files that the mean has too."""
    if output.exists() and not output.is_dir():
        raise InputError(f"{output}: is a file, but the mean of folders is a folder")
    if os.path.ismount(output) or output.resolve() == Path.cwd():
        raise InputError(
            f"{output}: is the current folder or a mount point, and cannot be replaced; name one inside it"
        )
    if not os.access(output.resolve().parent, os.W_OK):
        raise InputError(f"{output}: cannot be written: its folder is missing or read-only")
    for path in sorted(output.rglob("*")):
        if not path.is_dir() and path.relative_to(output) not in written:
            raise InputError(f"{path}: is no part of the mean, and would be lost; remove it, or name another output")


def _average_folders(paths: Sequence[Path], output: Path, shares: list[float]) -> None:
    folders = {path: ModelFolder(path) for path in paths if path.is_dir()}
    models = list(folders.values())
    inputs = [*paths, *(file for each in models for file in (*each.weights.values(), *each.described.values()))]
    for path in inputs:
        if path.resolve().is_relative_to(output.resolve()) or output.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{output}: is also an input, or lies within one or around it; name another output")
    weights, described = _weights_of(paths, folders), _described(models)
    if paths[0].is_dir() and not writing_format(output):
        _check_replaceable(output, {*weights, *described})
        with staged(output) as folder:
            for name in [*described, *weights]:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            for name, path in described.items():
                streams.copy(path, folder / name)
            for name, sources in weights.items():
                _write_mean(sources, folder / name, output, shares, in_folder=True)
        if left_out := dict.fromkeys(str(path.relative_to(each.root)) for each in models for path in each.left_out):
            log.warning(
                "left out, as the state of one training or another form of its weights: %s", ", ".join(left_out)
            )
    elif len(weights) > 1:
        raise InputError(f"{output}: one file cannot hold {' and '.join(map(str, weights))}; name a folder")
    else:
        _average_arrays(weights.popitem()[1], output, shares)


def _average_arrays(paths: Sequence[Path], output: Path, shares: list[float]) -> None:
    streams.check_writable(output)
    files.check_suffix(output, arrays=True)
    with staged(output) as target:
        _write_mean(paths, target, output, shares, in_folder=False)


def average_files(paths: Sequence[str], output: str, weights: Sequence[float] | None) -> None:
    """Where the first path is a model's folder, `output` may be one too."""
    if weights is not None and len(weights) != len(paths):
        raise InputError(f"--weights has {len(weights)} number(s) for {len(paths)} file(s)")
    shares = [1.0] * len(paths) if weights is None else scaled_shares(weights)
    streams.check_not_input(output, paths)
    if any(Path(path).is_dir() for path in paths):
        _average_folders(list(map(Path, paths)), Path(output), shares)
    elif any(map(reading_format, paths)):
        _average_arrays(list(map(Path, paths)), Path(output), shares)
    else:
        streams.check_writable(output)
        files.save(mix(map(files.load, paths), shard_weights=weights), output)
