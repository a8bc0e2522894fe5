"""A translator of programs' messages, from tuning to shipping; and splitting and joining, on all raw corpora."""

import re
from pathlib import Path

import click
import sacrebleu
from measure import EXISTING, MULTI30K, benchmarks, measure

from pipeline import Translator
from pipeline.translation.text import reading
from shards.lines import lines

main = benchmarks(__doc__)

DATA = MULTI30K.parent

# Written apart from the product's patterns, so that they can find its faults.
_PRINTF = r"%(?:\d+\$)?[-+#0']*[\d*]*(?:\.[\d*]+)?(?:hh|h|ll|l|z|j|t|L)?[A-Za-z%]"
_IN_ORDER = re.compile(rf"{_PRINTF}|</?[A-Za-z][^<>]*>|\\.")
_ANYWHERE = re.compile(r"\{[^{}]*\}|(?<![^\s\[(|=])[\"'`»„“]?(--?[A-Za-z][\w-]*|/[\w./-]*\w)")
_TOUCHING = re.compile(rf"{_PRINTF}(\w?)|(\w)(?=%[sdu])")


def is_kept(source: str, translation: str) -> bool:
    """Whether the placeholders, tags and escapes are there in order, and the flags and paths; none joins a word."""

    def found(line: str) -> tuple[list[str], list[str], int]:
        others = sorted(match[1] or match[0] for match in _ANYWHERE.finditer(line))
        return _IN_ORDER.findall(line), others, sum(map(any, _TOUCHING.findall(line)))

    return found(source) == found(translation)


def read(path: str) -> list[str]:
    return [line.decode() for line in lines(DATA / path)]


def _translated(name: str, part: str, folder: str) -> list[str]:
    sources = read(f"strings/{part}.en.gz")
    translations = Translator(folder).translate(sources)
    bleu = sacrebleu.corpus_bleu(translations, [read(f"strings/{part}.de.gz")]).score
    broken = [pair for pair in zip(sources, translations, strict=True) if not is_kept(*pair)]
    print(f"{name}, {part}: BLEU {bleu:.2f}; {len(broken)} of {len(sources)} lines are broken", *broken, sep="\n  ")
    return translations


def _megabytes(folder: str) -> float:
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e6


@main.command()
@click.option("--work", type=EXISTING, help="A finished run on these files, which saves the tuning.")
def shipping(work: str | None) -> None:
    """Tune, export, and add the pairs of another domain."""
    files = DATA / "strings"
    if not work:
        dev = f"--dev-source {files}/dev.en.gz --dev-reference {files}/dev.de.gz"
        measure(
            f"parallelize --source {files}/train.en.gz --reference {files}/train.de.gz --languages en-de {dev} -s 8"
        )
    work = work or "work"
    _translated("untuned", "test", f"{work}/model")
    tuned = _translated("tuned", "test", work)
    measure(f"shardtune export {work} -o shipped && shardtune translate -c shipped {files}/test.en.gz > test.out")
    is_same = (
        tuned == Translator("shipped").translate(read("strings/test.en.gz")) == read(str(Path("test.out").resolve()))
    )
    print(f"export: {_megabytes('shipped'):.1f} of {_megabytes(work):.1f} MB; the same output: {is_same}")
    _translated("tuned", "adapt.test", "shipped")
    for code in ("en", "de"):
        measure(f"cat {files}/train.{code}.gz {files}/adapt.train.{code}.gz > all.{code}.gz")
    cost = measure("shardtune prepare --source all.en.gz --reference all.de.gz --languages en-de -o larger")
    measure("shardtune export larger -w shipped/weights.*.gz -o adapted")
    for part in ("adapt.test", "test"):
        _translated(f"with the new pairs, built in {cost.cpu:.0f} s", part, "adapted")


@main.command()
def joining() -> None:
    """The share of the references of dev and test that splitting and joining give back, but for runs of spaces."""
    for corpus, codes, train, held_out in [
        ("strings", ("en", "de"), ".gz", ".gz"),
        ("sotho", ("en", "nso"), ".gz", ".gz"),
        ("kyoto", ("ja", "en"), ".zst", ""),
    ]:
        for source, target in (codes, codes[::-1]):
            sides = [str(DATA / corpus / f"train.{code}{train}") for code in (source, target)]
            conventions = reading.learn_conventions(
                (source, target), [reading.read_parallel(sides[0], sides[1:], "utf-8")]
            )
            texts = [
                read(f"{corpus}/dev.{code}{held_out}") + read(f"{corpus}/test.{code}{held_out}")
                for code in (source, target)
            ]
            same = [
                conventions.join(conventions.split_target(reference, line)) == re.sub(" +", " ", reference).strip(" ")
                for line, reference in zip(*texts, strict=True)
            ]
            print(
                f"{corpus}, {source} to {target}: {sum(same)} of {len(same)}, {sum(same) / len(same):.2%}", flush=True
            )


if __name__ == "__main__":
    main()
