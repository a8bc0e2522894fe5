"""Estimating a language model, for a translation model or from plain text."""

import logging
from collections.abc import Sequence

from pipeline import _native
from pipeline.translation.text.signs import warn_if_raw
from shards import access, streams
from shards.bitext import add_lines
from shards.corpus import Corpus
from shards.errors import bad_line

log = logging.getLogger("shardtune")

DEFAULT_ORDER = 4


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


def write_language_model_of_file(path: str, output: str, order: int, encoding: str) -> None:
    """`shardtune lm`."""
    streams.check_writable(output)
    streams.check_not_input(output, [path])
    with Corpus(streams.label(path)) as text, access.like([path], output):
        add_lines(text, path, encoding)
        warn_if_raw(text, "tokenise it, or give it to 'shardtune prepare --languages SRC-TGT' as --monolingual")
        refuse_bitext(text)
        estimate(joined_text(_native.Side(), [text]), order, output)
