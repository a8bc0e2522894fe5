"""What all trainers that run a user's code have in common."""

import math
import sys
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.config.kind import Facts, Part
from pipeline.learning.figures import Figures, Measure
from pipeline.own.code import TrainerCode
from pipeline.own.handed_over import SUFFIX, PickledCode, is_dataset
from pipeline.own.learner import seeded
from pipeline.own.watching import Watch
from pipeline.run import digests
from pipeline.run.plan import Plan
from pipeline.run.sentences import Spool, bitexts_of
from pipeline.run.table import StatisticsTable
from pipeline.run.trainer import Checked, Corpora, Trainer
from shards import streams
from shards.bitext import add_lines
from shards.corpus import Corpus, Positions
from shards.errors import InputError, RunError


class UsersTrainer(Trainer):
    """Loads the object that `--trainer` names, and checks that it has the methods that the run needs."""

    unit, table = "lines", StatisticsTable

    @property
    def _name(self) -> str:
        return self._code.attribute if self._pickle else self._request.run.trainer or ""

    @property
    def _pickle(self) -> Path | None:
        """The caller's file of a trainer that was given as an object."""
        place = (self._request.run.trainer or "").rpartition(":")[0]
        return Path(place) if place.endswith(SUFFIX) else None

    @property
    def _kept_pickle(self) -> Path:
        return self._work.prepared / f"trainer{SUFFIX}"

    @cached_property
    def _code(self) -> TrainerCode | PickledCode:
        named = self._request.run.trainer or ""
        if not self._pickle:
            return TrainerCode(named)
        is_prepared = isinstance(self._request, Plan)
        return PickledCode(self._kept_pickle if is_prepared else self._pickle, named.rpartition(":")[2])

    @contextmanager
    def calling(self, seed: int) -> Iterator[None]:
        """The user's code runs only within this."""
        with self._code.active(), seeded(seed):
            yield

    def new(self) -> Any:
        """A class or function is called with the settings; any other object is the trainer itself."""
        module, attribute, settings = self._code.module(), self._code.attribute, self._request.run.trainer_settings
        if not hasattr(module, attribute):
            raise InputError(f"the trainer '{self._name}' cannot be loaded: its module has no '{attribute}'")
        found = getattr(module, attribute)
        try:
            return found(**settings or {}) if callable(found) or settings else found
        except TypeError as error:
            raise InputError(f"the trainer '{self._name}' does not take its settings: {error}") from error

    @cached_property
    def _watch(self) -> Watch:
        return Watch()

    def _watched(self) -> AbstractContextManager[None]:
        """While the inputs are checked, the files that the user's code reads within this count among them."""
        return nullcontext() if isinstance(self._request, Plan) else self._watch.active()

    def _load(self) -> Any:
        with self.calling(self._conf.seed):
            return self.new()

    @cached_property
    def _in_driver(self) -> Any:
        """The driver's object. Each learner gets a fresh one, so that nothing depends on which worker it is in."""
        with self._watched():
            return self._load()

    def _add_lines(self, corpus: Corpus, part: Part) -> None:
        for path in bitexts_of(part, self._conf.encoding):
            add_lines(corpus, path, self._conf.encoding)

    def _corpus(self, part: Part, spool: Spool) -> Corpus:
        if is_dataset(part.bitext):
            raise InputError(f"the trainer '{self._name}' takes strings; only a TorchTrainer takes other examples")
        self._add_lines(corpus := spool.corpus(part, Corpus), part)
        return corpus

    def check(self, spool: Spool) -> Checked:
        corpora = {}
        for name, part in self._request.parts.items():
            if not part.bitext:
                raise InputError("no input; name a file of lines with -i")
            corpora[name] = self._corpus(part, spool)
        self._check_methods(has_held_out=len(corpora) > 1)
        found = {f"trainer_file:{path}": digests.of_file(path) for path in self._watch.read_files(self._work.root)}
        if isinstance(self._code, PickledCode):
            return Checked(corpora, found | {"trainer": self._code.digest}, Facts())
        with self._code.active():
            file, imported = getattr(self._code.module(), "__file__", None), self._code.imported
        found |= {"trainer": digests.of_parts([self._code.attribute, digests.of_file(file) if file else ""])}
        found |= {f"trainer_module:{name}": digests.of_file(path) for name, path in imported.items()}
        return Checked(corpora, found, Facts(), tuple(str(path) for path in (file, *imported.values()) if path))

    @abstractmethod
    def _check_methods(self, has_held_out: bool) -> None:
        """Refuse an object that lacks a method which the run needs."""

    def prepare(self, corpora: Corpora) -> None:
        """It returns no weights, as `given_start` always gives some."""
        if self._pickle:
            with self._work.adding() as staged:
                streams.copy(self._pickle, staged(self._kept_pickle))

    def pieces(self, corpus: Corpus, most: int = sys.maxsize) -> list[Positions]:
        """The trainer is made anew for each piece, with a copy of the weights, so there are no more than shards."""
        return super().pieces(corpus, min(most, self._request.run.shards or most))

    @property
    def measure(self) -> Measure:
        return Measure(str(getattr(self._in_driver, "measure", "score")), decimals=4)

    def score(self, figures: Figures, file: str, warn: bool = False) -> float:
        trainer = self._in_driver
        with self.calling(self._conf.seed):
            score = float(trainer.score(figures.statistics))
        if not math.isfinite(score):
            raise RunError(f"the trainer's score() gave {score}, which is not finite")
        return score
