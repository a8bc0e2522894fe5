"""`shardtune score`."""

from typing import Any

import click

from pipeline.commands.subcommand import conf_of, flags_for
from shards.options import Option

_OF_TEXT, _OF_RANKINGS = ("bleu", "chrf", "ter", "wer", "cer"), ("ndcg", "ndcg@K", "map", "map@K", "mrr", "mrr@K")
_METRIC = Option("", name="--metric", choices=_OF_TEXT + _OF_RANKINGS)


@click.command(params=flags_for("lowercase", "tokenize", "subwords", "encoding", "ids"))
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
    """Score HYPOTHESES. For BLEU, raw text is tokenised as by sacrebleu.

    For ndcg, map and mrr, HYPOTHESES has a score for each candidate of the lists in -r, or is a TREC run for its qrels.
    """
    from pipeline.lists.judged import score_rankings
    from pipeline.metrics.corpus import score_files

    of_text = {_METRIC.parse(name) in _OF_TEXT for name in metrics}
    if len(of_text) > 1:
        raise click.UsageError("metrics of text and of rankings take different files, so score them in two calls")
    scorer = score_files if of_text.pop() else score_rankings
    click.echo(scorer(hypotheses, [*references, *more_references], metrics, against, conf_of(flags)))
