"""This checkout beside another one, such as an earlier release. Each command takes the other checkout's folder.

Both must have been set up by scripts/setup. Their commands run by turns, and a ratio is our cost over theirs.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from shlex import quote

import click
from measure import EXISTING, MULTI30K, benchmarks, measure, megabytes_in, per_sentence, spread, write_sample

import mixing

main = benchmarks(__doc__)

OURS = Path(__file__).resolve().parents[1]


def _in_checkout(checkout: str | Path, command: str) -> str:
    """The command, with this checkout's programs first on the path."""
    return f"export PATH={quote(str(Path(checkout, '.venv/bin')))}{os.pathsep}$PATH; {command}"


def _compare(what: str, unit: str, runs: Sequence[Sequence[float]], digits: int = 1) -> None:
    """Each run is their figure and then ours."""
    theirs, ours = (spread(figures, digits) for figures in zip(*runs, strict=True))
    ratios = spread([our / their for their, our in runs], 2)
    print(f"{what}: theirs {theirs} {unit}, ours {ours} {unit}, ratio {ratios}", flush=True)


def _compare_training(other: str, flags: str, sentences: int, repeats: int) -> None:
    commands = [
        _in_checkout(checkout, f"dtrain {flags} --stop-after {{}} -o {output}")
        for checkout, output in ((other, "theirs"), (OURS, "ours"))
    ]
    runs = [[per_sentence(command, sentences) for command in commands] for _ in range(repeats)]
    _compare("a sentence", "ms", [[cost.milliseconds for cost in run] for run in runs])
    _compare("a whole run on one sentence", "s", [[cost.start_up for cost in run] for run in runs], 2)
    _compare("memory", "MB", [[cost.memory for cost in runs[0]]], 0)
    print("the weights are", "the same" if mixing.load("theirs") == mixing.load("ours") else "NOT the same")


@main.command()
@click.argument("other", type=EXISTING)
@click.argument("model", type=EXISTING)
@click.argument("bitext", type=EXISTING)
@click.option("--sentences", default=100)
@click.option("--repeats", default=3)
def model(other: str, model: str, bitext: str, sentences: int, repeats: int) -> None:
    """Training with a prepared model that both can open, on sentences from all over its tokenised bitext."""
    write_sample(bitext, sentences, "sample")
    _compare_training(other, f"-b sample -C {quote(model)}/cdec.ini -T 1 -D --cut 0.1", sentences, repeats)


@main.command()
@click.argument("other", type=EXISTING)
@click.argument("bitext", type=EXISTING)
@click.option("--sentences", default=1000)
@click.option("--repeats", default=3)
def defaults(other: str, bitext: str, sentences: int, repeats: int) -> None:
    """Each trains with its own model of a tokenised bitext, and ours by the method that --dev would select."""
    write_sample(bitext, sentences, "sample")
    commands = []
    for checkout, folder, flags in ((other, "theirs", ""), (OURS, "ours", "--loss expected --learn-dense false")):
        measure(_in_checkout(checkout, f"shardtune prepare {quote(bitext)} -o {folder}"))
        train = f"dtrain -b sample -C {folder}/cdec.ini -T 1 -D {flags} --stop-after {{}} -o weights"
        commands.append(_in_checkout(checkout, train))
    runs = [[per_sentence(command, sentences).milliseconds for command in commands] for _ in range(repeats)]
    _compare("a sentence", "ms", runs)


@main.command()
@click.argument("other", type=EXISTING)
@click.option("--sentences", default=200)
@click.option("--repeats", default=3)
@click.option("--conf", "confs", multiple=True, default=["dense", "sparse"])
def grammars(other: str, sentences: int, repeats: int, confs: list[str]) -> None:
    """Training with cdec's grammars on the first sentences of Multi30k's val."""
    measure(_in_checkout(OURS, f"python {MULTI30K}/unpack.py . {sentences}"))
    for conf in confs:
        print(conf)
        _compare_training(other, f"-c {conf}.conf", sentences, repeats)


@main.command(name="start-up")
@click.argument("other", type=EXISTING)
@click.option("--repeats", default=3)
def start_up(other: str, repeats: int) -> None:
    """A cluster job on one sentence. Each checkout's bench_scale.py measures its own, as a task's form is private."""

    def seconds(checkout: str | Path) -> float:
        script = quote(str(Path(checkout, "scripts/bench_scale.py")))
        measure(_in_checkout(checkout, f"SHARDTUNE_DATA={quote(str(MULTI30K.parent))} python {script} start-up >time"))
        return float(Path("time").read_text().split()[0])

    _compare("a task's start-up", "s", [[seconds(other), seconds(OURS)] for _ in range(repeats)], 2)


@main.command()
@click.argument("other", type=EXISTING)
@click.argument("bitext", type=EXISTING)
@click.option("--repeats", default=1)
def prepare(other: str, bitext: str, repeats: int) -> None:
    """Preparing a model of a tokenised bitext."""
    commands = [
        _in_checkout(checkout, f"rm -rf {folder} && shardtune prepare {quote(bitext)} -o {folder}")
        for checkout, folder in ((other, "theirs"), (OURS, "ours"))
    ]
    runs = [[measure(command) for command in commands] for _ in range(repeats)]
    _compare("CPU", "s", [[cost.cpu for cost in run] for run in runs])
    _compare("memory", "MB", [[cost.memory for cost in run] for run in runs], 0)
    _compare("disk", "MB", [[megabytes_in("theirs"), megabytes_in("ours")]], 0)


if __name__ == "__main__":
    main()
