"""From the options of `parallelize` or `tune` to one consistent pair of settings."""

import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pipeline.config import dialect
from pipeline.config.files import read_conf
from pipeline.config.options import declared
from pipeline.config.settings import Conf, Run
from pipeline.work.plan import Plan
from shards.errors import InputError, nearest

BATCH_EXECUTORS = ("sge", "slurm")


def read_run(options: Mapping[str, Any]) -> Run:
    known = declared(Run)
    run = Run(**{name: known[name].parse(value) for name, value in options.items() if name in known})
    if run.qsub and run.executor not in ("local", "sge"):
        raise InputError(f"-q means Grid Engine, which contradicts --executor {run.executor}")
    if run.qsub_args and "=" not in run.qsub_args and Path(run.qsub_args).exists():  # the older parallelize.rb's -r
        run = dataclasses.replace(run, references=run.qsub_args, qsub_args=None)
    if run.qsub_args and "=" not in run.qsub_args and not (run.qsub or run.executor in BATCH_EXECUTORS):
        raise InputError(f"-r {run.qsub_args}: is neither a file of references nor a list of resources")
    if run.sync == "elastic" and run.sync_every is None:
        run = dataclasses.replace(run, sync_every=10)
    return dataclasses.replace(run, executor="sge" if run.qsub else run.executor, qsub=False)


def read_plan(run: Run, options: Mapping[str, Any]) -> Plan:
    known = [*declared(Run), *declared(Conf), *dialect.KEYS]
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"unknown option '{unknown[0]}'; {nearest(unknown[0], known)}")
    flags = {name: value for name, value in options.items() if name not in declared(Run)}
    flags |= {"adadelta": True} if run.adadelta else {}
    inputs: dict[str, Any] = {"input_weights": run.weights} if run.weights else {}
    if run.input and (run.references or "reference" in flags):
        inputs |= {"source": run.input} | ({"reference": run.references} if run.references else {})
    elif run.input:
        inputs["bitext"] = run.input
    elif run.references:
        inputs["reference"] = run.references
    conf = read_conf(run.conf, flags | inputs, foreign=bool(run.dtrain_binary)).with_defaults(iterations=1)
    run = dataclasses.replace(run, adadelta=False)  # conf.optimizer says it
    for conflict in _conflicts(conf, run):
        raise InputError(conflict)
    flags = {name: declared(Conf)[name].parse(value) for name, value in flags.items() if name in declared(Conf)}
    return Plan(conf, run, flags=flags)


def _conflicts(conf: Conf, run: Run) -> Iterator[str]:
    if run.per_shard_decoder_configs and run.shards:
        yield "-o needs -s 0, so that it is clear which shard is which"
    if run.shards == 0 and (run.randomize or run.reshard or run.balance):
        yield "-s 0 takes the shards as they are, so -z, -y and --balance cannot apply"
    if run.shards == 0 and not conf.bitext:
        yield "-s 0 needs -i, a file that lists the shards"
    if run.trainer and run.dtrain_binary:
        yield "--trainer and -d each name the trainer; keep one of them"
    if run.trainer_settings and not run.trainer:
        yield "--trainer-settings needs --trainer"
    if (run.patience or run.schedule) and not (run.dev or run.dev_nbest):
        yield "--patience and --schedule need --dev"
    if (run.dev_nbest or run.test_nbest) and not conf.nbest:
        yield "--dev-nbest and --test-nbest need --nbest"
    if run.dtrain_binary and (run.in_rounds or run.schedule or run.max_updates):
        yield "-d trains a shard by itself, so --sync, --sync-every, --schedule and --max-updates cannot apply"
    if run.elasticity is not None and run.sync != "elastic":
        yield "--elasticity needs --sync elastic"
    if run.sync == "all-reduce" and (run.sync_every or conf.repeat > 1):
        yield "all-reduce takes one step per --batch-size sentences, so --sync-every and repeat cannot apply"
    if run.in_rounds:
        scheme = "--sync-every" if run.sync == "mix" else f"--sync {run.sync}"
        if run.executor in BATCH_EXECUTORS:
            cure = "run 'mpirun parallelize --executor mpi' inside one allocation"
            yield f"{scheme} needs workers that stay alive, which batch jobs do not; with MPI, {cure}"
        if conf.iterations > 1 or conf.batch or conf.keep or conf.average_steps:
            yield f"{scheme} makes one pass in rounds, so iterations, batch, keep and average_steps cannot apply"
