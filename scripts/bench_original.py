"""CPU time and results beside other programs, which run in turn with ours. Each command takes their paths."""

import random
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import click
from measure import EXISTING, MULTI30K, SentenceCost, benchmarks, measure, multi30k, per_sentence, show, spread

from mixing import load, save


def _per_sentence(what: str, commands: list[str], sentences: int, repeats: int) -> None:
    """Theirs, then ours, with {} for the number of sentences. A run on one sentence is the start-up."""

    def ours_in_median() -> SentenceCost:  # our runs are so short that the start-up's noise would decide
        return sorted(per_sentence(commands[1], sentences) for _ in range(3))[1]

    runs = [(per_sentence(commands[0], sentences), ours_in_median()) for _ in range(repeats)]
    theirs, ours = (spread([run[side].milliseconds for run in runs]) for side in (0, 1))
    ratios = spread([their.milliseconds / our.milliseconds for their, our in runs])
    print(f"{what}: {theirs} ms against our {ours} ms, {ratios} times;", end=" ")
    print(f"{runs[0][0].memory:.0f} MB against our {runs[0][1].memory:.0f} MB", flush=True)


main = benchmarks(__doc__)


@main.command()
@click.argument("dtrain", type=EXISTING)
@click.option("--sentences", default=100)
@click.option("--repeats", default=3)
@click.option("--conf", "confs", multiple=True, default=["dense", "sparse"])
def training(dtrain: str, sentences: int, repeats: int, confs: list[str]) -> None:
    """One pass over the first sentences of val, less the start-up."""
    measure(f"{sys.executable} {MULTI30K}/unpack.py . {sentences}")
    for conf in confs:
        commands = [f"{program} -c {conf}.conf -o w --stop_after {{}}" for program in (dtrain, "dtrain")]
        _per_sentence(conf, commands, sentences, repeats)


def _rows(file: str) -> Iterator[tuple[str, str, dict[str, float], str]]:
    """The fields of cdec's lists."""
    for line in Path(file).read_text().splitlines():
        sentence, text, features, total = line.split(" ||| ")
        named = (feature.rpartition("=") for feature in features.split())
        yield sentence, text, {name: float(value) for name, _, value in named}, total


def _scores(file: str, weights: Mapping[str, float]) -> list[list[float]]:
    """Each list's model scores, from its features, as cdec rounds its totals."""
    scores = dict[str, list[float]]()
    for sentence, _, features, _ in _rows(file):
        scores.setdefault(sentence, []).append(sum(weights.get(name, 0) * value for name, value in features.items()))
    return list(scores.values())


@main.command()
@click.argument("cdec", type=EXISTING)
@click.option("--sentences", default=500)
def search(cdec: str, sentences: int) -> None:
    """Model scores of the 1st and the 100th translation, under the weights of one pass over the same sentences."""
    measure(f"{sys.executable} {MULTI30K}/unpack.py . {sentences}")
    for conf in ("dense", "all-features"):
        measure(f"dtrain -c {conf}.conf -o w")
        flags = f"-c {conf}.ini -w w -k 100"
        measure(f"{cdec} {flags} -r <val.in >theirs && shardtune translate {flags} val.in >ours")
        both = list(zip(*(_scores(file, load("w")) for file in ("ours", "theirs")), strict=True))
        for name, rank in (("1st", 0), ("100th", 99)):
            gaps = [ours[rank] - theirs[rank] for ours, theirs in both if rank < min(len(ours), len(theirs))]
            higher, lower = sum(gap > 1e-4 for gap in gaps), sum(gap < -1e-4 for gap in gaps)
            print(f"{conf}, {name}: of {len(gaps)}, {higher} higher and {lower} lower, by at most {-min(gaps):.4f}")


@main.command()
@click.argument("lplp_rb", type=EXISTING)
@click.option("--repeats", default=3)
def mixing(lplp_rb: str, repeats: int) -> None:
    """8 shards of 250,000 features, out of 500,000 names."""
    pick = random.Random(1)
    with Path("weights").open("w") as file:
        for _ in range(8):
            file.writelines(
                f"R:X:w{i}_NX:N1_v{i % 977} {pick.gauss(0, 0.01)}\n" for i in pick.sample(range(500_000), 250_000)
            )
    runs = [
        [measure(f"{p} l2 select_k 100000 8 <weights >mixed") for p in (f"ruby {lplp_rb}", "lplp")]
        for _ in range(repeats)
    ]
    theirs, ours = (spread([run[side].cpu for run in runs], 2) for side in (0, 1))
    print(f"{theirs} s against our {ours} s, {spread([a.cpu / b.cpu for a, b in runs])} times;", end=" ")
    print(f"{runs[0][0].memory:.0f} MB against our {runs[0][1].memory:.0f} MB")


def _for_moses(features: Mapping[str, float], names: list[str]) -> str:
    """All under one label, as Moses takes a name with an underscore for a sparse feature's."""
    return "F= " + " ".join(str(features.get(name, 0)) for name in names)


def _reranked(weights: str) -> float:
    measure(f"shardtune rerank -w {weights} test.lists | shardtune score - -r test.ref >score")
    return float(Path("score").read_text().split()[2])


@main.command()
@click.option("--extractor", type=EXISTING, required=True)
@click.option("--kbmira", type=EXISTING, required=True)
def lists(extractor: str, kbmira: str) -> None:
    """Test BLEU after tuning on val's 100-best lists, by us and by Moses's kbmira, each with three seeds."""
    measure(f"{sys.executable} {MULTI30K}/unpack.py . && parallelize -c dense.conf -s 8 -e 1 --output start")
    start, ours, theirs = load("start"), [], []
    names = sorted(start)
    Path("initial").write_text("".join(f"F= {start[name]}\n" for name in names))
    for part in ("val", "test"):
        measure(f"shardtune translate -c dense.ini -w start -k 100 {part}.in >{part}.lists")
    with Path("moses.lists").open("w") as file:
        for sentence, text, features, total in _rows("val.lists"):
            print(sentence, text, _for_moses(features, names), total, sep=" ||| ", file=file)
    measure(f"{extractor} --sctype BLEU -n moses.lists -r val.ref --scfile scores --ffile features")
    for seed in (1, 2, 3):
        measure(f"parallelize --nbest val.lists --reference val.ref -z --seed {seed} --overwrite")
        ours.append(_reranked("work/weights.final.gz"))
        measure(f"{kbmira} -J 60 -r {seed} -d initial -S scores -F features -o found")
        found = load("found")
        save({name: found[f"F{column}"] for column, name in enumerate(names)}, "theirs")
        theirs.append(_reranked("theirs"))
    print(f"first candidates: {_reranked('start'):.2f}; kbmira: {spread(theirs, 2)}; ours: {spread(ours, 2)}")


_EXTRACT = """
import sys
from dataclasses import replace
from pipeline.translation.decoder.decoder import Segment
from pipeline.translation.decoder.ini import read_ini
from pipeline.translation.opening import open_decoder
decoder = open_decoder(replace(read_ini('model/cdec.ini'), min_rule_share=0, split_unknown_words=False))  # cdec's rules
for line in sys.stdin.buffer:
    decoder.load_sentence(Segment(line, []))
"""


@main.command()
@click.option("--fast-align", type=EXISTING, required=True)
@click.option("--atools", type=EXISTING, required=True)
@click.option("--lmplz", type=EXISTING, required=True)
@click.option("--sacompile", type=EXISTING, required=True)
@click.option("--extract", type=EXISTING, required=True)
@click.option("--sentences", default=100)
def model(fast_align: str, atools: str, lmplz: str, sacompile: str, extract: str, sentences: int) -> None:
    """Building a model of the training pairs, then rules for the first sentences of val, less the start-up."""
    Path("train").write_text("".join(multi30k("train")))
    Path("val").write_text("".join(line.split(" ||| ")[0] + "\n" for line in multi30k("val")))
    Path("extract.py").write_text(_EXTRACT)
    steps = {
        "fast_align": f"{fast_align} -i train -d -o -v >a && {fast_align} -i train -d -o -v -r >b"
        f" && {atools} -i a -j b -c grow-diag-final-and >links",
        "lmplz": f"sed 's/.* ||| //' train | {lmplz} -o 4 -S 500M >lm",
        "sacompile": f"{sacompile} -b train -a links -c extract.ini -o index",
        "shardtune prepare": "rm -rf model && shardtune prepare train -o model",
    }
    for name, command in steps.items():
        show(name, command)
    programs = f"{extract} -c extract.ini -t 1 -g grammars", f"{sys.executable} extract.py"
    _per_sentence("rules", [f"head -{{}} val | {program}" for program in programs], sentences, 3)


if __name__ == "__main__":
    main()
