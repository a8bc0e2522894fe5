"""Reading a call's options into a request, for a given set of kinds of work."""

import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pipeline.config.kind import Kind
from pipeline.config.request import Request
from pipeline.config.settings import Conf, Run
from shards.errors import InputError, nearest
from shards.executors import EXECUTORS
from shards.options import as_flag, declared, option

T = TypeVar("T")


def _joined(core: type[T], groups: Iterable[type | None], **options: Any) -> type[T]:
    """A subclass of `core` with the options of `groups`. The text `options` are declared anew."""
    body = {"__doc__": core.__doc__, "__annotations__": dict.fromkeys(options, str), **options}
    return type(core.__name__, (*reversed(dict.fromkeys(filter(None, groups))), core), body)


def _names(kind: Kind[Any]) -> list[str]:
    return [name for group in (kind.keys, kind.flags) if group for name in declared(group)]


class Catalogue:
    """Kinds of work, of which the first that takes a call gets it. `conf` and `run` have the options of them all."""

    def __init__(self, *kinds: Kind[Any]) -> None:
        self.kinds = {kind.name: kind for kind in kinds}
        choices = [*dict.fromkeys(name for kind in kinds for name in kind.recipes)]
        recipe = option(None, declared(Conf)["recipe"].help, choices=choices, varies=True, topic="Method")
        loss, losses = declared(Conf)["loss"], [name for kind in kinds for name in kind.losses]
        loss_option = option(loss.default, loss.help, table=loss.table, choices=losses, varies=True)
        self.conf = _joined(Conf, (kind.keys for kind in kinds), recipe=recipe, loss=loss_option)
        self.run = _joined(Run, (kind.flags for kind in kinds))

    def read_conf(self, path: str | None, flags: Mapping[str, Any], *, foreign: bool = False) -> Conf:
        from pipeline.config.files import read_conf  # a worker reads no configuration

        return read_conf(self.conf, path, flags, foreign=foreign)

    def read_run(self, options: Mapping[str, Any]) -> Run:
        """The options that only `parallelize` has."""
        known = declared(self.run)
        values = {name: known[name].parse(value) for name, value in options.items() if name in known}
        if values.get("lplp_args") == "":
            del values["lplp_args"]
        run = self.run(**values, given=tuple(values))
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

    def read_request(self, run: Run, options: Mapping[str, Any]) -> Request:
        """Add the configuration to `run`, which `read_run` has taken from the same options."""
        from pipeline.config import dialect

        keys = declared(self.conf)
        known = [*run.options, *keys, *dialect.KEYS]
        if unknown := [name for name in options if name not in known]:
            raise InputError(f"unknown option '{unknown[0]}'; {nearest(unknown[0], known)}")
        flags = {name: value for name, value in options.items() if name not in run.options}
        if run.adadelta:
            flags["adadelta"] = True
        files = {"input_weights": run.weights, "reference": run.references}
        files["source" if run.references or "reference" in flags else "bitext"] = run.input
        named = flags | {key: path for key, path in files.items() if path}
        conf = self.read_conf(run.conf, named, foreign=run.shares_conf)
        request = self.request(conf, dataclasses.replace(run, adadelta=False))  # `conf.optimizer` stands for -D
        parsed = {name: keys[name].parse(value) for name, value in flags.items() if name in keys}
        return dataclasses.replace(request, flags=parsed)

    def request(self, conf: Conf, run: Run | None = None) -> Request:
        """Find the kind of work. Without `run`, one process is to do it alone."""
        alone, run = run is None, run or self.run()
        kind = next(kind for kind in self.kinds.values() if kind.takes(conf, run))
        values, allowed = vars(conf) | vars(run), {*_names(kind), *kind.ignores.split()}
        for other in self.kinds.values():
            if other is not kind and conf.loss in other.losses:
                raise InputError(f"loss={conf.loss} is for {other.about}, not for {kind.about}")
            for name in _names(other):
                if name not in allowed and name not in declared(Conf) and values[name]:
                    raise InputError(f"{as_flag(name)} is for {other.about}, not for {kind.about}")
        conf = conf.with_defaults(**kind.defaults, **{} if alone else {"iterations": 1})
        return Request(conf, run, kind, alone=alone)
