"""A tuned translator as a model's folder: a cdec.ini that names the tuned weights, and what decoding reads."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from mixing.files import as_text
from pipeline.config import keyfile
from pipeline.config.kind import Exported
from pipeline.run import digests
from pipeline.translation.decoder.functions import renamed
from pipeline.translation.decoder.ini import Ini, read_ini
from pipeline.translation.model import texts
from pipeline.translation.model.verification import verified_digest
from pipeline.translation.neural import MODEL_FILE
from pipeline.translation.translate import Tuned
from shards import checksums, flatfile, streams
from shards.options import declared

log = logging.getLogger("shardtune")


def _lines(tuned: Tuned, names: Mapping[str, str]) -> Iterator[str]:
    """Those of the cdec.ini, but for its weights, with the new names of its files."""
    ini_path = tuned.ini_path
    for_features = {  # their classes may be those of the weights' own model
        named.path: names[used.path]
        for templates in zip(read_ini(ini_path).templates, tuned.ini.templates, strict=True)
        for named, used in zip(*(template.class_files for template in templates), strict=True)
        if named and used
    }
    for entry in keyfile.read(ini_path):
        option = declared(Ini).get(entry.key)
        if entry.key == "feature_function":
            yield f"{entry.key}={renamed(entry, names, for_features)}\n"
        elif option and entry.key != "weights":
            path = keyfile.locate(entry.value, ini_path)
            yield f"{entry.key}={names.get(path, '') if option.file else entry.value}\n"


def exported(source: str, weights: str | None) -> Exported:
    tuned, names = Tuned.open(source, weights), dict[str, str]()
    files, sums = dict[str, Path | bytes](), dict[str, dict[str, str]]()
    for kind, path in tuned.ini.files_by_kind():
        if Path(source).is_dir() and not Path(path).resolve().is_relative_to(Path(source).resolve()):
            log.info("note: %s lies outside %s, and is copied too", path, source)
        # A cdec.ini's paths hold from the current folder first, so a name must not fit any other content.
        stem, suffix = re.sub(r"\W", "_", Path(path).name.partition(".")[0]), re.sub(r"[^\w.]", "", Path(path).suffix)
        name = names[path] = f"{stem or kind.split()[0]}.{verified_digest(path)[:12]}{suffix}"
        files[name] = Path(path)
        if not streams.starts_with(path, flatfile.MAGIC):
            sums[name] = {"checksum": checksums.of_file(path)}
    text = as_text(tuned.weights, " ")
    weights_name = f"weights.{digests.of_bytes(text)[:12]}.gz"
    lines = ["# A translator by 'shardtune export'. Paths are relative to this file.\n", f"weights={weights_name}\n"]
    ini = "".join([*lines, *_lines(tuned, names), texts.END])
    sums["cdec.ini"] = {"text": ini}
    if tuned.sequence_model:
        flatfile.verify(tuned.sequence_model)
        files[MODEL_FILE] = tuned.sequence_model
    return files | {weights_name: text, "cdec.ini": ini.encode(), texts.NAME: texts.listing(sums)}
