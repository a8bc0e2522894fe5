"""The `shardtune` command."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from pipeline.commands.flags import flag, given
from pipeline.config.options import Option, declared
from pipeline.config.settings import Conf, Run
from shards import console

_OF_TEXT, _OF_RANKINGS = ("bleu", "chrf", "ter", "wer", "cer"), ("ndcg", "ndcg@K", "map", "map@K", "mrr", "mrr@K")
_METRIC = Option("", name="--metric", choices=_OF_TEXT + _OF_RANKINGS)
_FORMAT = click.Choice(["text", "scores", "jsonl", "trec"])
_ORDER = click.IntRange(1, 12)


def _keys(*names: str) -> list[click.Parameter]:
    """Flags for options of `parallelize`."""
    return [flag((declared(Run) | declared(Conf))[name], short=False, switch=True) for name in names]


def _conf(flags: dict[str, Any], path: str | None = None) -> Conf:
    """The settings that these flags give, on top of those in the file at `path`."""
    from pipeline.config.files import read_conf

    return read_conf(path, given(flags))


def _device(flags: dict[str, Any]) -> str:
    """Take `--device` out of the flags."""
    return str(declared(Run)["device"].parse(flags.pop("device") or "auto"))


def _print(lines: Iterable[bytes]) -> None:
    """Each line as soon as it is there, as the reader may be waiting for it."""
    for line in lines:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()


@click.group(context_settings=console.CONTEXT)
@click.version_option(package_name="shardtune")
def shardtune() -> None:
    """Prepare, use and inspect the models that `parallelize` tunes."""


@shardtune.command(params=_keys("encoding", "max_length", "device"))
@click.option("-c", "--config", required=True, metavar="PATH", help="A work folder, a model's folder or a cdec.ini.")
@click.option("-w", "--weights", metavar="FILE", help="By default the run's final ones, or those of the cdec.ini.")
@click.option("-k", type=click.IntRange(1, 100_000), help="Write lists of so many distinct translations.")
@click.option("-p", "--processes", type=click.IntRange(1), default=1, help="Sentences at once.")
@click.argument("source", default="-")
def translate(config: str, weights: str | None, k: int | None, processes: int, source: str, **flags: Any) -> None:
    """Translate SOURCE, by default standard input, line by line.

    A model that was built with --languages takes and gives raw text. Any other takes and gives tokens.
    """
    from pipeline.translation.translate import Translator

    device = _device(flags)
    _print(Translator(config, weights, k, _conf(flags), device).translate_file(source, processes))


@shardtune.command(params=_keys("lowercase", "tokenize", "subwords", "encoding"))
@click.argument("hypotheses")
@click.argument("more_references", nargs=-1, metavar="")
@click.option("-r", "--reference", "references", multiple=True, required=True, metavar="FILE...")
@click.option(
    "-m",
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    default=["bleu"],
    help=f"By default bleu; may be repeated.  [{', '.join(_METRIC.choices)}]",
)
@click.option("--against", metavar="FILE", help="Other hypotheses, for the p-value of a paired bootstrap.")
def score(
    hypotheses: str,
    more_references: tuple[str, ...],
    references: tuple[str, ...],
    metrics: tuple[str, ...],
    against: str | None,
    **flags: Any,
) -> None:
    """Score HYPOTHESES. Text is taken as tokenised, unless --tokenize is given.

    For ndcg, map and mrr, HYPOTHESES has a score for each candidate of the lists in -r, or is a TREC run for its qrels.
    """
    from pipeline.metrics.corpus import score_files
    from pipeline.nbest.judged import score_rankings

    of_text = {_METRIC.parse(name) in _OF_TEXT for name in metrics}
    if len(of_text) > 1:
        raise click.UsageError("metrics of text and of rankings take different files, so score them in two calls")
    scorer = score_files if of_text.pop() else score_rankings
    click.echo(scorer(hypotheses, [*references, *more_references], metrics, against, _conf(flags)))


@shardtune.command(params=_keys("source", "reference", "languages", "monolingual", "encoding", "max_length"))
@click.argument("bitext", required=False)
@click.option("-o", "--output", required=True, metavar="DIR", help="The model's folder.")
@click.option("--alignment", metavar="FILE", help="Your own links, source-target, a line for each pair.")
@click.option("--lm", metavar="FILE", help="Your own language model.")
@click.option("--order", type=_ORDER, help="The longest n-gram of the language model.  [default: 4]")
@click.option("--arpa", metavar="FILE", help="Write the language model here too, as ARPA.")
@click.option("-p", "--processes", type=click.IntRange(1), help="The most cores to use; by default all.")
def prepare(output: str, **flags: Any) -> None:
    """Build a translation model from BITEXT, or from --source and --reference, and write DIR/cdec.ini."""
    from pipeline.candidates.built import build_alone
    from pipeline.translation.model.prepare import Recipe

    parts = given({name: flags.pop(name) for name in ("order", "arpa", "processes")})
    conf = _conf(flags)
    build_alone(conf, Path(output), Recipe(conf.alignment, conf.lm, encoding=conf.encoding, **parts))


@shardtune.command(params=_keys("encoding"))
@click.argument("text")
@click.option("-o", "--output", required=True, metavar="FILE", help="Compressed as its suffix says; - prints it.")
@click.option("--order", type=_ORDER, default=4, show_default=True, help="The longest n-gram.")
def lm(text: str, output: str, order: int, **flags: Any) -> None:
    """Estimate an ARPA language model from TEXT, a tokenised sentence on each line."""
    from pipeline.translation.model.language_model import write_language_model_of_file

    write_language_model_of_file(text, output, order, _conf(flags).encoding)


@shardtune.command(params=_keys("lm", "scoring_model", "device", "subwords", "encoding"))
@click.argument("nbest")
@click.option("-w", "--weights", required=True, metavar="FILE", help="Weights tuned on such lists.")
@click.option("-c", "--conf", metavar="FILE", help="The configuration of that tuning, for its models and subwords.")
@click.option("--source", metavar="FILE", help="The sentences that the lists translate.")
@click.option("--format", "form", type=_FORMAT, help="By default text, or scores for candidates that have none.")
@click.option("--top", type=click.IntRange(1, 100_000), metavar="N", help="By default 1 as text, and else all.")
def rerank(nbest: str, weights: str, conf: str | None, **flags: Any) -> None:
    """Print the best candidates of each list in NBEST, or the scores of all."""
    from pipeline.nbest.rerank import rerank

    own: dict[str, Any] = {name: flags.pop(name) for name in ("source", "form", "top")} | {"device": _device(flags)}
    _print(rerank(nbest, weights, _conf(flags, conf), **own))


@shardtune.command(name="moses-weights", params=_keys("encoding"))
@click.argument("weights")
@click.option("--nbest", metavar="FILE", help="Lists, which say what the features are and how they are grouped.")
@click.option("--weight-file", metavar="FILE", help="Write the sparse weights here, for Moses's weight-file.")
def moses_weights(weights: str, nbest: str | None, weight_file: str | None, **flags: Any) -> None:
    """Print WEIGHTS as the [weight] section of a moses.ini has them."""
    from pipeline.nbest.moses import convert

    _print([convert(weights, nbest, weight_file, _conf(flags).encoding)])


def _numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FloatRange(0)(word, parameter, context) for word in text.split(",")]


@shardtune.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("-o", "--output", required=True, metavar="FILE", help="Its suffix chooses the format.")
@click.option("--weights", metavar="W,...", callback=_numbers, help="How much each file counts; by default all alike.")
def average(files: tuple[str, ...], output: str, weights: list[float] | None) -> None:
    """Average weight files, or checkpoints: .safetensors, .pt, .npz, or the folders of Hugging Face models."""
    from mixing.average import average_files

    average_files(files, output, weights)


@shardtune.command()
@click.argument("work_dirs", nargs=-1, required=True, metavar="WORK_DIR...")
@click.option("-o", "--output", default="report.html", show_default=True, metavar="FILE")
def report(work_dirs: tuple[str, ...], output: str) -> None:
    """Show one or more runs, finished or not, in one HTML file that works offline."""
    from pipeline.report.page import write_report

    write_report(work_dirs, output)


def main() -> None:
    console.run(shardtune)
