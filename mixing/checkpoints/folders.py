"""A model as a folder: its files of weights, the files that describe it, and those that a mean must leave out."""

import os
import re
from pathlib import Path

from mixing.checkpoints import WEIGHT_FILES, reading_format, writing_format
from mixing.checkpoints.indexed import Indexed, parts_of
from shards.errors import InputError

_OF_TRAINING = re.compile(
    r"(optimizer|scheduler|scaler|rng_state|random_states|training_args).*\.(pt|pth|bin|pkl)|.*_results\.json"
    r"|trainer_state\.json|events\.out\..*|checkpoint-.*|global_step\d+|runs|logs|wandb|eval"
)
_EXPORTED = re.compile(r".*\.(onnx(.data)?|h5|keras|msgpack|ot|gguf|tflite|mlmodel|mlpackage)|onnx|coreml|openvino.*")


class ModelFolder:
    """Files go by their path within the mean's folder. Hidden ones, such as git's, are no part of a model."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.weights, self.described = dict[Path, Path](), dict[Path, Path]()
        self.left_out = list[Path]()  # the state of training, and the same weights in other formats
        for folder, subfolders, names in os.walk(root, onerror=_refuse, followlinks=True):
            subfolders[:] = self._kept(Path(folder), subfolders)
            self._take(Path(folder), self._kept(Path(folder), names))
        if not self.weights:
            raise InputError(f"{root}: is a folder, but holds no weights such as model.safetensors")

    def _kept(self, folder: Path, names: list[str]) -> list[str]:
        names = sorted(name for name in names if not name.startswith(".") and name != "__pycache__")
        unfit = [name for name in names if _OF_TRAINING.fullmatch(name) or _EXPORTED.fullmatch(name)]
        self.left_out += [folder / name for name in unfit]
        return [name for name in names if name not in unfit]

    def _take(self, folder: Path, names: list[str]) -> None:
        within = folder.relative_to(self.root)
        indexes = [folder / name for name in names if Indexed.recognises(folder / name)]
        taken = {part.name for index in indexes for part in parts_of(index).values()}
        for written, known in WEIGHT_FILES.items():
            if present := [name for name in known if name in names]:
                self.weights[within / written] = folder / present[0]
                self.left_out += [folder / name for name in present[1:]]
                taken.update(present)
        for path in (folder / name for name in names if name not in taken):
            if path in indexes:  # a variant, such as model.safetensors.index.fp16.json
                self.left_out.append(path)
            elif writing_format(path) and (path.suffix != ".bin" or reading_format(path)):
                self.weights[within / path.name] = path
            else:
                self.described[within / path.name] = path


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename}: cannot be read: {error.strerror}")
