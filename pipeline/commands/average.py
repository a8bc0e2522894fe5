"""`shardtune average`."""

import click


def _numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> list[float] | None:
    return None if text is None else [click.FloatRange(0)(word, parameter, context) for word in text.split(",")]


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("-o", "--output", required=True, metavar="FILE", help="Its suffix chooses the format.")
@click.option("--weights", metavar="W,...", callback=_numbers, help="How much each file counts; by default all alike.")
def average(files: tuple[str, ...], output: str, weights: list[float] | None) -> None:
    """Average weight files, or checkpoints: .safetensors, .pt, .npz, or the folders of Hugging Face models."""
    from mixing.average import average_files

    average_files(files, output, weights)
