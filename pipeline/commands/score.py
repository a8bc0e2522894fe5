"""`shardtune score`."""

from pkgutil import resolve_name
from typing import Any

import click

from pipeline.commands.subcommand import conf_of, flags_for
from shards.options import Option

_OF_TEXT, _OF_RANKINGS = ("bleu", "chrf", "ter", "wer", "cer"), ("ndcg", "ndcg@K", "map", "map@K", "mrr", "mrr@K")
_OF_TAGS = ("accuracy", "f1")
_TEXT, _RANKINGS = "pipeline.metrics.corpus:score_files", "pipeline.lists.judged:score_rankings"
_TAGS = "pipeline.tagging.scoring:score_tags"
_METRIC = Option("", name="--metric", choices=_OF_TEXT + _OF_RANKINGS + _OF_TAGS)


@click.command(params=flags_for("lowercase", "tokenize", "subwords", "encoding", "ids", "label", "tagged_format"))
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
    For accuracy and f1, both are tagged text.
    """
    known = map(_METRIC.parse, metrics)
    scorers = {_TEXT if name in _OF_TEXT else _TAGS if name in _OF_TAGS else _RANKINGS for name in known}
    if len(scorers) > 1:
        raise click.UsageError(
            "metrics of text, of rankings and of tags take different files, so score them in two calls"
        )
    scorer = resolve_name(scorers.pop())
    click.echo(scorer(hypotheses, [*references, *more_references], metrics, against, conf_of(flags)))
