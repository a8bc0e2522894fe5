"""Translating from Python."""

import os
import re
import threading
from collections.abc import Iterable, Mapping, Sequence

from shards.errors import InputError

_LINE_END = re.compile(r"\r?\n")


class Translator:
    """`shardtune translate`, from Python. It opens its model once, and several threads may share it.

    `path` is an exported folder, a work folder, a model's folder or a cdec.ini. The options are the command's, and
    `glossary` may also be a mapping from terms to their translations. Bad input raises `InputError`.

        translator = Translator("shipped", glossary={"tablespace": "Tablespace"})
        translator.translate(["File %s not found"])  # ["Datei %s nicht gefunden"]
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        weights: str | os.PathLike[str] | None = None,
        glossary: str | os.PathLike[str] | Mapping[str, str] | None = None,
        protect: str | Sequence[str] = (),
        processes: int = 1,
        max_length: int | None = None,
        encoding: str | None = None,
        device: str = "auto",
    ) -> None:
        from mixing.files import check_path
        from pipeline.config.catalogue import Catalogue
        from pipeline.translation.kind import TRANSLATION
        from pipeline.translation.translate import Engine

        for file in (path, weights or "", "" if isinstance(glossary, Mapping) else glossary or ""):
            check_path(file)
        if not isinstance(processes, int) or processes < 1:
            raise InputError(f"processes is {processes!r}, but must be a whole number of at least 1")
        kinds, options = Catalogue(TRANSLATION), {"protect": protect, "max_length": max_length, "encoding": encoding}
        conf = kinds.read_conf(None, {name: value for name, value in options.items() if value is not None})
        self._engine = Engine(
            os.fspath(path),
            os.fspath(weights) if weights else None,
            conf,
            glossary=os.fspath(glossary) if isinstance(glossary, os.PathLike) else glossary,
            device=kinds.read_run({"device": device}).device,
        )
        self._processes, self._turn = processes, threading.Lock()

    def translate(self, lines: Iterable[str]) -> list[str]:
        """A translation for each string, without a final line end. Line ends within a string stay."""
        if isinstance(lines, str | bytes):
            raise InputError("translate takes a list of lines; put a single one in brackets")
        texts = []
        for number, line in enumerate(lines, 1):
            if not isinstance(line, str) or re.search("[\0\ud800-\udfff]", line):
                raise InputError(f"lines, line {number}: expected a string of text, found {line!r:.60}")
            texts.append(_LINE_END.split(line.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")))
        with self._turn:
            sources = (part.encode() for parts in texts for part in parts)
            done = iter([text[:-1].decode() for text in self._engine.translate(sources, "lines", self._processes)])
        return ["\n".join(next(done) for _ in parts) for parts in texts]
