"""What tuning gains, on Multi30k, Sotho and Kyoto."""

import gzip
import json
import re
import sys
from pathlib import Path
from typing import Any

import click
from measure import MULTI30K, benchmarks, history, measure, multi30k

main = benchmarks(__doc__)

_SOTHO, _KYOTO = MULTI30K.with_name("sotho"), MULTI30K.with_name("kyoto")
_CORPUS = click.Choice(["multi30k", "sotho", "kyoto"])


def _lay_out(corpus: str) -> str:
    """Write train, dev and test as parallel files, such as `dev.source`. Returns the flags for train and dev."""
    for side, (name, sotho, kyoto) in enumerate([("source", "en", "ja"), ("reference", "nso", "en")]):
        for part, parts in {"train": ["train"], "dev": ["val"], "test": ["test", "test2017"]}.items():
            file = Path(f"{part}.{name}")
            if corpus == "multi30k":
                pairs = [line.rstrip("\n").split(" ||| ") for each in parts for line in multi30k(each)]
                file.write_text("".join(f"{pair[side]}\n" for pair in pairs))
            elif corpus == "sotho":
                lines = gzip.decompress((_SOTHO / f"{part}.{sotho}.gz").read_bytes()).splitlines(keepends=True)
                file.write_bytes(b"".join(lines[5::6] if part == "dev" else lines))
            else:
                file.symlink_to(_KYOTO / f"{part}.{kyoto}{'.zst' if part == 'train' else ''}")
    own = {"multi30k": "", "sotho": "--languages en-nso", "kyoto": "--languages ja-en"}[corpus]
    return (
        f"--source train.source --reference train.reference --dev-source dev.source --dev-reference dev.reference {own}"
    )


def _shorten(pairs: int | None) -> None:
    """Keep the first training pairs."""
    for file in map(Path, ("train.source", "train.reference") if pairs else ()):
        file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:pairs]))


def _result(folder: str = "work") -> Any:
    return json.loads(Path(folder, "result.json").read_text())


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("corpus", type=_CORPUS)
@click.argument("flags", nargs=-1)
def tuning(corpus: str, flags: tuple[str, ...]) -> None:
    """Test BLEU at the start, of the control and after tuning. FLAGS, such as --neural, go to the tuning run."""
    command = f"parallelize {_lay_out(corpus)} -s 8 -e 3 -D"
    measure(f"{command} --dense-only --work-dir control")
    cost = measure(f"{command} {' '.join(flags)} --work-dir tuned")
    print(f"dev: {_result('control')['dev']:.2f} and {_result('tuned')['dev']:.2f}; {cost.cpu / 60:.0f} minutes of CPU")
    for name, folder in {"start": "tuned/model", "control": "control", "tuned": "tuned"}.items():
        measure(f"shardtune translate -c {folder} test.source >{name}.out")
    score = f"shardtune score tuned.out -r test.reference --tokenize {'none' if corpus == 'multi30k' else '13a'}"
    measure(f"for other in start control; do {score} --against $other.out; done >scores")
    print(Path("scores").read_text())


@main.command()
@click.argument("corpus", type=click.Choice(["multi30k", "sotho"]))
@click.option("--pairs", type=int, help="By default all.")
@click.option("--epochs", default=3)
def shards(corpus: str, pairs: int | None, epochs: int) -> None:
    """Dev BLEU after each epoch, of one learner and of 64 shards."""
    command = f"parallelize {_lay_out(corpus)} -e {epochs} -D --overwrite"
    _shorten(pairs)
    for count in (1, 64):
        measure(f"{command} -s {count}")
        print(f"{count} shard(s):", *(f"{row['dev']:.2f}" for row in history("work")), flush=True)


@main.command()
@click.option("--conf", "confs", multiple=True, default=["dense.conf", "sparse.conf -D"])
def grammars(confs: list[str]) -> None:
    """The original's job: cdec's grammars, tuned on val, and scored on Multi30k's test set of 2016."""
    measure(f"{sys.executable} {MULTI30K}/unpack.py . && paste test.in test.ref >test.tsv")
    for conf in confs:
        measure(f"parallelize -c {conf} -s 8 -e 10 --test test.tsv --overwrite")
        print(f"{conf}: {_result()['test']:.2f}", flush=True)


@main.command()
def lists() -> None:
    """Tuning val's 100-best lists of dense.ini, which were decoded with poor weights for only two features."""
    measure(f"{sys.executable} {MULTI30K}/unpack.py .")
    Path("start").write_text("LanguageModel 1\nEgivenFCoherent -1\n")
    for part in ("val", "test"):
        measure(f"shardtune translate -c dense.ini -w start -k 100 {part}.in >{part}.lists")
    ways = {"the first candidates": None, "the pairwise learner": "--line-search false", "the default": ""}
    for name, flags in ways.items():
        if flags is not None:
            measure(f"parallelize --nbest val.lists --reference val.ref {flags} --overwrite")
        weights = "start" if flags is None else "work/weights.final.gz"
        measure(
            f"for p in val test; do shardtune rerank -w {weights} $p.lists | shardtune score - -r $p.ref; done >scores"
        )
        print(f"{name}, val and test:", *re.findall(r"BLEU = ([\d.]+)", Path("scores").read_text()), flush=True)


if __name__ == "__main__":
    main()
