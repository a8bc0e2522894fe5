"""A model's folder. Each part is named after what it was made from, and cdec.ini, written last, names the parts.

So a part that is there can be reused, a half-made model is never opened, and the folder can be moved.
"""

import logging
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from mixing.files import as_text
from pipeline.run import digests
from pipeline.run.ledger import refuse_link
from pipeline.translation.model.template import (
    INI,
    INVERTING_INI,
    INVERTING_WEIGHTS,
    LEAST_CROSSING_TO_INVERT,
    START_WEIGHTS,
)
from pipeline.translation.model.texts import END, note_written, verify_text
from pipeline.translation.model.word_order import crossing_share
from shards import access, flatfile, streams
from shards.errors import InputError

log = logging.getLogger("shardtune")

_MARK = "# A model by 'shardtune prepare'"
_DIGEST = r"\.[0-9a-f]{12}\."
# Files of starting weights are left out: they are small, and a user may have edited them.
_PART = re.compile(rf"(index|lm|classlm|classes|sourceclasses|alignment|text){_DIGEST}(bin|gz|txt)")
_WRITTEN = re.compile(rf"{_PART.pattern}|cdec\.(ini|sums)|weights{_DIGEST}txt|cdec{_DIGEST}old")


def refuse_unusable(root: Path) -> None:
    """Refuse a folder that cannot take a model, or in which one would replace somebody's file."""
    ini = root / "cdec.ini"
    nearest = next(path for path in (root.absolute(), *root.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{root if root.exists() else nearest}: is no folder")
    if ini.exists() and not streams.starts_with(ini, _MARK.encode()):
        raise InputError(f"{ini}: is not ours, and would be lost; prepare the model in another folder")
    for path in root.glob("*"):
        if _WRITTEN.fullmatch(path.name):
            refuse_link(path)
    if not ini.exists() and not os.access(nearest, os.W_OK):
        raise InputError(f"{root}: cannot be written; prepare the model in another folder")


def belongs_to_model(path: Path, root: Path) -> bool:
    """Whether a model in `root` may write or remove a file at `path`."""
    path = path.resolve()
    return path == root.resolve() or (path.parent == root.resolve() and bool(_WRITTEN.fullmatch(path.name)))


def conventions_file(root: Path, digest: str) -> Path:
    return root / f"text.{digest[:12]}.gz"


class ModelFolder:
    """The paths of one model's parts. `prepare_model` builds those that are missing, and then publishes them."""

    def __init__(self, root: Path, index_digest: str, lm_digest: str, text_digest: str | None) -> None:
        self.root, self.ini = root, root / "cdec.ini"
        self.lm = root / f"lm.{lm_digest[:12]}.bin"
        self.index = root / f"index.{index_digest[:12]}.bin"
        self.alignment = root / f"alignment.{index_digest[:12]}.gz"
        self.classes = root / f"classes.{index_digest[:12]}.txt"
        self.source_classes = root / f"sourceclasses.{index_digest[:12]}.txt"
        self.class_lm = root / f"classlm.{index_digest[:12]}.bin"
        self.raw_text = conventions_file(root, text_digest) if text_digest else None
        self._found_ini = self.ini.read_text(errors="replace") if self.ini.exists() else ""

    @property
    def is_published(self) -> bool:
        """Whether cdec.ini names this model's main parts already. It then stays, with the user's changes."""
        found = self._found_ini
        treats_text_alike = self.raw_text.name in found if self.raw_text else not re.search(rf"\btext{_DIGEST}", found)
        return self.index.name in found and self.lm.name in found and treats_text_alike

    @cached_property
    def _inverts(self) -> bool:
        """Whether the model has glue that may invert. For a new one, this is known once it is aligned."""
        if self.is_published:
            return INVERTING_INI.strip() in self._found_ini
        return self.alignment.exists() and crossing_share(self.alignment) >= LEAST_CROSSING_TO_INVERT

    @property
    def _start_weights(self) -> dict[str, float]:
        return START_WEIGHTS | (INVERTING_WEIGHTS if self._inverts else {})

    @property
    def weights(self) -> Path:
        return self.root / f"weights.{digests.of_model(self._start_weights)[:12]}.txt"

    def uses(self, part: Path) -> bool:
        """A new model has all parts, and a published one those that its cdec.ini names."""
        return not self.is_published or part.name in self._found_ini

    def _parts(self) -> dict[str, str]:
        fields = ("lm", "index", "alignment", "classes", "source_classes", "class_lm", "raw_text", "weights")
        return {field: path.name for field in fields if (path := getattr(self, field))}

    def _write_ini(self) -> str:
        text = f"{_MARK}, format {flatfile.VERSION}. Paths are relative to this file.\n" + INI.format(**self._parts())
        if self._inverts:
            text += INVERTING_INI
        if self.raw_text:
            text += f"raw_text={self.raw_text.name}\n"
        text += END
        if self._found_ini and re.sub(_DIGEST, "", self._found_ini) != re.sub(_DIGEST, "", text):
            copy = self.root / f"cdec.{digests.of_file(self.ini)[:12]}.old"
            streams.copy(self.ini, copy)
            log.info("note: the cdec.ini of the earlier model had other settings; it is kept as %s", copy)
        streams.write(self.ini, text.encode())
        note_written(self.ini, editable=True)
        return text

    def publish(self, inputs: Iterable[str]) -> None:
        """Make cdec.ini name the parts, and remove those of earlier models unless they are among the `inputs`."""
        if self.uses(self.weights) and not self.weights.exists():
            streams.write(self.weights, as_text(self._start_weights, " ") + END.encode())
            note_written(self.weights, editable=True)
        text = self._found_ini if self.is_published else self._write_ini()
        verify_text(self.ini)
        verify_text(self.weights)
        inputs, parts = [file for file in inputs if Path(file).exists()], self._parts().values()
        for path in self.root.iterdir():
            is_stale = _PART.fullmatch(path.name) and path.name not in parts and path.name not in text
            if is_stale and not any(map(path.samefile, inputs)):
                path.unlink()
            elif _WRITTEN.fullmatch(path.name):  # it may stem from a call with the same text in a public file
                access.restrict(path)
