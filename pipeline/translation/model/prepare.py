"""Building the parts of a model that its folder lacks."""

import codecs
import itertools
import logging
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pipeline import _native
from pipeline.lm.files import read_tables
from pipeline.metrics.preparation import looks_cased, looks_untokenised, share
from pipeline.translation.model.align import estimate_alignment, read_alignment
from pipeline.translation.model.folder import ModelFolder
from pipeline.work import digests
from shards import flatfile, streams
from shards.bitext import Sentence, add_bitext
from shards.corpus import Corpus
from shards.errors import InputError
from shards.executors.protocol import usable_cores
from shards.flatfile import Tables
from shards.lines import UTF8, blocks

log = logging.getLogger("shardtune")

Part = tuple[dict[str, Any], Tables]

_CLASSES, _CLASS_ORDER = 150, 5


@dataclass(frozen=True)
class Recipe:
    alignment: str | None = None
    lm: str | None = None
    order: int = 4
    arpa: str | None = None  # where to write the language model as text
    encoding: str = UTF8


def _numbered(corpus: Corpus) -> _native.NumberedBitext:
    bitext, done = _native.NumberedBitext(), 0
    for block in corpus.text():
        bitext.add(block, corpus.ids[done:])
        done += block.count(b"\n")
    if bitext.too_long:
        message = "%s: %d pair(s) with more than %d words on a side are left out of the model"
        log.warning(message, corpus.name, bitext.too_long, _native.MAX_MODEL_WORDS)
    if not len(bitext):
        raise InputError(f"{corpus.name}: no pair is short enough for a model")
    return bitext


def _language_model(bitext: _native.NumberedBitext, corpus_digest: str, recipe: Recipe) -> Part:
    if recipe.lm:
        return read_tables(recipe.lm, recipe.encoding)
    estimator = _native.Estimator(bitext.target, recipe.order)
    if orders := ", ".join(map(str, estimator.fixed_orders)):
        log.info("note: too little text to estimate the discounts of order %s; they are fixed at 0.5, 1, 1.5", orders)
    if recipe.arpa:
        with streams.writing(recipe.arpa) as write:
            estimator.write_arpa(write)
    return {"kind": "counts", "order": recipe.order, "corpus": corpus_digest}, estimator.tables()


def _class_model(bitext: _native.NumberedBitext, corpus_digest: str) -> tuple[Part, bytes]:
    """Also the class map. Its byte order mark keeps it UTF-8 under any `--encoding`."""
    classes = _native.WordClasses(bitext.target, _CLASSES)
    members = codecs.BOM_UTF8 + classes.members
    about = {"kind": "counts", "order": _CLASS_ORDER, "corpus": corpus_digest, "classes": digests.of_bytes(members)}
    return (about, _native.Estimator(classes.text, _CLASS_ORDER).tables()), members


def _index(corpus: Corpus, bitext: _native.NumberedBitext, recipe: Recipe, pool: Executor) -> tuple[Part, bytes]:
    if recipe.alignment:
        alignment = read_alignment(bitext, corpus.input_lines, recipe.alignment)
    else:
        log.info("aligning %d sentence pairs", len(bitext))
        alignment = estimate_alignment(bitext, pool)
    sources = [Sentence.of(line).source for line in itertools.islice(corpus, 2000)]
    forms = {"cased": share(sources, looks_cased), "untokenised": share(sources, looks_untokenised)}
    about = {"kind": "index", "corpus": corpus.digest(), **forms}
    return (about, _native.build_index(bitext, alignment)), alignment.text(bitext, corpus.input_lines)


def _is_whole(path: Path) -> bool:
    try:
        return bool(flatfile.load(path))
    except InputError:
        return False


def _build_missing(corpus: Corpus, folder: ModelFolder, recipe: Recipe) -> bool:
    """Returns whether a part was missing. Nothing is written until all inputs have been read."""
    needs_index, needs_lm = not _is_whole(folder.index), not _is_whole(folder.lm) or bool(recipe.arpa)
    needs_classes = folder.uses_classes and not (_is_whole(folder.class_lm) and folder.classes.exists())
    if not (needs_index or needs_lm or needs_classes):
        return False
    bitext, digest = _numbered(corpus), corpus.digest()
    with ThreadPoolExecutor(usable_cores()) as pool:
        estimating = pool.submit(_language_model, bitext, digest, recipe) if needs_lm else None
        clustering = pool.submit(_class_model, bitext, digest) if needs_classes else None
        index = _index(corpus, bitext, recipe, pool) if needs_index else None
        lm, classes = estimating and estimating.result(), clustering and clustering.result()
    folder.root.mkdir(parents=True, exist_ok=True)
    if lm:
        flatfile.save(folder.lm, *lm)
    if classes:
        streams.write(folder.classes, classes[1])
        flatfile.save(folder.class_lm, *classes[0])
    if index:
        streams.write(folder.alignment, index[1])
        flatfile.save(folder.index, *index[0])
    return True


def prepare_model(corpus: Corpus, root: Path, recipe: Recipe) -> Path:
    """Returns the model's cdec.ini."""
    began, digest = time.monotonic(), corpus.digest()
    links = digests.of_file(recipe.alignment) if recipe.alignment else ""
    lm_digest = digests.of_file(recipe.lm) if recipe.lm else digests.of_parts([digest, str(recipe.order)])
    folder = ModelFolder(root, digests.of_parts([digest, links]), lm_digest)
    folder.refuse_foreign()
    if _build_missing(corpus, folder, recipe):
        log.info("prepared the model in %.1f s: %s", time.monotonic() - began, folder.ini)
    else:
        log.info("reusing the model %s", folder.ini)
    folder.publish()
    return folder.ini


def prepare_file(path: str, root: Path, recipe: Recipe, max_length: int) -> Path:
    if recipe.arpa and recipe.lm:
        raise InputError("--arpa writes the language model that is estimated, but --lm gives your own")
    if recipe.arpa and Path(recipe.arpa).parent == root:
        root.mkdir(parents=True, exist_ok=True)
    streams.check_writable(recipe.arpa or "-")
    with Corpus(streams.label(path)) as corpus, ExitStack() as stack:
        alignment, lm = (
            file and stack.enter_context(streams.rereadable(file)) for file in (recipe.alignment, recipe.lm)
        )
        recipe = replace(recipe, alignment=alignment, lm=lm)
        add_bitext(corpus, blocks(path, recipe.encoding), corpus.name, max_length, needs_source=True)
        return prepare_model(corpus, root, recipe)
