"""Candidates from an outside decoder, which runs each epoch under the current weights."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import mixing
from mixing.files import as_text
from mixing.results import Mixed
from pipeline.learning.dense import shown_weights
from pipeline.learning.figures import Figures, Place
from pipeline.lists.features import is_added
from pipeline.lists.kind import ListFacts, fit_to_lists
from pipeline.lists.merged import MergedLists, save_merged
from pipeline.lists.moses import moses_text
from pipeline.lists.parsed import ParsedLists
from pipeline.lists.shell import run_command
from pipeline.lists.store import files_of_store
from pipeline.lists.trainer import StoreTrainer
from pipeline.metrics import make_metric
from pipeline.metrics.keyed import COMPARED
from pipeline.metrics.preparation import bleu_tokenizer
from pipeline.run.attempt import Attempt
from pipeline.run.folder import Checkpoint
from pipeline.run.sentences import Spool, read_sentences
from pipeline.run.trainer import Checked, Corpora, Refinement
from shards.bitext import Sentence
from shards.errors import InputError
from shards.sharding import ShardFile

if TYPE_CHECKING:
    from pipeline.run.folder_driver import FolderDriver

_OUTPUT = "the output of decoder_command"
_OF_AN_EPOCH = re.compile(r"(train|dev|test)\.-?\d+\.(lists|index|merged|output\.gz)")

# cdec aborts on a file of weights that has fewer bytes. Other readers may know no comments, so a zero weight fills it.
_LEAST_BYTES, _FILLER = 5, b"NoFeature 0\n"


def _source_text(sentences: Sequence[Sentence]) -> bytes:
    """A line for each input line, so that the decoder's ids are ours.

    cdec does not count empty lines, so the shortest source stands in for each that we skip.
    """
    sources = {sentence.id: sentence.source for sentence in sentences}
    stand_in = min(sources.values(), key=len)
    return b"".join(sources.get(line, stand_in) + b"\n" for line in range(sentences[-1].id + 1))


class CommandTrainer(StoreTrainer):
    """Runs `decoder_command`. Training lists are merged with those of all earlier epochs; held-out lists are not."""

    def _sentences(self, part: str) -> ShardFile:
        return ShardFile(self._work.prepared / f"{part}.gz", self._work.prepared / f"{part}.npy")

    def _stem(self, place: Place) -> Path:
        return self._work.prepared / f"{place.part}.{place.epoch}"

    def _merged(self, epoch: int) -> Path:
        return self._work.prepared / f"train.{epoch}.merged"

    def check(self, spool: Spool) -> Checked:
        corpora = read_sentences(self._request, spool)
        self._added_kinds()  # refuses unknown ones
        corpus, tokenize = corpora.get("dev", corpora["train"]), "none"
        if make_metric(self._conf).name == "BLEU" and "tokenize" not in self._conf.given:
            references = [Sentence.of(line).references[0] for line in islice(corpus, COMPARED)]
            tokenize = bleu_tokenizer([], references, corpus.name)
        return Checked(corpora, self._digests(), ListFacts(tokenize=tokenize))

    def prepare(self, corpora: Corpora) -> mixing.Weights:
        finished = len(self._work.history())
        with self._work.adding() as staged:
            for part, corpus in corpora.items():
                file = self._sentences(part)
                ShardFile(staged(file.text), staged(file.ids)).write(corpus, np.arange(len(corpus)))
            if finished and (self._work.prepared / "train.0.output.gz").exists():
                self._merge_outputs(finished, corpora["train"].ids.tolist(), staged(self._merged(finished - 1)))
        return mixing.Weights()

    def _merge_outputs(self, epochs: int, sentences: list[int], path: Path) -> None:
        """Format 1 kept the decoder's output of each epoch."""
        with closing(ParsedLists(path.parent)) as lists:
            for epoch in reversed(range(epochs)):
                lists.read(str(self._work.prepared / f"train.{epoch}.output.gz"), self._conf.encoding)
            save_merged(path, lists, sentences)

    def family_of(self, feature: str) -> str | None:
        """The lists of the first epoch do not stay."""
        kinds = self._present_store().kinds
        return None if feature in kinds.dense else kinds.family(feature)

    def shown_weights(self, weights: Any) -> dict[str, float]:
        """The lists that say which features are dense come too late for the start."""
        return shown_weights(weights, self._conf.print_weights)

    def before_pass(self, driver: "FolderDriver", place: Place, start: Checkpoint) -> dict[str, Any]:
        """Run the decoder. Of earlier lists only the last merged ones stay, in case this epoch must be taken again."""
        title = f"the decoder command on {place.part} for {{epoch}}"
        task = driver.dispatcher.task(self.make_lists, place, start, title=title, log="decode")
        driver.dispatcher.run("decoding", [task], [1])
        needed = {*files_of_store(self._stem(place)), self._merged(place.epoch), self._merged(place.epoch - 1)}
        files = self._work.prepared.glob(f"{place.part}.*")
        self._work.remove(file for file in files if _OF_AN_EPOCH.fullmatch(file.name) and file not in needed)
        conf = fit_to_lists(self._conf, self._store(self._stem(place)).longest)
        return {key: getattr(conf, key) for key in driver.plan.set_each_epoch}

    def refinement(self, mixed: Mixed, weights: Any, rounds: int, gain: float) -> Refinement:
        """The next epoch brings new lists, so the run never settles."""
        return super().refinement(mixed, weights, rounds, gain)._replace(settled=False)

    def _earlier(self, place: Place) -> MergedLists | None:
        """The training lists so far. Held-out lines get the latest, whichever epoch's weights they are scored with."""
        epoch = place.epoch - 1 if place.part == "train" else max(place.epoch, len(self._work.history()) - 1)
        return MergedLists(self._merged(epoch)) if epoch >= 0 else None

    def _encoded(self, text: bytes, what: str) -> bytes:
        try:
            return text.decode().encode(self._conf.encoding)
        except UnicodeEncodeError as error:
            found = error.object[error.start]
            raise InputError(f"decoder_command gets {what} in {self._conf.encoding}, which lacks '{found}'") from None

    def _run_decoder(
        self, weights: Mapping[str, float], earlier: MergedLists | None, sources: bytes, scratch: Path
    ) -> Path:
        own = {name: value for name, value in weights.items() if not is_added(name)}
        text = as_text(own, " ")
        contents = {"weights": text + _FILLER if len(text) < _LEAST_BYTES else text, "source": sources}
        command = self._conf.decoder_command or ""
        if "{moses_weights}" in command:
            names = earlier.names() if earlier else []
            contents["moses_weights"] = moses_text(own, names, earlier.kinds if earlier else None)
        for name, content in contents.items():
            (scratch / name).write_bytes(self._encoded(content, f"its {{{name}}}"))
        run_command(command, scratch, list(contents), scratch / "source", scratch / "lists")
        return scratch / "lists"

    def _read(self, output: Path, lists: ParsedLists, part: str, last: int) -> None:
        try:
            lists.read(str(output), self._conf.encoding)
            lists.check_against(self._request.parts[part].source_file or "the source", last + 1, last)
        except InputError as error:
            raise InputError(str(error).replace(str(output), _OUTPUT)) from None
        lists.file = _OUTPUT

    def make_lists(self, attempt: Attempt) -> None:
        """In a worker: write the lists of all sentences of train, dev or test."""
        place, weights = attempt.place, mixing.load(attempt.start.weights)
        folder, earlier = attempt.out.prepared, self._earlier(place)
        sentences = [each for each in map(Sentence.of, self._sentences(place.part)) if each.source]
        ids = [sentence.id for sentence in sentences]
        folder.mkdir()
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, closing(ParsedLists(folder)) as lists:
            output = self._run_decoder(weights, earlier, _source_text(sentences), Path(scratch))
            self._read(output, lists, place.part, ids[-1])
            if self._conf.input_weights and not earlier:
                lists.kinds().check_groups(weights, self._conf.input_weights, _OUTPUT)
            if place.part == "train" and earlier:
                lists.replace(earlier.after(lists, ids))
            if place.part == "train":
                save_merged(folder / self._merged(place.epoch).name, lists, ids)
            self._write_store(place.part, folder / self._stem(place).name, lists, sentences, has_source=True)
        attempt.finish(Figures())
