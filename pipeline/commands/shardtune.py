"""The `shardtune` command."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from pipeline.commands.flags import flag, given
from pipeline.config.options import declared
from pipeline.config.settings import Conf
from shards import console


def _keys(*names: str) -> list[click.Parameter]:
    """Flags for keys of the configuration."""
    return [flag(declared(Conf)[name], short=False, switch=True) for name in names]


def _conf(flags: dict[str, Any], path: str | None = None) -> Conf:
    from pipeline.config.files import read_conf

    return read_conf(path, given(flags))


def _print(lines: Iterable[bytes]) -> None:
    for line in lines:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


@click.group(context_settings=console.CONTEXT)
@click.version_option(package_name="shardtune")
def shardtune() -> None:
    """Prepare, use and inspect the models that `parallelize` tunes."""


@shardtune.command(params=_keys("encoding", "max_length"))
@click.option("-c", "--config", required=True, metavar="FILE", help="A cdec.ini, or a prepared model's folder.")
@click.option("-w", "--weights", metavar="FILE", help="By default those that the cdec.ini names.")
@click.option("-k", type=click.IntRange(1, 100_000), help="Write lists of so many distinct translations.")
@click.option("-p", "--processes", type=click.IntRange(1), default=1, help="Sentences at once.")
@click.argument("source", default="-")
def translate(config: str, weights: str | None, k: int | None, processes: int, source: str, **flags: Any) -> None:
    """Translate SOURCE, by default standard input, line by line."""
    from pipeline.translation.translate import Translator

    _print(Translator(config, weights, k, _conf(flags)).translate_file(source, processes))


@shardtune.command(params=_keys("lowercase", "tokenize", "subwords", "encoding"))
@click.argument("hypotheses")
@click.argument("more_references", nargs=-1, metavar="")
@click.option("-r", "--reference", "references", multiple=True, required=True, metavar="FILE...")
@click.option("-m", "--metric", type=click.Choice(["bleu", "chrf", "ter"]), default="bleu", show_default=True)
@click.option("--against", metavar="FILE", help="Other hypotheses, for the p-value of a paired bootstrap.")
def score(
    hypotheses: str,
    more_references: tuple[str, ...],
    references: tuple[str, ...],
    metric: str,
    against: str | None,
    **flags: Any,
) -> None:
    """Score HYPOTHESES with sacrebleu. The text is taken as tokenised, unless --tokenize is given."""
    from pipeline.metrics.corpus import score_files

    click.echo(score_files(hypotheses, [*references, *more_references], metric, against, _conf(flags)))


@shardtune.command(params=_keys("encoding", "max_length"))
@click.argument("bitext")
@click.option("-o", "--output", required=True, metavar="DIR", help="The model's folder.")
@click.option("--alignment", metavar="FILE", help="Your own links, source-target, a line for each pair.")
@click.option("--lm", metavar="FILE", help="Your own language model.")
@click.option("--order", type=click.IntRange(1, 12), default=4, show_default=True, help="Of the language model.")
@click.option("--arpa", metavar="FILE", help="Write the language model here too, as ARPA.")
def prepare(
    bitext: str, output: str, alignment: str | None, lm: str | None, order: int, arpa: str | None, **flags: Any
) -> None:
    """Build a translation model from BITEXT, and write DIR/cdec.ini."""
    from pipeline.translation.model.prepare import Recipe, prepare_file

    conf = _conf(flags)
    prepare_file(bitext, Path(output), Recipe(alignment, lm, order, arpa, conf.encoding), conf.max_length)


@shardtune.command(params=_keys("lm", "subwords", "encoding"))
@click.argument("nbest")
@click.option("-w", "--weights", required=True, metavar="FILE", help="Weights tuned on such lists.")
@click.option("-c", "--conf", metavar="FILE", help="The configuration of that tuning, for its lm and subwords.")
@click.option("--source", metavar="FILE", help="The sentences that the lists translate.")
def rerank(nbest: str, weights: str, conf: str | None, source: str | None, **flags: Any) -> None:
    """Print the best candidate of each list in NBEST."""
    from pipeline.nbest.rerank import rerank

    _print(rerank(nbest, weights, source, _conf(flags, conf)))


@shardtune.command(name="moses-weights")
@click.argument("weights")
@click.option("--nbest", metavar="FILE", help="Lists that name all features, also those whose weight is zero.")
def moses_weights(weights: str, nbest: str | None) -> None:
    """Print WEIGHTS as the [weight] section of a moses.ini has them."""
    from pipeline.nbest.moses import convert

    _print([convert(weights, nbest)])


@shardtune.command()
@click.argument("work_dirs", nargs=-1, required=True, metavar="WORK_DIR...")
@click.option("-o", "--output", default="report.html", show_default=True, metavar="FILE")
def report(work_dirs: tuple[str, ...], output: str) -> None:
    """Show one or more runs, finished or not, in one HTML file that works offline."""
    from pipeline.report.page import write_report

    write_report(work_dirs, output)


def main() -> None:
    console.run(shardtune)
