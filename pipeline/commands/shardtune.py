"""The `shardtune` command."""

import click

from pipeline.commands.average import average
from pipeline.commands.export import export
from pipeline.commands.report import report
from pipeline.commands.rerank import moses_weights, rerank
from pipeline.commands.score import score
from pipeline.commands.tag import tag
from pipeline.commands.translate import lm, prepare, translate
from shards import console

_COMMANDS = [average, export, lm, moses_weights, prepare, report, rerank, score, tag, translate]


@click.group(context_settings=console.CONTEXT, commands=_COMMANDS)
@click.version_option(package_name="shardtune")
def shardtune() -> None:
    """Prepare, use and inspect the models that `parallelize` tunes."""


def main() -> None:
    console.run(shardtune)
