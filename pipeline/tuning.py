"""`tune`, the library's form of `parallelize`."""

import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

from pipeline.run.results import Epoch, Result
from shards.errors import InputError
from shards.streams import StrPath


def tune(conf: StrPath | None = None, *, callback: Callable[[Epoch], object] | None = None, **options: Any) -> Result:
    """Train in shards and mix, as `parallelize -c CONF` does; the same call resumes an interrupted run.

    `options` are the long flags of `parallelize` and the keys of a configuration, such as `shards=8`, `epochs=10`,
    `adadelta=True`, `dev="dev.gz"` or `trainer="net.py:Trainer"`. `trainer` may also be a class, and `input`, `dev`
    and `test` sequences of lines. `callback` gets each `Epoch` once it is on disk.
    Raises `InputError`, a ValueError, for a wrong call or bad input, and `RunError` for a run that failed.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     lists, references = pathlib.Path(folder, "lists"), pathlib.Path(folder, "references")
    ...     _ = lists.write_text("0 ||| a cat ||| good=0 lm=1 ||| 0\\n0 ||| a dog ||| good=1 lm=1 ||| 0\\n")
    ...     _ = references.write_text("a dog\\n")
    ...     result = tune(nbest=lists, reference=references, epochs=2, work_dir=f"{folder}/work")
    >>> len(result.history), result.weights["good"] > 0
    (2, True)
    """
    from pipeline.own.handed_over import as_files

    if callback is not None and not callable(callback):
        raise InputError("callback must be a function that takes an Epoch")
    with as_files({name: value for name, value in {"conf": conf, **options}.items() if value is not None}) as given:
        return _tune(given, callback)


def _tune(given: Mapping[str, Any], callback: Callable[[Epoch], object] | None) -> Result:
    from pipeline.kinds import read_request, read_run
    from pipeline.launch import launch
    from shards.executors import EXECUTORS, ExecutorSettings

    run = read_run(given)
    if run.dry_run:
        raise InputError("dry_run has no result to return; use 'parallelize --dry-run'")
    if not EXECUTORS[run.executor].runs_in_every_process:
        return launch(read_request(run, given), callback)

    from shards.executors.mpi import MpiExecutor

    ranks = MpiExecutor(ExecutorSettings(timeout=run.shard_timeout))
    ranks.start()
    with closing(ranks):
        ranks.outcome = launch(read_request(run, given), callback, ranks) if ranks.rank == 0 else ranks.serve()
    if not isinstance(ranks.outcome, Result):
        sys.exit(0)  # rank 0 has failed: it says why, and its status is that of mpirun
    return ranks.outcome
