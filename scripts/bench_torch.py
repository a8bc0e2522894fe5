"""PyTorch models: the cost of a step, of a dataset and of an average, the schemes on an LSTM, and reranking."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any

import click
import numpy as np
import torch
from measure import EXISTING, benchmarks, history, measure, multi30k, per_sentence, spread
from torch import Tensor, distributed, multiprocessing, nn
from torch.utils.data import TensorDataset

import pipeline

main = benchmarks(__doc__)

_HERE = Path(__file__).resolve().parent
_TUNE = f"parallelize --trainer {quote(str(_HERE))}/bench_torch.py:Characters -i train --overwrite"
_BATCH, _FEATURES, _CLASSES = 64, 440, 50
_LINE_BREAK, _PADDING = 10, -100


class _Lstm(nn.Module):
    """Predicts each byte from those before it."""

    def __init__(self) -> None:
        super().__init__()
        self.bytes, self.lstm, self.next = nn.Embedding(256, 32), nn.LSTM(32, 64, batch_first=True), nn.Linear(64, 256)

    def forward(self, rows: Tensor) -> Any:
        return self.next(self.lstm(self.bytes(rows))[0])


class _Timed(pipeline.TorchTrainer):
    """Notes the clocks at the start of each step, in a file for each process."""

    def note(self) -> None:
        with Path(f"steps.{os.getpid()}").open("a") as file:
            print(time.process_time(), time.monotonic(), file=file)


class Characters(_Timed):
    """A language model on lines. The loss is in nats for each byte."""

    def module(self) -> nn.Module:
        return _Lstm()

    def loss(self, module: nn.Module, batch: list[str]) -> Tensor:
        self.note()
        lines = [torch.tensor([_LINE_BREAK, *line.encode(), _LINE_BREAK]) for line in batch]
        rows = nn.utils.rnn.pad_sequence(lines, batch_first=True, padding_value=_PADDING)
        return nn.functional.cross_entropy(module(rows[:, :-1].clamp(min=0)).flatten(0, 1), rows[:, 1:].flatten())


class Frames(_Timed):
    """A classifier whose step is so short that all else shows."""

    def module(self) -> nn.Module:
        return nn.Sequential(nn.Linear(_FEATURES, 64), nn.ReLU(), nn.Linear(64, _CLASSES))

    def loss(self, module: nn.Module, batch: list[Tensor]) -> Tensor:
        self.note()
        return nn.functional.cross_entropy(module(batch[0]), batch[1])


def _english(part: str, lines: int | None = None) -> list[str]:
    return [line.split(" ||| ")[1] for line in multi30k(part)[:lines]]


def _frames(count: int) -> TensorDataset:
    return TensorDataset(torch.rand(count, _FEATURES), torch.arange(count) % _CLASSES)


def _step_milliseconds(folder: str = ".") -> Any:
    """The mean CPU time and wall time of a worker's step in the last run, without the first ten."""
    means = []
    for file in Path(folder).glob("steps.*"):
        means.append(np.diff(np.loadtxt(file)[10:], axis=0).mean(0))
        file.unlink()
    return 1000 * np.mean(means, 0)


def _loop(rank: int, workers: int, trainer: _Timed, data: Any) -> None:
    """An epoch of a plain loop, or of one worker of DistributedDataParallel. It takes a batch by one index."""
    torch.set_num_threads(1)
    module, order = trainer.module(), np.random.default_rng(0).permutation(len(data))
    if workers > 1:
        distributed.init_process_group("gloo", Path("group").absolute().as_uri(), rank=rank, world_size=workers)
        module = nn.parallel.DistributedDataParallel(module)
    optimizer = torch.optim.Adam(module.parameters())
    for start in range(0, len(data), _BATCH):
        indices = order[start + rank : start + _BATCH : workers]
        optimizer.zero_grad()
        batch = [data[index] for index in indices] if isinstance(data, list) else data[indices]
        trainer.loss(module, batch).backward()  # type: ignore[no-untyped-call]
        optimizer.step()


def _compare(what: str, runs: list[tuple[Any, Any]]) -> None:
    """Each run is their times and then ours."""
    cpu, wall = (spread([ours[clock] / theirs[clock] for theirs, ours in runs], 2) for clock in (0, 1))
    print(f"{what}, at {runs[-1][0][0]:.2f} ms of CPU: {cpu} times the CPU, {wall} times the wall time", flush=True)


@main.command()
@click.option("--workers", default=1, help="With more than one, beside DistributedDataParallel.")
@click.option("--repeats", default=3)
def steps(workers: int, repeats: int) -> None:
    """A step on 64 examples, beside a plain loop."""
    sync = "all-reduce" if workers > 1 else "mix"
    options: dict[str, Any] = {"shards": workers, "processes_at_once": workers, "sync": sync, "batch_size": _BATCH}
    lines = [line.rstrip() for line in _english("train", 60 * _BATCH)]
    for trainer, data in ((Characters(), lines), (Frames(), _frames(1000 * _BATCH))):
        runs = []
        for _ in range(repeats):
            Path("group").unlink(missing_ok=True)
            multiprocessing.spawn(_loop, (workers, trainer, data), workers)  # type: ignore
            theirs = _step_milliseconds()
            pipeline.tune(trainer=trainer, input=data, epochs=1, overwrite=True, **options)
            runs.append((theirs, _step_milliseconds()))
        _compare(type(trainer).__name__, runs)


@main.command()
@click.argument("other")
@click.option("--repeats", default=3)
def versions(other: str, repeats: int) -> None:
    """A step of the LSTM on 4 lines, beside the command OTHER, which is `parallelize` of another release.

    The two run at the same time, so that changes in the machine's speed hit both alike.
    """
    flags, runs = f"{_TUNE.partition(' ')[2]} -e 1 -p 1 --batch-size 4 --reshard", []
    for folder in map(Path, ("theirs", "ours")):
        folder.mkdir()
        (folder / "train").write_text("".join(_english("train", 2000)))
    for _ in range(repeats):
        measure(f"(cd theirs && {other} {flags}) & cd ours && parallelize {flags} && wait $!")
        runs.append((_step_milliseconds("theirs"), _step_milliseconds("ours")))
    _compare("theirs", runs)


def epoch_on_a_gigabyte(shards: int) -> None:
    """With no shards, that of a plain loop."""
    data = _frames(10**9 // (4 * _FEATURES))
    if shards:
        pipeline.tune(trainer=Frames, input=data, shards=shards, epochs=1, batch_size=_BATCH)
    else:
        _loop(0, 1, Frames(), data)


def _memory_of(process: int) -> float:
    """In MB, with its descendants, and without the files that they have mapped."""
    with suppress(OSError, IndexError):  # it has ended
        own = int(Path(f"/proc/{process}/status").read_text().split("RssAnon:")[1].split()[0]) * 1024 / 1e6
        children = " ".join(file.read_text() for file in Path(f"/proc/{process}/task").glob("*/children"))
        return own + sum(_memory_of(int(child)) for child in children.split())
    return 0


@main.command()
def memory() -> None:
    """The most memory of all processes together, for an epoch on a TensorDataset of 1 GB.

    The file that the workers map counts once and in full, although the system may drop its pages.
    """
    for name, shards in (("a plain loop", 0), ("8 shards", 8)):
        code = f"import bench_torch; bench_torch.epoch_on_a_gigabyte({shards})"
        path = os.pathsep.join([str(_HERE), *sys.path])
        most, process = 0.0, subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": path})
        while process.poll() is None:
            with suppress(FileNotFoundError):
                mapped = sum(file.stat().st_size for file in Path().glob("work/prepared/*.dataset")) / 1e6
                most = max(most, _memory_of(process.pid) + mapped)
            time.sleep(0.2)
        if process.returncode:
            raise SystemExit(f"{name} failed")
        print(f"{name}: {most:.0f} MB", flush=True)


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
