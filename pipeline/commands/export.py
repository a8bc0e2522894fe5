"""`shardtune export`."""

from pathlib import Path

import click

from pipeline.kinds import KINDS


@click.command()
@click.argument("work")
@click.option("-o", "--output", required=True, metavar="DIR", help="A new or empty folder.")
@click.option("-w", "--weights", metavar="FILE", help="By default the run's final ones.")
def export(work: str, output: str, weights: str | None) -> None:
    """Write the translator, tagger or ranker of the folder WORK alone, as a folder that -c takes."""
    from pipeline.run.export import export

    export(work, weights, Path(output), KINDS)
