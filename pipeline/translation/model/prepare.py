"""Building the parts of a translation model that its folder lacks."""

import codecs
import itertools
import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline import _native
from pipeline.lm.files import read_tables
from pipeline.metrics.preparation import looks_cased, looks_untokenised, share
from pipeline.run import digests
from pipeline.translation.model import language_model
from pipeline.translation.model.align import ALIGNER, estimate_alignment, read_alignment
from pipeline.translation.model.folder import ModelFolder, belongs_to_model, refuse_unusable
from pipeline.translation.model.texts import note_written
from pipeline.translation.model.verification import verify
from shards import access, flatfile, streams
from shards.bitext import Sentence
from shards.corpus import Corpus
from shards.errors import InputError
from shards.executors.protocol import usable_cores
from shards.flatfile import Tables
from shards.lines import UTF8

log = logging.getLogger("shardtune")

_TARGET_CLASSES, _SOURCE_CLASSES, _CLASS_ORDER = 150, 64, 5


@dataclass(frozen=True)
class Recipe:
    """How a translation model is made of a bitext."""

    alignment: str | None = None  # the user's own links
    lm: str | None = None  # the user's own language model
    order: int = language_model.DEFAULT_ORDER
    arpa: str | None = None  # where to write the language model as text
    encoding: str = UTF8
    processes: int | None = None  # the most cores to use, by default all; the result is the same for any number
    monolingual: tuple[Corpus, ...] = ()  # more tokenised target text for the language model, a corpus for each file
    raw_text: bytes | None = None  # what turns raw text into the bitext's words and back; it is stored with the model

    @property
    def own_files(self) -> list[str]:
        return [path for path in (self.alignment, self.lm) if path]


def _is_whole(path: Path) -> bool:
    try:
        verify(path)
        return path.exists() if path.suffix == ".txt" else bool(flatfile.load(path))
    except InputError:
        if path.exists():
            log.warning("%s: is damaged, so it is made again", path)
        return False


def _holds(path: Path, content: bytes) -> bool:
    try:
        return b"".join(streams.chunks(path)) == content
    except InputError:
        return False


class _Builder:
    """Makes the parts one after the other, so that their memory does not add up, and saves each as it is done."""

    def __init__(self, corpus: Corpus, folder: ModelFolder, recipe: Recipe, loose_edges: bool) -> None:
        self._corpus, self._folder, self._recipe = corpus, folder, recipe
        self._loose_edges = loose_edges  # whether a phrase may begin or end on a source word without a link
        self._own_alignment: _native.Alignment | None = None
        self._own_lm: tuple[dict[str, Any], Tables] | None = None

    def build_missing(self) -> bool:
        """Returns whether a part was missing. Nothing is written until all inputs have been read."""
        folder, recipe = self._folder, self._recipe
        needs_lm = bool(recipe.arpa) or not _is_whole(folder.lm)
        needs_index = not _is_whole(folder.index)
        needs_classes = folder.uses(folder.class_lm) and not (_is_whole(folder.class_lm) and _is_whole(folder.classes))
        needs_source_classes = folder.uses(folder.source_classes) and not _is_whole(folder.source_classes)
        stages = [
            (needs_lm, "the language model", self._save_language_model),
            (needs_index, "the word alignment and the index", self._save_index),
            (needs_classes, "the target's word classes and their language model", self._save_class_model),
            (needs_source_classes, "the source's word classes", self._save_source_classes),
        ]
        missing = [(title, save) for is_needed, title, save in stages if is_needed]
        if not missing:
            self._save_raw_text()
            return False
        pairs = len(self._bitext)
        if needs_index and recipe.alignment:
            self._own_alignment = read_alignment(self._bitext, self._corpus.input_lines, recipe.alignment)
        if needs_lm and recipe.lm:
            self._own_lm = read_tables(recipe.lm, recipe.encoding)
        access.make_folder(folder.root)
        self._save_raw_text()
        for number, (title, save) in enumerate(missing, 1):
            log.info("preparing %d pairs, stage %d of %d: %s", pairs, number, len(missing), title)
            save()
        return True

    @cached_property
    def _bitext(self) -> _native.NumberedBitext:
        corpus, bitext, done = self._corpus, _native.NumberedBitext(), 0
        for block in corpus.text():
            bitext.add(block, corpus.ids[done:])
            done += block.count(b"\n")
        if bitext.too_long:
            message = "%s: %d pair(s) with more than %d words on a side are left out of the model"
            log.warning(message, corpus.name, bitext.too_long, _native.MAX_MODEL_WORDS)
        if not len(bitext):
            raise InputError(f"{corpus.name}: no pair is short enough for a model")
        return bitext

    def _save_raw_text(self) -> None:
        path, content = self._folder.raw_text, self._recipe.raw_text
        if path and content is not None and not _holds(path, content):
            streams.write(path, content)

    def _save_language_model(self) -> None:
        recipe = self._recipe
        if self._own_lm:
            flatfile.save(self._folder.lm, *self._own_lm)
            self._own_lm = None
            return
        text = language_model.joined_text(self._bitext.target, recipe.monolingual)
        tables = language_model.estimate(text, recipe.order, recipe.arpa).tables()
        about = {"kind": "counts", "order": recipe.order, "corpus": self._corpus.digest()}
        flatfile.save(self._folder.lm, about, tables)

    def _alignment(self) -> _native.Alignment:
        """The user's links, or those that an earlier call saved, or new ones."""
        path, lines, alignment = self._folder.alignment, self._corpus.input_lines, self._own_alignment
        if alignment is None and path.exists():
            try:
                return read_alignment(self._bitext, lines, str(path))
            except InputError as error:
                log.warning("%s; the bitext is aligned again", error)
        if alignment is None:
            alignment = estimate_alignment(self._bitext, self._recipe.processes or usable_cores())
        streams.write(path, alignment.text(self._bitext, lines))
        return alignment

    def _save_index(self) -> None:
        sources = [Sentence.of(line).source for line in itertools.islice(self._corpus, 2000)]
        forms = {"cased": share(sources, looks_cased), "untokenised": share(sources, looks_untokenised)}
        about = {"kind": "index", "corpus": self._corpus.digest(), **forms}
        tables = _native.build_index(self._bitext, self._alignment(), self._loose_edges)
        flatfile.save(self._folder.index, about, tables)

    def _save_classes(self, words: _native.Side, count: int, path: Path) -> _native.WordClasses:
        classes = _native.WordClasses(words, count)
        streams.write(path, codecs.BOM_UTF8 + classes.members)  # the mark keeps it UTF-8 under any --encoding
        note_written(path)
        return classes

    def _save_class_model(self) -> None:
        folder = self._folder
        classes = self._save_classes(self._bitext.target, _TARGET_CLASSES, folder.classes)
        about = {"kind": "counts", "order": _CLASS_ORDER, "corpus": self._corpus.digest()}
        about["classes"] = digests.of_file(folder.classes)
        flatfile.save(folder.class_lm, about, _native.Estimator(classes.text, _CLASS_ORDER).tables())

    def _save_source_classes(self) -> None:
        self._save_classes(self._bitext.source, _SOURCE_CLASSES, self._folder.source_classes)


def check_recipe(root: Path, recipe: Recipe, inputs: Sequence[str] = ()) -> None:
    """Refuse what cannot work, or would lose a file. `inputs` are the files that the text comes from."""
    if recipe.lm and recipe.arpa:
        raise InputError("--arpa writes the language model that is estimated, but --lm gives your own")
    if recipe.lm and recipe.monolingual:
        raise InputError("--monolingual adds to the language model that is estimated, but --lm gives your own")
    refuse_unusable(root)
    if not recipe.arpa:
        return
    if belongs_to_model(Path(recipe.arpa), root):
        raise InputError(f"--arpa {recipe.arpa}: the model needs this name for itself; choose another")
    if root.exists() or Path(recipe.arpa).resolve().parent != root.resolve():
        texts = [text.name for text in recipe.monolingual]
        streams.check_writable(recipe.arpa)
        streams.check_not_input(recipe.arpa, [*inputs, *recipe.own_files, *texts])


def _folder(corpus: Corpus, root: Path, recipe: Recipe) -> tuple[ModelFolder, bool]:
    """Where the parts go, and whether the index has loose edges, which suit the sparse links of our aligner."""
    digest = corpus.digest()
    links = digests.of_file(recipe.alignment) if recipe.alignment else ""
    if recipe.lm:
        lm_digest = digests.of_file(recipe.lm)
    else:
        lm_digest = digests.of_parts([digest, str(recipe.order), *(text.digest() for text in recipe.monolingual)])
    text_digest = None if recipe.raw_text is None else digests.of_bytes(recipe.raw_text)
    tight = ModelFolder(root, digests.of_parts([digest, links]), lm_digest, text_digest)
    # Format 1 had another aligner, whose index has this name too. Such a model stays while its links are there.
    if recipe.alignment or (tight.is_published and (tight.alignment.exists() or _is_whole(tight.index))):
        return tight, False
    return ModelFolder(root, digests.of_parts([digest, ALIGNER]), lm_digest, text_digest), True


def prepare_model(corpus: Corpus, root: Path, recipe: Recipe) -> Path:
    """Build the translation model of a bitext in `root`, as far as it is not there yet. Returns its cdec.ini."""
    began = time.monotonic()
    check_recipe(root, recipe, [corpus.name])
    for text in recipe.monolingual:
        language_model.refuse_bitext(text)
    with ExitStack() as stack:  # the user's alignment and language model may be pipes
        alignment, lm = (
            file and stack.enter_context(streams.rereadable(file)) for file in (recipe.alignment, recipe.lm)
        )
        rereadable = replace(recipe, alignment=alignment, lm=lm)
        folder, loose_edges = _folder(corpus, root, rereadable)
        has_built = _Builder(corpus, folder, rereadable, loose_edges).build_missing()
    folder.publish(recipe.own_files)
    if has_built:
        log.info("prepared the model in %.1f s: %s", time.monotonic() - began, folder.ini)
    else:
        log.info("reusing the model %s", folder.ini)
    return folder.ini
