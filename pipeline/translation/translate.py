"""Translating a file with fixed weights."""

import collections
import logging
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import mixing
from mixing.files import load_weights
from mixing.spaces import SparseSpace
from pipeline.config.catalogue import Catalogue
from pipeline.config.settings import Conf
from pipeline.lm.files import open_model
from pipeline.pytorch import require_torch
from pipeline.rows import features_text, first_of
from pipeline.run.folder import WorkFolder
from pipeline.run.plan import Plan
from pipeline.translation.decoder.decoder import Decoder
from pipeline.translation.decoder.ini import read_ini
from pipeline.translation.decoder.markup import Segment
from pipeline.translation.forms import RawForm, SourceLine, TokenisedForm
from pipeline.translation.kind import TRANSLATION
from pipeline.translation.model import MODEL_FOLDER
from pipeline.translation.model.verification import verify
from pipeline.translation.neural import LIST_SIZE, MODEL_FILE, has_neural_features
from pipeline.translation.opening import open_decoder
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


def _ini_of_run(work: WorkFolder, plan: Plan) -> str:
    """A relative path holds from where the run was started, unless the work folder has since moved away from there."""
    if plan.conf.decoder_conf is None:
        return str(work.subfolder(MODEL_FOLDER) / "cdec.ini")
    beside = Path(os.path.normpath(work.root.resolve() / (plan.started_in or ""))) / plan.conf.decoder_conf
    if plan.started_in and beside.exists():
        return str(beside)
    if not Path(plan.conf.decoder_conf).exists():
        cure = f"name it with -c, and add -w {work.final_weights}"
        raise InputError(f"{work.root}: its run decoded with {plan.conf.decoder_conf}, which is not there; {cure}")
    return str(plan.conf.decoder_conf)


def _of_work_folder(work: WorkFolder, plan: Plan, has_weights: bool) -> tuple[str, str | None]:
    """The cdec.ini with which a run decoded, and its final weights."""
    conf, run = plan.conf, plan.run
    if plan.kind is not TRANSLATION:
        raise InputError(f"{work.root}: this run had no decoder of ours; for lists, use 'shardtune rerank'")
    if run.per_shard_decoder_configs and not conf.decoder_conf:
        raise InputError(f"{work.root}: each shard had its own cdec.ini; name one with -c, and the weights with -w")
    if not has_weights and not work.final_weights.exists():
        cure = "run its command again to finish it, or name an epoch's weights with -w"
        raise InputError(f"{work.root}: has no {work.final_weights.name}; {cure}")
    if not has_weights:
        work.require(work.final_weights)
    if not has_weights and work.read("result") is None:
        log.warning("%s: the run is being extended; these are the final weights of its earlier end", work.root)
    return _ini_of_run(work, plan), None if has_weights else str(work.final_weights)


def locate(config: str, has_weights: bool) -> tuple[str, str | None]:
    """The cdec.ini that `-c` stands for and, if that is a work folder, the weights to use unless others are given."""
    folder, work = Path(config), WorkFolder(Path(config))
    if not folder.is_dir():
        return config, None
    if (folder / "cdec.ini").exists() and (has_weights or not (folder / "run.json").exists()):
        if work.final_weights.exists() and not has_weights:
            cure = f"add -w {work.final_weights}, or for the untuned ones give -c {folder / 'cdec.ini'}"
            raise InputError(f"{config}: holds tuned weights, but no run.json that says what they are for; {cure}")
        return str(folder / "cdec.ini"), None
    if (plan := Plan.load(work, Catalogue(TRANSLATION))) is None:
        raise InputError(f"{config}: is neither a model's folder nor a work folder; it has no cdec.ini and no run.json")
    return _of_work_folder(work, plan, has_weights)


def _load_weights(path: str) -> mixing.Weights:
    weights = load_weights(path)
    if not weights:
        log.warning("%s: holds no weights, so all are zero", path)
    return weights


def _open_rescorer(config: str, path: str, weights: mixing.Weights, device: str) -> "Rescorer | None":
    """If the weights count its scores, the sequence model of the work folder `config`, or of the one they lie in."""
    if not has_neural_features(weights):
        return None
    folder = next((each for each in (Path(config), Path(path).parent) if (each / "run.json").is_file()), None)
    if folder is None:
        cure = "give -c their work folder, or -w the weights of an epoch"
        raise InputError(f"{path}: these weights were tuned together with a sequence model; {cure}")
    require_torch(f"the sequence model of {folder}", device)
    from pipeline.pytorch.devices import device_for
    from pipeline.translation.neural.rescorer import Rescorer

    return Rescorer(WorkFolder(folder).file(MODEL_FILE), device_for(device, 0))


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


class Translator:
    """What `shardtune translate` runs. Each thread has a decoder of its own, and the search runs without the GIL."""

    def __init__(self, config: str, weights: str | None, k: int | None, conf: Conf, device: str = "auto") -> None:
        ini_path, final_weights = locate(config, weights is not None)
        verify(ini_path)
        self._ini, self._k, self._conf = read_ini(ini_path), k, conf
        weights = weights or final_weights or self._ini.weights
        for path in filter(None, [*self._ini.files(), weights]):
            verify(path)
        if not weights and k is None:  # lists without weights serve to begin tuning
            raise InputError(f"{config}: names no weights, so all translations would tie; give some with -w")
        self._weights = _load_weights(weights) if weights else mixing.Weights()
        self._rescorer = _open_rescorer(config, weights or "", self._weights, device)
        self._form = RawForm(self._ini.raw_text) if self._ini.raw_text else TokenisedForm(self._ini.corpus_index)
        self._open_model = cache(lambda path: open_model(path, conf.encoding))
        self._local = threading.local()
        self._unused = [self._open_decoder()]  # now, so that bad files are refused before any input is read

    def _open_decoder(self) -> _ThreadsDecoder:
        decoder = open_decoder(self._ini, self._conf.encoding, self._open_model)
        return _ThreadsDecoder(decoder, self._weights, self._rescorer)

    def _own_decoder(self) -> _ThreadsDecoder:
        if not hasattr(self._local, "decoder"):
            try:
                self._local.decoder = self._unused.pop()
            except IndexError:
                self._local.decoder = self._open_decoder()
        decoder: _ThreadsDecoder = self._local.decoder
        return decoder

    def _decode(self, line: SourceLine, segment: Segment, k: int | None) -> list[Candidate]:
        """At least one candidate."""
        candidates = self._own_decoder().candidates(segment, k)
        if segment.words and not candidates:
            log.warning("%s: no parse; try add_pass_through_rules=true", line.place)
        return candidates or [Candidate(b"")]

    def _candidates(self, line: SourceLine, segments: Sequence[Segment]) -> list[Candidate]:
        """A line that was cut into several segments has only one, made of the best of each."""
        if len(segments) == 1:
            return self._decode(line, segments[0], self._k)
        return [Candidate(b" ".join(self._decode(line, segment, None)[0].tokens for segment in segments))]

    def _output(self, line: SourceLine, candidates: Sequence[Candidate]) -> bytes:
        if self._k is None:
            return self._form.text(line, candidates[0].tokens) + b"\n"
        distinct = dict[bytes, Candidate]()  # different tokens may be joined to the same text
        for candidate in candidates:
            distinct.setdefault(self._form.list_text(line, candidate.tokens), candidate)
        return b"".join(
            b"%d ||| %s ||| %s ||| %a\n" % (line.id, text, candidate.features, candidate.score)
            for text, candidate in distinct.items()
        )

    def translate_file(self, path: str, threads: int) -> Iterator[bytes]:
        """The output for each line, in order. Only the calling thread splits and joins text."""
        file, waiting = streams.label(path), collections.deque[tuple[SourceLine, Future[list[Candidate]]]]()
        with ThreadPoolExecutor(threads) as pool:
            for number, text in enumerate(self._form.lines(path, self._conf.encoding)):
                line = SourceLine(file, number, text)
                segments = self._form.segments(line, self._conf.max_length)
                if threads == 1:
                    yield self._output(line, self._candidates(line, segments))
                    continue
                waiting.append((line, pool.submit(self._candidates, line, segments)))
                if len(waiting) > _LINES_AHEAD * threads:
                    oldest, future = waiting.popleft()
                    yield self._output(oldest, future.result())
            yield from (self._output(line, future.result()) for line, future in waiting)
