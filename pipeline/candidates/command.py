"""Candidates from an outside decoder, which runs each epoch under the current weights."""

import logging
import shlex
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import numpy as np

import mixing
from pipeline.candidates.provider import Checked, Corpora, EpochProvider
from pipeline.candidates.sentences import Spool, read_sentences
from pipeline.candidates.stored import StoreProvider
from pipeline.config.resolve import Facts
from pipeline.nbest.features import chosen_kinds, is_added
from pipeline.nbest.moses import moses_text
from pipeline.nbest.parsed import ParsedLists
from pipeline.nbest.store import index_path
from pipeline.work.figures import Place
from pipeline.work.folder import WorkFolder
from shards import streams
from shards.bitext import Sentence
from shards.errors import InputError, Transient
from shards.executors.local import exit_reason
from shards.sharding import ShardFile

log = logging.getLogger("shardtune")


class CommandProvider(StoreProvider, EpochProvider):
    """Runs `decoder_command`. Training lists are merged with those of all earlier epochs; held-out lists are not."""

    def _sentences(self, part: str) -> ShardFile:
        return ShardFile(self._work.prepared / f"{part}.gz", self._work.prepared / f"{part}.npy")

    def _stem(self, place: Place) -> Path:
        return self._work.prepared / f"{place.part}.{place.epoch}"

    def check(self, spool: Spool) -> Checked:
        corpora = read_sentences(self._request, spool)
        chosen_kinds(self._conf, None)  # refuses unknown ones
        return Checked(corpora, self._digests(), Facts())

    def prepare(self, corpora: Corpora) -> mixing.Weights:
        with self._work.adding() as staged:
            for part, corpus in corpora.items():
                file = self._sentences(part)
                ShardFile(staged(file.text), staged(file.ids)).write(corpus, np.arange(len(corpus)))
        return mixing.Weights()

    def longest_list(self, place: Place) -> int:
        return self._store(self._stem(place)).longest

    def _run_decoder(
        self, place: Place, weights: Mapping[str, float], sources: dict[int, bytes], scratch: Path
    ) -> Path:
        """The decoder gets a line for each input line, so that its ids are ours."""
        own = {name: value for name, value in weights.items() if not is_added(name)}
        earlier = self._stem(Place("train", place.epoch - 1 if place.part == "train" else place.epoch, 0))
        names = self._store(earlier).names.all().decode().split("\0")[:-1] if index_path(earlier).exists() else []
        files = {name: scratch / name for name in ("weights", "moses_weights", "source", "lists")}
        mixing.save(own, files["weights"])
        files["moses_weights"].write_bytes(moses_text(own, (name for name in names if not is_added(name))))
        files["source"].write_bytes(b"".join(sources.get(line, b"") + b"\n" for line in range(max(sources) + 1)))
        command = self._conf.decoder_command or ""
        for name in ("weights", "moses_weights", "source"):
            for quote in ('"', "'", ""):
                command = command.replace(f"{quote}{{{name}}}{quote}", shlex.quote(str(files[name])))
        log.info("%s", command)
        with files["source"].open("rb") as given, files["lists"].open("wb") as written:
            status = subprocess.run(command, shell=True, stdin=given, stdout=written, check=False).returncode
        if status:
            raise Transient(f"decoder_command {exit_reason(status)}")
        return files["lists"]

    def make_lists(self, place: Place, weights: Mapping[str, float], out: WorkFolder) -> None:
        folder = out.prepared
        sentences = [Sentence.of(line) for line in self._sentences(place.part)]
        name, last = self._stem(place).name, sentences[-1].id
        folder.mkdir()
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, closing(ParsedLists(folder)) as lists:
            output = self._run_decoder(
                place, weights, {sentence.id: sentence.source for sentence in sentences}, Path(scratch)
            )
            try:
                lists.read(str(output), self._conf.encoding)
                lists.check_against(self._request.parts[place.part].source_file or "the source", last + 1, last)
            except InputError as error:
                raise InputError(str(error).replace(str(output), "the output of decoder_command")) from None
            if place.part == "train":
                with streams.writing(folder / f"{name}.output.gz") as write:
                    for chunk in streams.chunks(output):
                        write(chunk)
                for epoch in reversed(range(place.epoch)):
                    lists.read(f"{self._stem(place._replace(epoch=epoch))}.output.gz", self._conf.encoding)
            self._write_store(folder / name, lists, sentences, has_source=True)
        Path(f"{self._stem(place._replace(epoch=place.epoch - 2))}.lists").unlink(missing_ok=True)
