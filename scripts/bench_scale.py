"""How time and memory grow, and how well the cores are used."""

import random
import sys
from pathlib import Path
from shlex import quote

import click
import numpy as np
from measure import (
    EXISTING,
    MULTI30K,
    benchmarks,
    history,
    in_turns,
    measure,
    megabytes_in,
    multi30k,
    per_sentence,
    show,
    spread,
    write_sample,
)

import mixing

main = benchmarks(__doc__)


def _epoch(processes: int, repeat: int) -> str:
    return f"parallelize -i train -s 8 -e 1 -D -p {processes} --work-dir {repeat}.{processes}"


@main.command()
@click.option("--sentences", default=29_000)
@click.option("--repeats", default=3)
def cores(sentences: int, repeats: int) -> None:
    """One epoch on the training pairs with -p 1 and with -p 2, each from the bare bitext."""
    Path("train").write_text("".join(multi30k("train")[:sentences]))
    ratios, rests = [], []
    for repeat in range(repeats):
        one, two = (measure(_epoch(processes, repeat)) for processes in (1, 2))
        ratios.append(one.wall / two.wall)
        rests.append(100 - 100 * history(f"{repeat}.2")[0]["seconds"]["train"] / two.wall)
        print(f"{one.wall:.1f} s and {two.wall:.1f} s in all, {one.cpu:.1f} s and {two.cpu:.1f} s of CPU", flush=True)
    print(f"{spread(ratios, 2)} times as fast; not training: {spread(rests)}%")


@main.command(name="cores-in-turns")
@click.option("--sentences", default=29_000)
@click.option("--repeats", default=3)
def cores_in_turns(sentences: int, repeats: int) -> None:
    """The runs of `cores`, each paused while the other has a turn of a few seconds."""
    Path("train").write_text("".join(multi30k("train")[:sentences]))
    ratios = []
    for repeat in range(repeats):
        one, two = in_turns({_epoch(processes, repeat): 4 / processes for processes in (1, 2)})
        ratios.append(one / two)
        print(f"{one:.1f} s and {two:.1f} s", flush=True)
    print(f"{spread(ratios, 2)} times as fast")


@main.command(name="all-reduce")
@click.option("--sentences", default=1024)
@click.option("--repeats", default=3)
def all_reduce(sentences: int, repeats: int) -> None:
    """An epoch at --batch-size 64: one learner, against all-reduce on two processes."""
    measure(f"shardtune prepare {MULTI30K}/train.de-en.gz -o model")
    Path("train").write_text("".join(multi30k("train")[:sentences]))
    ratios, command = [], "parallelize -i train --decoder-conf model/cdec.ini -e 1 -D --batch-size 64 --overwrite"
    for _ in range(repeats):
        measure(f"{command} -s 1 --work-dir one && {command} -s 2 -p 2 --sync all-reduce --work-dir two")
        ratios.append(history("one")[0]["seconds"]["train"] / history("two")[0]["seconds"]["train"])
    print(f"{spread(ratios, 2)} times as fast")


_TRAIN = "dtrain -b sample -C {model}/cdec.ini -T 1 -D -o weights --stop-after {{}}"


@main.command()
@click.argument("bitext", type=EXISTING)
@click.option("--model", type=EXISTING, help="A model of this bitext; without it, one is prepared and measured.")
@click.option("--sentences", default=100)
@click.option("--repeats", default=3)
def corpus(bitext: str, model: str | None, sentences: int, repeats: int) -> None:
    """Preparing a tokenised bitext, and training on sentences from all over it, less the start-up."""
    if not model:
        show("prepare", f"rm -rf model && shardtune prepare {quote(bitext)} -o model", repeats)
        print(f"{megabytes_in('model'):.0f} MB on disk")
    write_sample(bitext, sentences, "sample")
    costs = [per_sentence(_TRAIN.format(model=quote(model or "model")), sentences) for _ in range(repeats)]
    print(f"a sentence: {spread([cost.milliseconds for cost in costs])} ms, in {costs[0].memory:.0f} MB")


@main.command()
@click.option("--others", default=2000, help="The number of other pairs in the corpus.")
@click.option("--sentences", default=200)
@click.option("--repeats", default=3)
def copies(others: int, sentences: int, repeats: int) -> None:
    """Training on one pair again and again, when the corpus holds it once, and when 10,000 times at random places."""
    *lines, pair = multi30k("train")[: others + 1]
    for count in (1, 10_000):
        Path("train").write_text("".join(random.Random(1).sample(lines + [pair] * count, len(lines) + count)))
        measure(f"shardtune prepare train -o model{count}")
    Path("sample").write_text(pair * sentences)
    runs = [
        [per_sentence(_TRAIN.format(model=model), sentences).milliseconds for model in ("model1", "model10000")]
        for _ in range(repeats)
    ]
    once, often = (spread(times, 2) for times in zip(*runs, strict=True))
    print(f"{once} ms with one copy and {often} ms with 10,000: {spread([b / a for a, b in runs], 2)} times as much")


def _write_lists(path: str, features: int) -> None:
    """1,000 lists of 10 candidates with 50 feature values each, spread over so many names."""
    pick = random.Random(1)
    with Path(path).open("w") as file:
        for row in range(10_000):
            names = range(50 * row, 50 * row + 50) if features > 2 else range(2)
            values = " ".join(f"f_{name % features}={pick.random():.3f}" for name in names)
            file.write(f"{row // 10} ||| {' '.join(pick.choices('abcdef', k=8))} ||| {values} ||| 0\n")


@main.command(name="many-shards")
@click.option("--flags", default="", help="More flags for parallelize, such as -D.")
@click.option("--repeats", default=3)
def many_shards(flags: str, repeats: int) -> None:
    """Wall time of a first and a second epoch in 500 shards, on lists with 2 features and with 500,000."""
    Path("references").write_text("a b c d e f a b\n" * 1000)

    def seconds(features: int) -> list[float]:
        lists = f"--nbest {features} --reference references --features none --line-search false"
        measure(f"rm -rf work && parallelize {lists} -s 500 -e 2 {flags}")
        return [sum(row["seconds"].values()) for row in history("work")]

    for features in (2, 500_000):
        _write_lists(str(features), features)
    runs = [(seconds(2), seconds(500_000)) for _ in range(repeats)]
    for epoch in (0, 1):
        few, many = ([run[side][epoch] for run in runs] for side in (0, 1))
        ratios = spread([b / a for a, b in zip(few, many, strict=True)], 2)
        print(f"epoch {epoch}: {spread(few, 2)} s and {spread(many, 2)} s, {ratios} times as much")


_MIX = "import mixing; mixing.mix((mixing.load(f'{{i % 20}}.gz') for i in range({})), 'l2 select_k 100000')"


@main.command()
@click.option("--repeats", default=3)
def mix(repeats: int) -> None:
    """Twenty weight files that together hold 2 million names, read in turn as so many shards."""
    for features, all_shards in ((10_000, [100]), (100_000, [100, 1000])):
        for file, ids in enumerate(np.random.RandomState(1).permutation(20 * features).reshape(20, -1).tolist()):
            mixing.save({f"R:X:w{i}_NX:N1_v{i % 977}": i**-0.5 if i else 1.0 for i in ids}, f"{file}.gz")
        for shards in all_shards:
            show(f"{shards} shards of {features} features", f'{sys.executable} -c "{_MIX.format(shards)}"', repeats)


_RESHARD = """
from pathlib import Path
from shards import bitext, corpus, lines, sharding
with corpus.Corpus('big', Path()) as text:
    bitext.add_bitext(text, lines.blocks('big'), 'big', 200, True)
    for n, chosen in enumerate(sharding.cut(sharding.shuffled(len(text), 1, 0), sharding.equal_counts(len(text), 100))):
        sharding.ShardFile(Path(f'{n}.gz'), Path(f'{n}.npy')).write(text, chosen)
"""


@main.command()
@click.option("--millions", multiple=True, default=[1, 10], help="Of lines.")
@click.option("--repeats", default=3)
def reshard(millions: list[int], repeats: int) -> None:
    """Reading, checking, shuffling and writing 100 compressed shards."""
    block = "".join(multi30k("train")[:25_000])
    Path("reshard.py").write_text(_RESHARD)
    for lines in (1_000_000 * count for count in millions):
        with Path("big").open("w") as file:
            file.writelines(block for _ in range(lines // 25_000))
        show(f"{lines} lines", f"{sys.executable} reshard.py", repeats)


@main.command()
def lists() -> None:
    """Lists of 100 candidates with 15 dense features, on one core."""
    pick, references = random.Random(1), [line.split(" ||| ")[1] for line in multi30k("train")[:1000]]
    rows = []
    for sentence, reference in enumerate(references):
        for _ in range(100):
            words = [word for word in reference.split() if pick.random() < 0.8]
            values = " ".join(f"{pick.gauss(len(words), 5):.4f}" for _ in range(15))
            rows.append((sentence, f" ||| {' '.join(words)} ||| F= {values} ||| 0\n"))
    for times in (1, 10):
        with Path("lists").open("w") as file:
            file.writelines(f"{copy * 1000 + sentence}{rest}" for copy in range(times) for sentence, rest in rows)
        Path("references").write_text("".join(references) * times)
        show(f"{1000 * times} lists, 4 epochs", "parallelize --nbest lists --reference references -e 4 --overwrite")
        rates = [1000 * times / row["seconds"]["train"] for row in history("work")[1:]]
        print(f"{spread(rates, 0)} lists a second")


@main.command(name="start-up")
def start_up() -> None:
    """A cluster job's command on a shard of one sentence, with Multi30k's language model and sparse features."""
    from pipeline.kinds import KINDS, make_trainer
    from pipeline.learning.figures import Place
    from pipeline.run.dispatch import Dispatcher
    from pipeline.run.folder import WorkFolder
    from pipeline.run.plan import Plan
    from shards.executors.local import LocalExecutor
    from shards.executors.protocol import ONE_THREAD, WORKER, ExecutorSettings

    measure(f"{sys.executable} {MULTI30K}/unpack.py . 1 && parallelize -c sparse.conf -D -e 1")
    plan = Plan.load(WorkFolder(Path("work")), KINDS)
    assert plan
    trainer = make_trainer(plan, plan.work)
    dispatcher = Dispatcher(plan, trainer, LocalExecutor(ExecutorSettings()), "pipeline.tasks:perform")
    task = dispatcher.task(trainer.train, Place("train", 1, 0), trainer.checkpoint(0), scale=1.0, steps=1)
    Path("tasks").write_text(task.to_json())
    command = " ".join([*(f"{name}={value}" for name, value in ONE_THREAD.items()), *WORKER, "job tasks 1"])
    print(f"{spread([measure(command).cpu for _ in range(5)], 2)} s of CPU")


if __name__ == "__main__":
    main()
