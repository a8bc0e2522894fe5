"""What the user asked for: the options of a command or of `tune`, read and freed of their synonyms."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.config import dialect
from pipeline.config.files import read_conf
from pipeline.config.options import declared
from pipeline.config.parts import Part, parts_of
from pipeline.config.settings import Conf, Run
from shards.errors import InputError, nearest
from shards.executors import EXECUTORS


@dataclass(frozen=True)
class Request:
    """The settings of a run. Until `resolve` has seen them, options that the user left out have declared defaults."""

    conf: Conf
    run: Run
    flags: dict[str, Any] = field(default_factory=dict)  # the keys of `conf` that were given as flags
    alone: bool = False  # one process makes all passes, as in `dtrain`, and there are no epochs
    module: bool = False  # the trainer is a `TorchTrainer`; known once it is loaded

    @property
    def parts(self) -> dict[str, Part]:
        return parts_of(self.conf, self.run)

    @property
    def trainer(self) -> str:
        """A key of `pipeline.kinds.TRAINERS`."""
        if self.run.trainer:
            return "own"
        return "outside" if self.run.dtrain_binary else "ranking"

    @property
    def provider(self) -> str | None:
        """A key of `pipeline.candidates.PROVIDERS`, or None for a user's trainer, which needs no candidates."""
        if self.run.trainer:
            return None
        if self.run.dtrain_binary or self.conf.decoder_conf:
            return "decoder"
        if self.conf.nbest:
            return "lists"
        if self.conf.decoder_command:
            return "command"
        return "decoder" if self.run.per_shard_decoder_configs else "built"

    @property
    def uses_lists(self) -> bool:
        """Whether the candidates are another program's, from a file or from a command."""
        return self.provider in ("lists", "command")


def read_run(options: Mapping[str, Any]) -> Run:
    """The options that only `parallelize` has."""
    known = declared(Run)
    values = {name: known[name].parse(value) for name, value in options.items() if name in known}
    run = Run(**values, given=tuple(values))
    if run.qsub:
        if run.executor not in ("local", "sge"):
            raise InputError(f"-q means Grid Engine, which contradicts --executor {run.executor}")
        run = dataclasses.replace(run, executor="sge", qsub=False)
    if run.qsub_args and "=" not in run.qsub_args:
        if Path(run.qsub_args).exists():  # the older parallelize.rb takes its references with -r
            return dataclasses.replace(run, references=run.qsub_args, qsub_args=None)
        if not EXECUTORS[run.executor].takes_scheduler_args:
            raise InputError(f"-r {run.qsub_args}: is neither a file of references nor a list of resources")
    return run


def _keys_for_files(run: Run, has_reference_flag: bool) -> dict[str, str]:
    """The keys of a configuration for which `-w`, `-i` and `--references` stand."""
    keys = {"input_weights": run.weights, "reference": run.references}
    keys["source" if run.references or has_reference_flag else "bitext"] = run.input
    return {key: path for key, path in keys.items() if path}


def read_request(run: Run, options: Mapping[str, Any]) -> Request:
    """Add the configuration to `run`, which `read_run` has taken from the same options."""
    known = [*declared(Run), *declared(Conf), *dialect.KEYS]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"unknown option '{unknown[0]}'; {nearest(unknown[0], known)}")
    flags = {name: value for name, value in options.items() if name not in declared(Run)}
    if run.adadelta:
        flags["adadelta"] = True
    conf = read_conf(run.conf, flags | _keys_for_files(run, "reference" in flags), foreign=bool(run.dtrain_binary))
    keys = declared(Conf)
    parsed = {name: keys[name].parse(value) for name, value in flags.items() if name in keys}
    return Request(conf, dataclasses.replace(run, adadelta=False), parsed)  # `conf.optimizer` stands for -D
