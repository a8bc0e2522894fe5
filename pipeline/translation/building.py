"""`shardtune prepare` and `shardtune lm`: from the user's files to a translation model or a language model."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from pipeline.config.settings import Conf
from pipeline.translation.model.language_model import check_output, write_language_model
from pipeline.translation.model.prepare import Recipe, check_recipe, prepare_model
from pipeline.translation.text import reading
from pipeline.translation.text.codes import parse_languages
from pipeline.translation.text.conventions import Conventions
from pipeline.translation.text.signs import warn_if_raw
from shards import streams
from shards.bitext import add_bitext, add_lines, parallel_blocks
from shards.corpus import Corpus
from shards.errors import InputError
from shards.executors.protocol import usable_cores
from shards.lines import blocks


def _read_tokens(conf: Conf, corpus: Corpus, texts: Sequence[Corpus], monolingual: Sequence[str]) -> None:
    pairs = (
        blocks(conf.bitext, conf.encoding)
        if conf.bitext
        else parallel_blocks(conf.source, conf.reference, conf.encoding)
    )
    add_bitext(corpus, pairs, corpus.name, conf.max_length, needs_source=True)
    for text, path in zip(texts, monolingual, strict=True):
        add_lines(text, path, conf.encoding)
    for text in (corpus, *texts):
        warn_if_raw(text)


def _read_raw(
    conf: Conf, languages: str, corpus: Corpus, texts: Sequence[Corpus], monolingual: Sequence[str], processes: int
) -> Conventions:
    codes = parse_languages(languages)
    with ExitStack() as stack:
        if conf.bitext:
            pairs = stack.enter_context(closing(reading.read_bitext(conf.bitext, conf.encoding)))
        else:
            pairs = stack.enter_context(
                closing(reading.read_parallel(conf.source or "", conf.reference, conf.encoding))
            )
        files = [stack.enter_context(closing(reading.read_monolingual(path, conf.encoding))) for path in monolingual]
        conventions = reading.learn_conventions(codes, [pairs])
        reading.add_pairs(corpus, pairs, conventions, "training", conf.max_length, processes)
        for text, file in zip(texts, files, strict=True):
            reading.add_monolingual(text, file, conventions, processes)
    return conventions


def build_model(conf: Conf, languages: str | None, monolingual: Sequence[str], root: Path, recipe: Recipe) -> Path:
    """Prepare the translation model of the bitext, or the parallel files, that `conf` names. Returns its cdec.ini."""
    if bool(conf.bitext) == bool(conf.source or conf.reference) or bool(conf.source) != bool(conf.reference):
        raise InputError("name either a BITEXT, or --source and --reference")
    if languages and recipe.alignment:
        raise InputError("--alignment links your own tokens, but --languages splits the text anew; keep one of them")
    first = conf.bitext or conf.source or ""
    with ExitStack() as stack:
        corpus, *texts = (stack.enter_context(Corpus(streams.label(path))) for path in (first, *monolingual))
        recipe = replace(recipe, monolingual=tuple(texts))
        check_recipe(root, recipe, [first, *conf.reference, *monolingual])
        if languages is None:
            _read_tokens(conf, corpus, texts, monolingual)
        else:
            conventions = _read_raw(conf, languages, corpus, texts, monolingual, recipe.processes or usable_cores())
            recipe = replace(recipe, raw_text=conventions.to_bytes())
        return prepare_model(corpus, root, recipe)


def build_language_model(path: str, output: str, order: int, encoding: str) -> None:
    check_output(output, [path])
    with Corpus(streams.label(path)) as text:
        add_lines(text, path, encoding)
        warn_if_raw(text, "tokenise it, or give it to 'shardtune prepare --languages SRC-TGT' as --monolingual")
        write_language_model(text, output, order)
