"""BLEU on Multi30k, over several seeds."""

import json
import sys
from pathlib import Path

import click
from measure import MULTI30K, history, measure, multi30k, scratch, spread

SEEDS = (1, 2, 3)


@click.group()
@click.pass_context
def main(context: click.Context) -> None:
    context.with_resource(scratch())


@main.command()
@click.argument("conf", type=click.Choice(["dense", "sparse"]))
def seeds(conf: str) -> None:
    """Test BLEU after tuning on val with cdec's grammars: in the file's order, then shuffled by each seed."""
    measure(f"{sys.executable} {MULTI30K}/unpack.py . && paste test.in test.ref >test.tsv")
    command, scores = (
        f"parallelize -c {conf}.conf -s 8 -e 10 {'-D' * (conf == 'sparse')} --test test.tsv --overwrite",
        [],
    )
    for order in ("", *(f"-z --seed {seed}" for seed in SEEDS)):
        measure(f"{command} {order}")
        scores.append(json.loads(Path("work/result.json").read_text())["test"])
    print(f"{scores[0]:.2f}; shuffled, {spread(scores[1:], 2)}")


@main.command()
@click.option("--epochs", default=3)
@click.option("--pairs", default=2000)
def schemes(epochs: int, pairs: int) -> None:
    """The ways to keep 4 shards together, on the first training pairs with a model of their own."""
    Path("train").write_text("".join(multi30k("train")[:pairs]))
    command = f"parallelize -i train --dev {MULTI30K}/val.de-en.gz -D -y --average-steps false"
    ways = {
        "one learner": f"-s 1 -e {epochs}",
        "one learner, batches of 16": f"-s 1 --batch-size 16 -e {epochs}",
        "mixing once at the end": f"-s 4 --iterations {epochs} --average false -e 1",
        "mixing each epoch": f"-s 4 -e {epochs}",
        "all-reduce, batches of 16": f"-s 4 --sync all-reduce --batch-size 16 -e {epochs}",
        "elastic, every 50": f"-s 4 --sync elastic --sync-every 50 -e {epochs}",
    }
    for name, flags in ways.items():
        bests = []
        for seed in SEEDS:
            cost = measure(f"{command} {flags} --seed {seed} --overwrite")
            rows = history("work")
            best = max(rows, key=lambda row: row["dev"])
            done = best["epoch"] + 1
            bests.append((best["dev"], done if len(rows) > 1 else epochs, cost.cpu * done / len(rows)))
        columns = (spread(column, digits) for column, digits in zip(zip(*bests, strict=True), (2, 0, 0), strict=True))
        print("|", " | ".join([name, *columns]), "|", flush=True)


if __name__ == "__main__":
    main()
