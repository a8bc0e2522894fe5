"""PyTorch models: the cost of a step and of an average, the schemes on an LSTM, and the cost of reranking."""

import os
import sys
import time
from pathlib import Path
from shlex import quote
from typing import Any

import click
import torch
from lstm import Characters
from measure import EXISTING, benchmarks, history, measure, multi30k, per_sentence, spread
from torch import distributed, multiprocessing

main = benchmarks(__doc__)

_HERE = quote(str(Path(__file__).resolve().parent))
_TUNE = f"parallelize --trainer {_HERE}/lstm.py:Characters -i train --overwrite"
_BATCH = 64


def _english(part: str, lines: int | None = None) -> list[str]:
    return [line.split(" ||| ")[1] for line in multi30k(part)[:lines]]


class Timed(Characters):
    """Notes the moment at which each step begins, in a file for each process."""

    def loss(self, module: Any, batch: list[str]) -> torch.Tensor:
        with Path(f"steps.{os.getpid()}").open("a") as file:
            print(time.monotonic(), file=file)
        return super().loss(module, batch)


def _step_seconds() -> float:
    """The mean of the last run, without its first ten steps."""
    files = list(Path().glob("steps.*"))
    moments = [float(line) for line in files[0].read_text().split()[10:]]
    for file in files:
        file.unlink()
    return (moments[-1] - moments[0]) / (len(moments) - 1)


def _loop(rank: int, workers: int) -> None:
    """A plain loop over the file `train`, or one worker of DistributedDataParallel."""
    torch.set_num_threads(1)
    trainer, lines = Timed(), Path("train").read_text().splitlines()
    module: torch.nn.Module = trainer.module()
    if workers > 1:
        distributed.init_process_group("gloo", Path("group").absolute().as_uri(), rank=rank, world_size=workers)
        module = torch.nn.parallel.DistributedDataParallel(module)
    optimizer = torch.optim.Adam(module.parameters())
    for start in range(0, len(lines), _BATCH):
        optimizer.zero_grad()
        trainer.loss(module, lines[start + rank : start + _BATCH : workers]).backward()  # type: ignore
        optimizer.step()


@main.command()
@click.option("--steps", default=60)
@click.option("--repeats", default=3)
def steps(steps: int, repeats: int) -> None:
    """Wall time of a step of the LSTM, on 64 lines."""
    Path("train").write_text("".join(_english("train", steps * _BATCH)))
    command = f"PYTHONPATH={_HERE} parallelize --trainer bench_torch:Timed -i train -e 1 --batch-size {_BATCH}"
    for workers, name in ((1, "a plain loop"), (2, "DistributedDataParallel")):
        ratios, flags = [], "-p 1" if workers == 1 else "-s 2 -p 2 --sync all-reduce"
        for _ in range(repeats):
            Path("group").unlink(missing_ok=True)
            multiprocessing.spawn(_loop, (workers,), workers)  # type: ignore
            theirs = _step_seconds()
            measure(f"{command} {flags} --overwrite")
            ratios.append(_step_seconds() / theirs)
        print(f"{workers} worker(s): {spread(ratios, 2)} times the {1000 * theirs:.0f} ms of {name}", flush=True)


@main.command()
@click.option("--epochs", default=4)
@click.option("--lines", default=3000)
def schemes(epochs: int, lines: int) -> None:
    """The LSTM on Multi30k's English side. A worker has one core, and takes 32 lines at a time.

    The goal is the held-out loss that one worker has after half of the epochs.
    """
    Path("train").write_text("".join(_english("train", lines)))
    Path("dev").write_text("".join(_english("val")))
    ways = {
        "one worker": "-p 1",
        "`mix`, each epoch": "-s 2",
        "`mix`, every 256 lines": "-s 2 --sync-every 256",
        "`all-reduce`": "-s 2 --sync all-reduce --batch-size 64",
        "`elastic`": "-s 2 --sync elastic",
    }
    goal = None
    for name, flags in ways.items():
        measure(f"{_TUNE} --dev dev -e {epochs} --learning-rate 0.01 {flags}")
        rows, seconds, reached = history("work"), 0.0, "not reached"
        if goal is None:
            print(f"the goal is {(goal := rows[epochs // 2 - 1]['dev']):.3f}")
        for row in rows:
            seconds += sum(row["seconds"].values())
            if row["dev"] <= goal and reached == "not reached":
                reached = f"{seconds:.1f} s, {row['epoch'] + 1} epochs"
        print(f"| {name} | {reached} | {min(row['dev'] for row in rows):.3f} | {seconds:.1f} s |", flush=True)


_PLAIN_AVERAGE = """
from safetensors.numpy import load_file, save_file
total = load_file('0.safetensors')
for other in ('1.safetensors', '2.safetensors'):
    for name, array in load_file(other).items():
        total[name] += array
for array in total.values():
    array /= 3
save_file(total, 'theirs.safetensors')
"""


@main.command()
@click.option("--repeats", default=3)
def average(repeats: int) -> None:
    """Three checkpoints of 1 GB, beside a plain loop on numpy arrays."""
    from safetensors.torch import save_file

    for number in range(3):
        save_file({f"layer.{n}": torch.rand(4096, 4096) for n in range(16)}, f"{number}.safetensors")
    commands = (f'{sys.executable} -c "{_PLAIN_AVERAGE}"', "shardtune average [012].safetensors -o ours.safetensors")
    runs = []
    for _ in range(repeats):
        measure("rm -f ours.* theirs.* && sync")
        runs.append([measure(command) for command in commands])
    for name, costs in zip(("a plain loop", "ours"), zip(*runs, strict=True), strict=True):
        cpu, wall, memory = zip(*costs, strict=True)
        print(f"{name}: {spread(cpu)} s of CPU, {spread(wall)} s in all, {max(memory):.0f} MB")
    print(f"{spread([ours.wall / theirs.wall for theirs, ours in runs], 2)} times the time")


@main.command()
@click.argument("work", type=EXISTING)
@click.argument("source", type=EXISTING)
@click.option("--sentences", default=300)
def reranking(work: str, source: str, sentences: int) -> None:
    """A sentence with the work folder of a run with --neural, and with its weights for the decoder alone."""
    measure(f"gzip -dc {quote(work)}/weights.final.gz | grep -v ^Neural >plain")
    translate = f"head -n {{}} {quote(source)} | shardtune translate -c {quote(work)} >output"
    plain, neural = (per_sentence(translate + flags, sentences).milliseconds for flags in (" -w plain", ""))
    print(f"{plain:.1f} ms without and {neural:.1f} ms with the sequence model: {neural - plain:.1f} ms for reranking")


if __name__ == "__main__":
    main()
