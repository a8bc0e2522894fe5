"""Estimating a language model, for a translation model or from plain text."""

import logging
from collections.abc import Sequence

from pipeline import _native
from pipeline.translation.model.folder import is_same_file
from pipeline.translation.text.signs import warn_if_raw
from shards import streams
from shards.bitext import add_lines
from shards.corpus import Corpus
from shards.errors import InputError, bad_line

log = logging.getLogger("shardtune")

DEFAULT_ORDER = 4


def check_output(output: str, inputs: Sequence[str]) -> None:
    """Refuse a place for an ARPA file that cannot be written, or that is one of the inputs."""
    if output != "-" and any(path != "-" and is_same_file(path, output) for path in inputs):
        raise InputError(f"{output}: is an input, and would be lost; write the language model to another file")
    streams.check_writable(output)


def refuse_bitext(text: Corpus) -> None:
    if any(b"|||" in block for block in text.text()):
        for line in text:
            if b"|||" in line.text.split():
                raise bad_line(text.name, line.id + 1, "'|||' marks a bitext; give the sentences of one language")


def joined_text(target: _native.Side, monolingual: Sequence[Corpus]) -> _native.Side:
    """A bitext's target side, and then those lines of the monolingual text that are not among its sentences.

    Leave-one-out takes away only the bitext's copies of a sentence, so any other copy would give the sentence away.
    """
    if not monolingual:
        return target
    joined = _native.JoinedText(target)
    for text in monolingual:
        if repeats := sum(map(joined.add, text.text())):
            log.info("note: %s: %d line(s) are in the bitext too, and are counted only there", text.name, repeats)
    return joined.text


def estimate(text: _native.Side, order: int, arpa: str | None) -> _native.Estimator:
    """Count the text, and write the language model to `arpa`, if that is given."""
    estimator = _native.Estimator(text, order)
    if orders := ", ".join(map(str, estimator.fixed_orders)):
        log.info("note: too little text to estimate the discounts of order %s; they are fixed at 0.5, 1, 1.5", orders)
    if arpa:
        with streams.writing(arpa) as write:
            estimator.write_arpa(write)
    return estimator


def write_language_model(text: Corpus, output: str, order: int = DEFAULT_ORDER) -> None:
    """Write an ARPA model of tokenised lines. The corpus is named after its file, which is never replaced."""
    check_output(output, [text.name])
    refuse_bitext(text)
    estimate(joined_text(_native.Side(), [text]), order, output)


def write_language_model_of_file(path: str, output: str, order: int, encoding: str) -> None:
    """`shardtune lm`."""
    check_output(output, [path])
    with Corpus(streams.label(path)) as text:
        add_lines(text, path, encoding)
        warn_if_raw(text, "tokenise it, or give it to 'shardtune prepare --languages SRC-TGT' as --monolingual")
        write_language_model(text, output, order)
