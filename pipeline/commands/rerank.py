"""`shardtune rerank` and `moses-weights`."""

from pathlib import Path
from typing import Any

import click

from pipeline.commands.flags import given
from pipeline.commands.subcommand import conf_of, device_of, flags_for, print_lines

_FORMAT = click.Choice(["text", "scores", "jsonl", "trec"])


@click.command(params=flags_for("lm", "scoring_model", "device", "subwords", "encoding", "ids"))
@click.argument("nbest")
@click.option("-w", "--weights", metavar="FILE", help="Weights tuned on such lists; by default those of the folder.")
@click.option("-c", "--conf", metavar="PATH", help="An exported or work folder, or the configuration of that tuning.")
@click.option("--source", metavar="FILE", help="The sentences that the lists translate.")
@click.option("--format", "form", type=_FORMAT, help="By default text, or scores for candidates that have none.")
@click.option("--top", type=click.IntRange(1, 100_000), metavar="N", help="By default 1 as text, and else all.")
def rerank(nbest: str, weights: str | None, conf: str | None, **flags: Any) -> None:
    """Print the best candidates of each list in NBEST, or the scores of all."""
    from pipeline.lists.export import open_ranker
    from pipeline.lists.rerank import rerank

    own: dict[str, Any] = {name: flags.pop(name) for name in ("source", "form", "top")} | {"device": device_of(flags)}
    if conf and Path(conf).is_dir():
        weights, options = open_ranker(conf, weights, has_lm=bool(flags["lm"]))
        conf, flags = None, options | given(flags)
    if not weights:
        raise click.UsageError("name the weights with -w, or their folder with -c")
    print_lines(rerank(nbest, weights, conf_of(flags, conf), **own))


@click.command(name="moses-weights", params=flags_for("encoding"))
@click.argument("weights")
@click.option("--nbest", metavar="FILE", help="Lists, which say what the features are and how they are grouped.")
@click.option("--weight-file", metavar="FILE", help="Write the sparse weights here, for Moses's weight-file.")
def moses_weights(weights: str, nbest: str | None, weight_file: str | None, **flags: Any) -> None:
    """Print WEIGHTS as the [weight] section of a moses.ini has them."""
    from pipeline.lists.moses import convert

    print_lines([convert(weights, nbest, weight_file, conf_of(flags).encoding)])
