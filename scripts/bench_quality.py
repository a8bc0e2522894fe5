"""BLEU on Multi30k, over several seeds."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click
from measure import MULTI30K, benchmarks, history, measure, multi30k, spread

SEEDS = (1, 2, 3)
ORDERS = ("", "-z --seed 1", "-z --seed 2")  # of the sentences in the shards


main = benchmarks(__doc__)


def _in_orders(command: str) -> Iterator[float]:
    """The test BLEU of each run, while its work folder is still there."""
    for order in ORDERS:
        measure(f"{command} {order} --overwrite")
        yield json.loads(Path("work/result.json").read_text())["test"]


def _write_variants() -> None:
    """The built model without sparse features, and with cdec's features alone."""
    lines = Path("model/cdec.ini").read_text().replace("pop_limit=30", "pop_limit=200").splitlines(keepends=True)
    dense = "Rule|LexicalFeatures|^weights"
    plain = f"{dense}|ClassModel|split_unknown_words|extra_rule_features|min_rule_share|pass_through_common_words"
    for name, left_out in (("dense", dense), ("plain", plain)):
        Path(f"model/{name}.ini").write_text("".join(line for line in lines if not re.search(left_out, line)))


def _against_first(translate: str) -> str:
    """The BLEU of these translations, and the p-value against the first ones that were made."""
    measure(f"shardtune translate {translate} >output && (test -e first || cp output first)")
    measure("shardtune score output -r test.ref --against first >score")
    return ", ".join(re.findall(r"BLEU = [\d.]+|p = [\d.]+", Path("score").read_text()))


@main.command()
def tuning() -> None:
    """Test BLEU of each model, and how surely the first one's differs from it when shards are in the file's order."""
    train, val, test = (MULTI30K / f"{part}.de-en.gz" for part in ("train", "val", "test"))
    measure(f"{sys.executable} {MULTI30K}/unpack.py . && paste test.in test.ref >test.tsv")
    measure(f"shardtune prepare {train} -o model")
    Path("test.de").write_text("".join(line.split(" ||| ")[0] + "\n" for line in multi30k("test")))
    _write_variants()
    on_val = f"-c dense.conf -i {val} -e 10 --test {test} --decoder-conf"
    rows = {
        "model/cdec.ini": (f"-i {train} -e 3 -D --dev {val} --test {test} --decoder-conf model/cdec.ini", "test.de"),
        "model/dense.ini": (f"{on_val} model/dense.ini", "test.de"),
        "model/plain.ini": (f"{on_val} model/plain.ini", "test.de"),
        "dense.ini": ("-c dense.conf -e 10 --test test.tsv", "test.in"),
        "sparse.ini": ("-c sparse.conf -e 10 -D --test test.tsv", "test.in"),
    }
    for ini, (flags, source) in rows.items():
        runs = _in_orders(f"parallelize -s 8 {flags}")
        first = next(runs)
        compared = _against_first(f"-c {ini} -w work/weights.final.gz {source}")
        print(f"{ini}: {compared}; in all orders {spread([first, *runs], 2)}", flush=True)
    print("the starting weights:", _against_first("-c model/cdec.ini test.de"))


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
