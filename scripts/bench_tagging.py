"""The tagger beside python-crfsuite, on CoNLL-2000 and the English Web Treebank."""

import gzip
import io
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import click
import crfsuite_chunker
from measure import MULTI30K, Cost, benchmarks, measure, spread

from pipeline.tagging.tag import open_model, tagged

main = benchmarks(__doc__)

_DATA = MULTI30K.with_name("tagging")
_PEER = f"{sys.executable} {crfsuite_chunker.__file__}"
_TRAIN = "parallelize --tagged train --templates templates --overwrite"

TEMPLATES = "B\n" + "".join(
    f"U{number:02}:{'/'.join(f'%x[{offset},{column}]' for offset in range(first, first + length))}\n"
    for number, (column, first, length) in enumerate(crfsuite_chunker.RUNS)
)


def _lay_out(copies: int = 1) -> None:
    for part, times in (("train", copies), ("test", 1)):
        Path(part).write_bytes(gzip.decompress((_DATA / f"chunking.{part}.gz").read_bytes()) * times)
    Path("templates").write_text(TEMPLATES)


def _score(command: str, reference: str | Path = "test", flags: str = "-m f1") -> str:
    measure(f"{command} < {reference} > out && shardtune score out -r {reference} {flags} > score")
    return Path("score").read_text().partition(" (")[0]


def _in_words(cost: Cost) -> str:
    return f"{cost.cpu:.1f} s of CPU, {cost.memory:.0f} MB"


def _cpu(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def _peer_tags() -> None:
    with Path("test").open() as sys.stdin, redirect_stdout(io.StringIO()):
        crfsuite_chunker.tag("theirs")


def _compare(what: str, ours: Callable[[], float], theirs: Callable[[], float], repeats: int) -> None:
    own, other = zip(*((ours(), theirs()) for _ in range(repeats)), strict=True)
    ratio = statistics.median(other) / statistics.median(own)
    print(f"{what}: {spread(own, 2)} s against {spread(other, 2)} s, {ratio:.2f} times as fast", flush=True)


@main.command()
@click.option("--repeats", default=5, help="Of tagging.")
def chunking(repeats: int) -> None:
    """Test F1, the CPU from file to model, the model's size, and the CPU for tagging the test set."""
    _lay_out()
    peer = measure(f"{_PEER} train theirs < train")
    size = Path("theirs").stat().st_size / 1e6
    print(f"CRFsuite: {_score(f'{_PEER} tag theirs')}, {_in_words(peer)}, a model of {size:.1f} MB", flush=True)
    for number, flags in enumerate(["-s 1", "-s 8", "-s 64", "-l 'l2 select_k 100000'", "--loss perceptron"]):
        cost = measure(f"{_TRAIN} -p 1 {flags}")
        measure(f"shardtune export work -o {number}")
        size = sum(path.stat().st_size for path in Path(str(number)).iterdir()) / 1e6
        figures = f"{_in_words(cost)}, 1/{peer.cpu / cost.cpu:.1f} of CRFsuite's CPU, an export of {size:.1f} MB"
        print(f"{flags}: {_score(f'shardtune tag -c {number}')}, {figures}", flush=True)
    _compare(
        "loading the model and tagging the file",
        lambda: _cpu(lambda: list(tagged(open_model("0", None), "test", "utf-8", with_probabilities=False))),
        lambda: _cpu(_peer_tags),
        repeats,
    )
    _compare(
        "the whole command",
        lambda: measure("shardtune tag -c 0 < test > out").cpu,
        lambda: measure(f"{_PEER} tag theirs < test > out").cpu,
        repeats,
    )


@main.command()
@click.option("--repeats", default=3)
def cores(repeats: int) -> None:
    """The wall time of two shards on two cores against one. The machine must be idle."""
    _lay_out()
    _compare(
        "two cores", lambda: measure(f"{_TRAIN} -s 2 -p 2").wall, lambda: measure(f"{_TRAIN} -s 2 -p 1").wall, repeats
    )


@main.command()
@click.argument("columns", nargs=-1)
def treebank(columns: tuple[str, ...]) -> None:
    """Test accuracy with the built-in templates, for these columns of CoNLL-U; by default UPOS."""
    for column in columns or ["UPOS"]:
        cost = measure(f"parallelize --tagged {_DATA}/ewt.train.conllu.gz --label {column} --overwrite 2>log")
        score = _score("shardtune tag -c work", _DATA / "ewt.test.conllu.gz", f"-m accuracy --label {column}")
        print(f"{column}: {score}, {_in_words(cost)};{Path('log').read_text().splitlines()[0].partition(',')[2]}")


@main.command()
@click.option("--copies", default=48, help="Of CoNLL-2000's 211,727 tokens.")
@click.argument("flags", nargs=-1)
def scale(copies: int, flags: tuple[str, ...]) -> None:
    """The CPU for each copy of the data, and the memory of the largest process. FLAGS go to parallelize."""
    for times in (1, copies):
        _lay_out(times)
        cost = measure(f"{_TRAIN} -p 1 {' '.join(flags)} 2>log")
        rounds = next((line for line in Path("log").read_text().splitlines() if "refined" in line), "not refined")
        print(f"{times} copies: {_in_words(cost)}, {cost.cpu / times:.2f} s a copy; {rounds}", flush=True)


if __name__ == "__main__":
    main()
