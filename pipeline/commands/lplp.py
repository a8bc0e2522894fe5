"""The `lplp` command."""

import os
import sys

import click

from mixing import files, selection
from mixing.concatenated import mix_concatenated
from mixing.mean import mix_selected
from mixing.spaces import holds_arrays
from shards import console, streams
from shards.errors import InputError
from shards.lines import UTF8


@click.command(context_settings=console.CONTEXT)
@click.argument("words", nargs=-1, required=True, metavar="NORM select_k|cut AMOUNT [N] [FILE]...")
@click.option("-o", "--output", default="-", metavar="FILE", help="Write here, compressed as the suffix says.")
@click.option("--encoding", default=UTF8, help="The encoding of the input. What shardtune writes is always UTF-8.")
def lplp(words: tuple[str, ...], output: str, encoding: str) -> None:
    """Average the weights of N shards, and keep the features with the largest norm.

    \b
      lplp NORM select_k K N                keep the K largest
      lplp NORM cut THRESHOLD N             keep those of at least THRESHOLD
      lplp NAMES_FILE feature_names -- N    keep those named

    NORM is l0, l1, l2, linfty, mean or median. The weight files are read concatenated from standard input,
    or named at the end, one for each shard; then N may be left out.
    """
    split = 2 if words[1:2] == ("feature_names",) else 3
    chosen, rest = selection.parse(" ".join(words[:split]), encoding), list(words[split:])
    shards = int(rest.pop(0)) if rest and rest[0].isdecimal() else len(rest)
    if shards < 1:
        raise InputError("name the weight files, or give N, the number of shards on standard input")
    if rest and shards != len(rest):
        raise InputError(f"N is {shards}, but {len(rest)} file(s) are named: {', '.join(rest[:3])}")
    streams.check_writable(output)
    names_files = [chosen.path] if isinstance(chosen, selection.Named) else []
    streams.check_not_input(output, (rest or ["-"]) + names_files)
    if rest:
        mixed = mix_selected((files.load(path, encoding=encoding) for path in rest), chosen)
    elif os.isatty(sys.stdin.fileno()):
        raise InputError("pipe the weight files to standard input, or name them")
    else:
        mixed = mix_concatenated(chosen, shards, encoding)
    if holds_arrays(mixed):
        files.save(mixed, output)
    else:
        streams.write(output, files.as_text(mixed, "\t"))


def main() -> None:
    console.run(lplp)
