"""The perceptron on the lists of an outside decoder, which runs each epoch under the current weights."""

import logging
import shlex
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import mixing
from pipeline.nbest.features import chosen_kinds, is_added
from pipeline.nbest.moses import moses_text
from pipeline.nbest.parsed import ParsedLists
from pipeline.nbest.store import index_path, write_store
from pipeline.trainers.base import Corpora, Place
from pipeline.trainers.lists import StoreTrainer
from shards import streams
from shards.bitext import Sentence
from shards.errors import InputError, Transient
from shards.executors.local import exit_reason
from shards.sharding import ShardFile

log = logging.getLogger("shardtune")


class CommandTrainer(StoreTrainer):
    lists_each_epoch = True

    def _sentences(self, part: str) -> ShardFile:
        return ShardFile(self.plan.work.prepared / f"{part}.gz", self.plan.work.prepared / f"{part}.npy")

    def stem(self, place: Place) -> Path:
        return self.plan.work.prepared / f"{place.part}.{place.epoch}"

    def inspect(self, corpora: Corpora) -> dict[str, str]:
        if "weights}" not in (self.conf.decoder_command or ""):
            raise InputError("decoder_command must hold {weights}, or the decoder could not follow the tuning")
        return super().inspect(corpora)

    def prepare(self, corpora: Corpora, folder: Path, shared: bool) -> dict[str, str]:
        for part, corpus in corpora.items():
            self._sentences(part).write(corpus, np.arange(len(corpus)))
        return {}

    def _run_decoder(self, place: Place, sources: dict[int, bytes], scratch: Path) -> Path:
        """The decoder gets a line for each input line, so that its ids are ours."""
        weights = mixing.load(self.plan.work.weights(place.epoch - (place.part == "train")))
        own = {name: value for name, value in weights.items() if not is_added(name)}
        earlier = self.stem(Place("train", place.epoch - (place.part == "train"), 0))
        names = self.store(earlier).names.decode().split("\0")[:-1] if index_path(earlier).exists() else []
        files = {name: scratch / name for name in ("weights", "moses_weights", "source", "lists")}
        mixing.save(own, files["weights"])
        files["moses_weights"].write_bytes(moses_text(own, (name for name in names if not is_added(name))))
        files["source"].write_bytes(b"".join(sources.get(line, b"") + b"\n" for line in range(max(sources) + 1)))
        command = self.conf.decoder_command or ""
        for name in ("weights", "moses_weights", "source"):
            for quote in ('"', "'", ""):
                command = command.replace(f"{quote}{{{name}}}{quote}", shlex.quote(str(files[name])))
        log.info("%s", command)
        with files["source"].open("rb") as given, files["lists"].open("wb") as written:
            status = subprocess.run(command, shell=True, stdin=given, stdout=written, check=False).returncode
        if status:
            raise Transient(f"decoder_command {exit_reason(status)}")
        return files["lists"]

    def make_lists(self, place: Place, folder: Path) -> None:
        """Training lists are merged with those of all earlier epochs; held-out lists are not."""
        sentences = [Sentence.of(line) for line in self._sentences(place.part)]
        name, last = self.stem(place).name, sentences[-1].id
        folder.mkdir()
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, closing(ParsedLists(folder)) as lists:
            output = self._run_decoder(place, {sentence.id: sentence.source for sentence in sentences}, Path(scratch))
            try:
                lists.read(str(output), self.conf.encoding)
                lists.check_against(self.plan.file_of(place.part) or "the source", last + 1, last)
            except InputError as error:
                raise InputError(str(error).replace(str(output), "the output of decoder_command")) from None
            if place.part == "train":
                with streams.writing(folder / f"{name}.output.gz") as write:
                    for chunk in streams.chunks(output):
                        write(chunk)
                for epoch in reversed(range(place.epoch)):
                    lists.read(f"{self.stem(place._replace(epoch=epoch))}.output.gz", self.conf.encoding)
            write_store(folder / name, lists, sentences, self.added(chosen_kinds(self.conf, None), True), self.conf)
        Path(f"{self.stem(place._replace(epoch=place.epoch - 2))}.lists").unlink(missing_ok=True)
