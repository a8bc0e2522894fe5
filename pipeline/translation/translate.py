"""Translating a file with fixed weights."""

import collections
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path

import mixing
from mixing.spaces import SparseSpace
from pipeline.config.settings import Conf
from pipeline.lm.files import open_model
from pipeline.metrics.preparation import looks_cased, looks_untokenised
from pipeline.rows import features_text
from pipeline.translation.decoder.decoder import Decoder
from pipeline.translation.decoder.ini import read_ini
from pipeline.translation.decoder.markup import parse_segment
from shards import flatfile, streams
from shards.errors import InputError, bad_line
from shards.lines import lines

log = logging.getLogger("shardtune")

_FORMS = {"cased": (looks_cased, "lowercase"), "untokenised": (looks_untokenised, "tokenise")}


class Translator:
    """Each thread has a decoder of its own; the search runs without the GIL."""

    def __init__(self, config: str, weights: str | None, k: int | None, conf: Conf) -> None:
        self._ini = read_ini(str(Path(config, "cdec.ini")) if Path(config).is_dir() else config, conf.encoding)
        if not (weights := weights or self._ini.weights):
            log.warning("no weights are given, with -w or in %s, so all are zero", config)
        self._weights = mixing.load(weights, encoding=conf.encoding) if weights else mixing.Weights()
        self._k, self._conf, self._local = k, conf, threading.local()
        corpus = flatfile.load(self._ini.corpus_index)[0] if self._ini.corpus_index else {}
        self._foreign_forms = [form for form in _FORMS if corpus.get(form, 1.0) < 0.05]
        self._open_model = cache(lambda path: open_model(path, conf.encoding))
        # Made now, so that bad files are refused before any input is read.
        self._first = [Decoder(self._ini, conf.encoding, self._open_model)]

    def _load(self) -> None:
        try:
            self._local.decoder = self._first.pop()
        except IndexError:
            self._local.decoder = Decoder(self._ini, self._conf.encoding, self._open_model)
        self._local.space = SparseSpace()
        self._local.weights = self._local.space.locate(self._weights)[1]

    def _translate(self, number: int, line: bytes, file: str) -> bytes:
        if not hasattr(self._local, "decoder"):
            self._load()
        try:
            segment = parse_segment(line, file)
        except InputError as error:
            raise bad_line(file, number + 1, str(error)) from None
        words, names, weights = segment.words.split(), self._local.space.names, self._local.weights
        if len(words) > self._conf.max_length:
            message = "%s, line %d: is copied, as it has more than --max-length %d words"
            log.warning(message, file, number + 1, self._conf.max_length)
            return self._plain(number, b" ".join(words))
        decoder: Decoder = self._local.decoder
        texts, features = decoder.decode(segment, names, weights, self._k or 1)
        if not features.rows:
            if words:
                log.warning("%s, line %d: no parse; try add_pass_through_rules=true", file, number + 1)
            return self._plain(number, b"")
        if self._k is None:
            return texts.text(0) + b"\n"
        return b"".join(
            b"%d ||| %s ||| %s ||| %a\n" % (number, texts.text(row), features_text(names, *features.row(row)), score)
            for row, score in enumerate(features.scores(weights).tolist())
        )

    def _plain(self, number: int, text: bytes) -> bytes:
        return text + b"\n" if self._k is None else b"%d ||| %s |||  ||| 0\n" % (number, text)

    def _warn_of_form(self, number: int, line: bytes, file: str) -> None:
        for form in list(self._foreign_forms):
            looks, cure = _FORMS[form]
            if looks(line.decode()) and not line.startswith(b"<seg"):
                log.warning(
                    "%s, line %d: looks %s, and the model's corpus does not; %s it alike", file, number + 1, form, cure
                )
                self._foreign_forms.remove(form)

    def translate_file(self, path: str, threads: int) -> Iterator[bytes]:
        """The output for each line, in order."""
        file, waiting = streams.label(path), collections.deque[Future[bytes]]()
        with ThreadPoolExecutor(threads) as pool:
            for number, line in enumerate(lines(path, self._conf.encoding)):
                self._warn_of_form(number, line, file)
                if threads == 1:
                    yield self._translate(number, line, file)
                    continue
                waiting.append(pool.submit(self._translate, number, line, file))
                if len(waiting) > 8 * threads:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)
