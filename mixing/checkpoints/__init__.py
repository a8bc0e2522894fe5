"""Files of arrays, which are read and written a piece at a time. `FORMATS` is the table of their formats."""

from pathlib import Path

from mixing.checkpoints.base import ArrayFile
from mixing.checkpoints.indexed import Indexed
from mixing.checkpoints.npz import Npz
from mixing.checkpoints.pickled import Pickled
from mixing.checkpoints.safetensors import Safetensors
from shards.errors import InputError
from shards.streams import StrPath

# The first that recognises a file reads it.
FORMATS: tuple[type[ArrayFile], ...] = (Indexed, Pickled, Npz, Safetensors)

# The names that Hugging Face's libraries give to weights, by the one of the mean. The first that is there counts.
WEIGHT_FILES = {
    f"{stem}.safetensors": [
        f"{name}{index}" for name in (f"{stem}.safetensors", older) for index in ("", ".index.json")
    ]
    for stem, older in (
        ("model", "pytorch_model.bin"),
        ("adapter_model", "adapter_model.bin"),
        ("diffusion_pytorch_model", "diffusion_pytorch_model.bin"),
    )
}


def _file_of(path: Path) -> Path:
    """A Hugging Face model's folder stands for its weights."""
    if not path.is_dir():
        return path
    if found := [path / name for names in WEIGHT_FILES.values() for name in names if (path / name).is_file()]:
        return found[0]
    raise InputError(f"{path}: is a folder, but holds no weights such as model.safetensors or pytorch_model.bin")


def reading_format(path: StrPath) -> type[ArrayFile] | None:
    """By the file's content. None for text, and for a pipe."""
    file = _file_of(Path(path))
    if file.is_file() and not file.stat().st_size:
        return writing_format(file)  # which refuses it
    return next((form for form in FORMATS if form.recognises(file)), None)


def open_array_file(path: StrPath) -> ArrayFile | None:
    form = reading_format(path)
    return form(_file_of(Path(path))) if form else None


def writing_format(path: StrPath) -> type[ArrayFile] | None:
    """By the file's suffix. None for text."""
    return next((form for form in FORMATS if Path(path).suffix in form.suffixes), None)
