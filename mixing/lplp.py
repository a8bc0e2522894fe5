"""The `lplp` command."""

import os
import sys

import click
import numpy as np

from mixing import _native, files, selection
from mixing.mean import Mixer, mix_selected
from mixing.norms import NORMS
from mixing.selection import Selection
from mixing.spaces import SparseSpace, holds_arrays
from mixing.weights import Weights
from shards import console, streams
from shards.errors import InputError
from shards.lines import UTF8, blocks


def mix_concatenated(chosen: Selection, shards: int, encoding: str) -> Weights:
    """Mix weight files that follow each other on standard input: the repeats of a name are its shards."""
    space, repeats = SparseSpace(), NORMS["l1"]()
    mixer = Mixer(space, chosen)
    for block in blocks("-", encoding):
        names, values = _native.parse_weights(*block)
        ids = space.names.add(names)
        mixer.add(ids, values)
        repeats.add(ids, np.ones(len(ids)))
    counts = repeats.result(len(space), shards)
    if not len(counts):
        raise InputError("standard input: no weights to mix")
    if counts.max() > shards:
        name = space.name(int(counts.argmax()))
        raise InputError(f"standard input: '{name}' stands {counts.max():.0f} times, but N is only {shards}")
    mixed: Weights = mixer.mean(shards, shards)
    return mixed


@click.command(context_settings=console.CONTEXT)
@click.argument("words", nargs=-1, required=True, metavar="NORM select_k|cut AMOUNT [N] [FILE]...")
@click.option("-o", "--output", default="-", metavar="FILE", help="Write here, compressed as the suffix says.")
@click.option("--encoding", default=UTF8, help="The encoding of the input.")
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
