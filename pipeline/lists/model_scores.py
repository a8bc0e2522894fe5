"""The scores of a `--scoring-model`, which are kept once they are computed."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from mixing.weights import Vector
from pipeline.pytorch import require_torch
from pipeline.run import digests
from pipeline.run.ledger import refuse_link
from shards import access, checksums


def _line(content: bytes) -> bytes:
    return b"%s %s\n" % (content, checksums.of_bytes(content).encode())


class ModelScores:
    """A model, and a file in `folder` with a line for each list that it has scored.

    The file is named by the model's digest, and a line by its list's. So it serves any later run in the work folder,
    and a line that is cut or damaged is just computed again.
    """

    def __init__(self, name: str, device: str, folder: Path | None) -> None:
        require_torch("--scoring-model", device)
        from pipeline.pytorch.devices import device_for
        from pipeline.pytorch.pretrained import Pretrained

        self.name = name
        self.model = Pretrained(name, device_for(device))
        self._folder, self._kept = folder, cache(self._read)

    @property
    def _path(self) -> Path | None:
        return self._folder and self._folder / f"{self.model.digest[:32]}.txt"

    def _read(self) -> dict[str, list[float]]:
        lines = self._path.read_bytes().splitlines(keepends=True) if self._path and self._path.is_file() else []
        contents = (line.rpartition(b" ")[0] for line in lines)
        return dict(
            json.loads(content) for content, line in zip(contents, lines, strict=True) if line == _line(content)
        )

    def of(self, source: bytes, texts: Sequence[bytes]) -> Vector:
        key = digests.of_parts([source if self.model.needs_source else b"", *texts])[:32]
        if key in self._kept():
            return np.array(self._kept()[key])
        scores = self.model.log_probabilities(source.decode(), [text.decode() for text in texts])
        if self._path:
            self._kept()[key] = scores.tolist()
            access.make_folder(self._path.parent)
            with open(refuse_link(self._path), "ab", opener=access.opener) as file:
                file.write(_line(json.dumps([key, scores.tolist()]).encode()))
        return scores
