"""`shardtune export`: what a run has tuned, in a folder of its own."""

import logging
from pathlib import Path

from mixing.checkpoints.staging import staged
from pipeline.config.catalogue import Catalogue
from pipeline.run.folder import WorkFolder
from pipeline.run.plan import Plan
from shards import access, streams
from shards.errors import InputError

log = logging.getLogger("shardtune")


def export(source: str, weights: str | None, output: Path, kinds: Catalogue) -> None:
    """The folder appears whole or not at all, and is no more readable than what it is made of."""
    if not Path(source).exists():
        raise InputError(f"{source}: no such folder")
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output}: is there already, and would be lost; name a new folder")
    plan = Plan.load(WorkFolder(Path(source)), kinds) if Path(source).is_dir() else None
    files = (plan or kinds.request(kinds.conf())).kind.exported(source, weights)
    originals = [file for file in files.values() if isinstance(file, Path)]
    with access.like([source, weights, *originals], output):
        access.make_folder(output.absolute().parent)
        with staged(output) as folder:
            access.make_folder(folder)
            for name, file in files.items():
                if isinstance(file, Path):
                    streams.copy(file, folder / name)
                else:
                    streams.write(folder / name, file)
    size = sum(path.stat().st_size for path in output.iterdir())
    log.info("exported to %s: %d files, %.1f MB", output, len(files), size / 1e6)
