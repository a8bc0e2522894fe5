"""What tuning gains, on Multi30k, Sotho and Kyoto."""

import gzip
import json
import re
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click
from measure import MULTI30K, benchmarks, measure, megabytes_in, multi30k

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


def _test_score(corpus: str, folder: str, against: str | None = None) -> str:
    """What `shardtune score` says of a folder's translations of test, beside those of another."""
    for each in filter(None, (folder, against)):
        if not Path(f"{each}.out").exists():
            measure(f"shardtune translate -c {each} test.source >{each}.out")
    flags = f"--tokenize {'none' if corpus == 'multi30k' else '13a'} {f'--against {against}.out' if against else ''}"
    measure(f"shardtune score {folder}.out -r test.reference {flags} >score")
    return Path("score").read_text()


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("corpus", type=_CORPUS)
@click.option("--control/--no-control", default=True)
@click.option("--beside", help="Another version's parallelize, with any flags of its own, which runs at the same time.")
@click.argument("flags", nargs=-1)
def tuning(corpus: str, control: bool, beside: str | None, flags: tuple[str, ...]) -> None:
    """Test BLEU at the start, of the control and after tuning. FLAGS, such as --neural, go to the tuning run."""
    job = f"{_lay_out(corpus)} -s 8 -e 3 -D"
    commands = {"tuned": f"parallelize {job} {' '.join(flags)}"} | ({"other": f"{beside} {job}"} if beside else {})
    with ThreadPoolExecutor() as threads:
        costs = threads.map(measure, [f"{command} --work-dir {name}" for name, command in commands.items()])
        for name, cost in zip(commands, costs, strict=True):
            print(f"{name}: dev {_result(name)['dev']:.2f}, {cost.cpu:.0f} s of CPU, {cost.memory:.0f} MB", flush=True)
    print(f"kept lists: {megabytes_in('tuned/prepared'):.0f} MB", _test_score(corpus, "tuned", "tuned/model"), sep="\n")
    if control:
        measure(f"parallelize {job} --dense-only --work-dir control")
        print(f"control: dev {_result('control')['dev']:.2f}", _test_score(corpus, "tuned", "control"), sep="\n")


@main.command()
def plain() -> None:
    """The plain command on Multi30k, with only the bitext."""
    _lay_out("multi30k")
    Path("conf").write_text(f"bitext={MULTI30K}/train.de-en.gz\n")
    print(f"{measure('parallelize -c conf -s 8 -e 10 -D').cpu:.0f} s of CPU", _test_score("multi30k", "work"), sep="\n")


@main.command()
@click.argument("corpus", type=click.Choice(["multi30k", "sotho"]))
@click.option("--pairs", type=int, help="By default all.")
@click.option("--shards", "counts", type=int, multiple=True, default=[1, 64, 1000])
def shards(corpus: str, pairs: int | None, counts: list[int]) -> None:
    """Dev BLEU in several numbers of shards, and a digest of the final weights."""
    command = f"parallelize {_lay_out(corpus)} -e 3 -D --overwrite"
    _shorten(pairs)
    for count in counts:
        cost = measure(f"{command} -s {count}")
        digest = zlib.crc32(gzip.decompress(Path("work/weights.final.gz").read_bytes()))
        print(f"{count} shard(s): {_result()['dev']:.2f}, weights {digest:08x}, {cost.cpu:.0f} s of CPU", flush=True)


@main.command()
@click.option("--conf", "confs", multiple=True, default=["dense.conf", "dense.conf --refine 40", "sparse.conf -D"])
def grammars(confs: list[str]) -> None:
    """The original's job: cdec's grammars, tuned on val, and scored on Multi30k's test set of 2016."""
    measure(f"{sys.executable} {MULTI30K}/unpack.py .")
    for conf in confs:
        cost = measure(f"parallelize -c {conf} -s 8 -e 10 --overwrite")
        measure("shardtune translate -c work test.in | shardtune score - -r test.ref --tokenize none >score")
        print(f"{conf}: {cost.cpu:.0f} s of CPU;", Path("score").read_text(), flush=True)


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
