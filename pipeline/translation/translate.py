"""Translating lines with fixed weights."""

import collections
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import mixing
from mixing.files import load_weights
from mixing.spaces import SparseSpace
from pipeline.config.settings import Conf
from pipeline.lm.files import open_model
from pipeline.pytorch import require_torch
from pipeline.rows import features_text, first_of
from pipeline.translation.belonging import for_weights
from pipeline.translation.decoder.decoder import Decoder
from pipeline.translation.decoder.ini import Ini, read_ini
from pipeline.translation.decoder.markup import Segment
from pipeline.translation.forms import Opened, RawForm, SourceLine, TokenisedForm
from pipeline.translation.locating import locate, sequence_model
from pipeline.translation.model.verification import verify
from pipeline.translation.neural import LIST_SIZE, has_neural_features
from pipeline.translation.opening import open_decoder
from pipeline.translation.text.glossary import Glossary
from shards import streams
from shards.errors import InputError

if TYPE_CHECKING:
    from pipeline.translation.neural.rescorer import Rescorer

log = logging.getLogger("shardtune")

_LINES_AHEAD = 8  # for each thread


class Candidate(NamedTuple):
    """One translation of a line, still as tokens."""

    tokens: bytes
    features: bytes = b""
    score: float = 0


class Tuned(NamedTuple):
    """A model and weights that belong together. Its files are verified."""

    ini_path: str
    ini: Ini
    weights_path: str | None
    weights: mixing.Weights
    sequence_model: Path | None  # if the weights count its scores

    @classmethod
    def open(cls, config: str, path: str | None, needs_weights: bool = True) -> Self:
        """From what `-c` and `-w` name."""
        ini_path, final_weights = locate(config, path is not None)
        verify(ini_path)
        ini = read_ini(ini_path)
        path = path or final_weights or ini.weights
        for file in filter(None, [*ini.files(), path]):
            verify(file)
        if not path:
            if needs_weights:
                raise InputError(f"{config}: names no weights, so all translations would tie; give some with -w")
            return cls(ini_path, ini, None, mixing.Weights(), None)
        if not (weights := load_weights(path)):
            log.warning("%s: holds no weights, so all are zero", path)
        if not final_weights:
            named, ini = ini.files(), for_weights(ini, weights, path)
            for file in {*ini.files()} - {*named}:
                verify(file)
        return cls(ini_path, ini, path, weights, sequence_model(config, path) if has_neural_features(weights) else None)


def _open_rescorer(path: Path, device: str) -> "Rescorer":
    require_torch(f"the sequence model of {path.parent}", device)
    from pipeline.pytorch.devices import device_for
    from pipeline.translation.neural.rescorer import Rescorer

    return Rescorer(path, device_for(device))


def _open_glossary(given: str | Mapping[str, str] | None, encoding: str) -> Glossary:
    if isinstance(given, str):
        return Glossary.read(given, encoding)
    return Glossary((f"the glossary's entry {term!r:.60}", term, value) for term, value in (given or {}).items())


class _ThreadsDecoder:
    """A decoder and the weights in its own numbering of the features, for use by one thread."""

    def __init__(self, decoder: Decoder, weights: mixing.Weights, rescorer: "Rescorer | None") -> None:
        self._decoder, self._rescorer, space = decoder, rescorer, SparseSpace()
        self._names, self._weights = space.names, space.locate(weights)[1]

    def candidates(self, segment: Segment, k: int | None) -> list[Candidate]:
        texts, features = self._decoder.decode(
            segment, self._names, self._weights, LIST_SIZE if self._rescorer else k or 1
        )
        if self._rescorer:
            reranked = self._rescorer.reranked(segment.words, texts, features, self._names, self._weights)
            texts, features = first_of(*reranked, k or 1)
        if k is None:
            return [Candidate(tokens) for tokens in texts.all()]
        return [
            Candidate(texts.text(row), features_text(self._names, *features.row(row)), score)
            for row, score in enumerate(features.scores(self._weights).tolist())
        ]


class Engine:
    """What `shardtune translate` runs. Each thread borrows a decoder, and the search runs without the GIL."""

    def __init__(
        self,
        config: str,
        weights: str | None,
        conf: Conf,
        *,
        k: int | None = None,
        glossary: str | Mapping[str, str] | None = None,
        device: str = "auto",
    ) -> None:
        terms = _open_glossary(glossary, conf.encoding)
        tuned = Tuned.open(config, weights, needs_weights=k is None)  # lists without weights serve to begin tuning
        self._ini, self._weights, self._k, self._conf = tuned.ini, tuned.weights, k, conf
        self._rescorer = _open_rescorer(tuned.sequence_model, device) if tuned.sequence_model else None
        self._form = (RawForm if tuned.ini.raw_text else TokenisedForm)(tuned.ini, terms, conf.protect)
        self._open_model = cache(lambda path: open_model(path, conf.encoding))
        self._idle = [self._open_decoder()]  # now, so that bad files are refused before any input is read

    def _open_decoder(self) -> _ThreadsDecoder:
        decoder = open_decoder(self._ini, self._conf.encoding, self._open_model)
        return _ThreadsDecoder(decoder, self._weights, self._rescorer)

    def _decode(self, line: SourceLine, segment: Segment, k: int | None) -> list[Candidate]:
        """At least one candidate."""
        try:
            decoder = self._idle.pop()
        except IndexError:
            decoder = self._open_decoder()
        candidates = decoder.candidates(segment, k)
        self._idle.append(decoder)
        if segment.words and not candidates:
            log.warning("%s: no parse; try add_pass_through_rules=true", line.place)
        return candidates or [Candidate(b"")]

    def _candidates(self, line: SourceLine, segments: Sequence[Segment]) -> list[Candidate]:
        """A line that was cut into several segments has only one, made of the best of each."""
        if len(segments) == 1:
            return self._decode(line, segments[0], self._k)
        return [Candidate(b" ".join(self._decode(line, segment, None)[0].tokens for segment in segments))]

    def _output(self, opened: Opened, candidates: Sequence[Candidate]) -> bytes:
        if self._k is None:
            return opened.text_of(candidates[0].tokens) + b"\n"
        distinct = dict[bytes, Candidate]()  # different tokens may be joined to the same text
        for candidate in candidates:
            distinct.setdefault(self._form.in_list(opened.text_of(candidate.tokens)), candidate)
        return b"".join(
            b"%d ||| %s ||| %s ||| %a\n" % (opened.line.id, text, candidate.features, candidate.score)
            for text, candidate in distinct.items()
        )

    def translate(self, texts: Iterable[bytes], file: str, threads: int) -> Iterator[bytes]:
        """The output for each line, in order. Only the calling thread splits and joins text."""
        waiting = collections.deque[tuple[Opened, Future[list[Candidate]]]]()
        with ThreadPoolExecutor(threads) as pool:
            for number, text in enumerate(texts):
                opened = self._form.open(SourceLine(file, number, text), self._conf.max_length)
                if threads == 1:
                    yield self._output(opened, self._candidates(opened.line, opened.segments))
                    continue
                waiting.append((opened, pool.submit(self._candidates, opened.line, opened.segments)))
                if len(waiting) > _LINES_AHEAD * threads:
                    oldest, future = waiting.popleft()
                    yield self._output(oldest, future.result())
            yield from (self._output(opened, future.result()) for opened, future in waiting)

    def translate_file(self, path: str, threads: int) -> Iterator[bytes]:
        return self.translate(self._form.lines(path, self._conf.encoding), streams.label(path), threads)
