"""A tuned ranker in a folder: that of its run, or an exported one."""

import json
import logging
from pathlib import Path
from typing import Any

from mixing.files import as_text, load_weights
from pipeline.config.catalogue import Catalogue
from pipeline.config.kind import Exported
from pipeline.lists.features import models_of_weights
from pipeline.lists.kind import LISTS
from pipeline.run.finished import final_weights, input_file, require_own
from pipeline.run.folder import WorkFolder
from pipeline.run.plan import Plan
from shards.errors import InputError

log = logging.getLogger("shardtune")

_DESCRIPTION, _WEIGHTS, _LM = "ranker.json", "weights.gz", "lm"
_VERSION = 1
_KEYS = ("subwords", "encoding")  # the options of tuning that reranking needs too, besides the language model


def _of_export(folder: Path) -> dict[str, Any]:
    try:
        stored = json.loads((folder / _DESCRIPTION).read_bytes())
        if stored["version"] <= _VERSION:
            return {key: stored[key] for key in _KEYS} | ({"lm": str(folder / _LM)} if stored["has_lm"] else {})
    except (ValueError, LookupError, TypeError):
        pass
    raise InputError(f"{folder / _DESCRIPTION}: is damaged, or needs a later shardtune; copy it again")


def open_ranker(source: str, weights: str | None, has_lm: bool = False) -> tuple[str, dict[str, Any]]:
    """The weights, unless others are given, and the options to rerank with."""
    work = WorkFolder(Path(source))
    if work.file(_DESCRIPTION).is_file():
        return weights or str(work.file(_WEIGHTS)), _of_export(work.root)
    if (plan := Plan.load(work, Catalogue(LISTS))) is None or plan.kind is not LISTS:
        raise InputError(f"{source}: holds no ranker; name the work folder of a run on lists, or its export")
    options = {key: getattr(plan.conf, key) for key in _KEYS}
    if plan.conf.lm and not has_lm:
        require_own(plan, lm := input_file(plan, plan.conf.lm), "put it back, or give rerank its path with --lm")
        options["lm"] = str(lm)
    return weights or str(final_weights(work)), options


def exported(source: str, weights: str | None) -> Exported:
    path, options = open_ranker(source, weights)
    loaded, lm = load_weights(path), options.pop("lm", None)
    for model in models_of_weights(loaded, ()).values():
        log.info("note: the scoring model %s is not copied; rerank finds it by that name, or by --scoring-model", model)
    description = json.dumps({"version": _VERSION, "has_lm": bool(lm), **options}, indent=1).encode() + b"\n"
    return {_DESCRIPTION: description, _WEIGHTS: as_text(loaded, " "), **({_LM: Path(lm)} if lm else {})}
