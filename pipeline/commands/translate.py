"""`shardtune translate`, `prepare` and `lm`."""

from pathlib import Path
from typing import Any

import click

from pipeline.commands.flags import given
from pipeline.commands.subcommand import conf_of, device_of, flags_for, print_lines

_ORDER = click.IntRange(1, 12)


@click.command(params=flags_for("encoding", "max_length", "device", "protect"))
@click.option(
    "-c", "--config", required=True, metavar="PATH", help="An exported, work or model's folder, or a cdec.ini."
)
@click.option("-w", "--weights", metavar="FILE", help="By default the run's final ones, or those of the cdec.ini.")
@click.option("-k", type=click.IntRange(1, 100_000), help="Write lists of so many distinct translations.")
@click.option("-p", "--processes", type=click.IntRange(1), default=1, help="Sentences at once.")
@click.option("--glossary", metavar="FILE", help="Lines of a source term, a tab and the translation that it gets.")
@click.argument("source", default="-")
def translate(config: str, weights: str | None, processes: int, source: str, **flags: Any) -> None:
    """Translate SOURCE, by default standard input, line by line.

    A model that was built with --languages takes and gives raw text. Any other takes and gives tokens.
    """
    from pipeline.translation.translate import Engine

    own: dict[str, Any] = {name: flags.pop(name) for name in ("k", "glossary")} | {"device": device_of(flags)}
    print_lines(Engine(config, weights, conf_of(flags), **own).translate_file(source, processes))


@click.command(params=flags_for("source", "reference", "languages", "monolingual", "protect", "encoding", "max_length"))
@click.argument("bitext", required=False)
@click.option("-o", "--output", required=True, metavar="DIR", help="The model's folder.")
@click.option("--alignment", metavar="FILE", help="Your own links, source-target, a line for each pair.")
@click.option("--lm", metavar="FILE", help="Your own language model.")
@click.option("--order", type=_ORDER, help="The longest n-gram of the language model.  [default: 4]")
@click.option("--arpa", metavar="FILE", help="Write the language model here too, as ARPA.")
@click.option("-p", "--processes", type=click.IntRange(1), help="The most cores to use; by default all.")
def prepare(output: str, **flags: Any) -> None:
    """Build a translation model from BITEXT, or from --source and --reference, and write DIR/cdec.ini."""
    from pipeline.translation.built import build_alone
    from pipeline.translation.model.prepare import Recipe

    parts = given({name: flags.pop(name) for name in ("order", "arpa", "processes")})
    conf = conf_of(flags)
    build_alone(conf, Path(output), Recipe(conf.alignment, conf.lm, encoding=conf.encoding, **parts))


@click.command(params=flags_for("encoding"))
@click.argument("text")
@click.option("-o", "--output", required=True, metavar="FILE", help="Compressed as its suffix says; - prints it.")
@click.option("--order", type=_ORDER, default=4, show_default=True, help="The longest n-gram.")
def lm(text: str, output: str, order: int, **flags: Any) -> None:
    """Estimate an ARPA language model from TEXT, a tokenised sentence on each line."""
    from pipeline.translation.model.language_model import write_language_model_of_file

    write_language_model_of_file(text, output, order, conf_of(flags).encoding)
