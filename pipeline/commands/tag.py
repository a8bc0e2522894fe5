"""`shardtune tag`."""

from typing import Any

import click

from pipeline.commands.subcommand import conf_of, flags_for, print_lines


@click.command(params=flags_for("encoding"))
@click.option("-c", "--config", required=True, metavar="DIR", help="The work folder of 'parallelize --tagged'.")
@click.option("-w", "--weights", metavar="FILE", help="By default the run's final ones.")
@click.option("--probabilities", is_flag=True, help="Print each tag's probability too.")
@click.argument("text", default="-")
def tag(config: str, weights: str | None, probabilities: bool, text: str, **flags: Any) -> None:
    """Print TEXT, by default standard input, with the tagger's labels.

    It has the form of the training text. Columns may lack the last one, which is then added.
    """
    from pipeline.tagging.tag import open_model, tagged

    print_lines(tagged(open_model(config, weights), text, conf_of(flags).encoding, probabilities))
