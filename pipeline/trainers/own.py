"""A user's own trainer, on lines of any kind."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import mixing
from mixing.spaces import space_of
from pipeline.candidates.provider import Checked, Corpora
from pipeline.candidates.sentences import Spool, bitexts_of
from pipeline.config.resolve import Facts
from pipeline.config.settings import Conf
from pipeline.learner.own import OwnLearner, seeded
from pipeline.learner.protocol import Learner
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.trainers.base import Trainer
from pipeline.trainers.code import TrainerCode
from pipeline.trainers.start import given_start
from pipeline.work import digests
from pipeline.work.figures import Figures, Measure, Place
from shards.bitext import add_lines
from shards.corpus import Corpus
from shards.errors import InputError, RunError


class OwnTrainer(Trainer):
    """Loads the object that `--trainer` names, and checks that it has the methods that the run needs."""

    @property
    def _name(self) -> str:
        return self._request.run.trainer or ""

    @cached_property
    def _code(self) -> TrainerCode:
        return TrainerCode(self._name)

    @contextmanager
    def _calling(self, seed: int) -> Iterator[None]:
        """The user's code runs only within this."""
        with self._code.active(), seeded(seed):
            yield

    def _new(self) -> Any:
        """A class or function is called with the settings; any other object is the trainer itself."""
        module, attribute, settings = self._code.module(), self._code.attribute, self._request.run.trainer_settings
        if not hasattr(module, attribute):
            raise InputError(f"the trainer '{self._name}' cannot be loaded: its module has no '{attribute}'")
        found = getattr(module, attribute)
        try:
            return found(**settings or {}) if callable(found) or settings else found
        except TypeError as error:
            raise InputError(f"the trainer '{self._name}' does not take its settings: {error}") from error

    def _load(self) -> Any:
        with self._calling(self._conf.seed):
            return self._new()

    @cached_property
    def _in_driver(self) -> Any:
        """The driver's object. Each learner gets a fresh one, so that nothing depends on which worker it is in."""
        return self._load()

    def check(self, spool: Spool) -> Checked:
        corpora = {}
        for name, part in self._request.parts.items():
            if not part.bitext:
                raise InputError("no input; name a file of lines with -i")
            corpora[name] = spool.corpus(part, Corpus)
            for path in bitexts_of(part, self._conf.encoding):
                add_lines(corpora[name], path, self._conf.encoding)
        self._check_methods(has_held_out=len(corpora) > 1)
        with self._code.active():
            file, imported = getattr(self._code.module(), "__file__", None), self._code.imported
        found = {"trainer": digests.of_parts([self._code.attribute, digests.of_file(file) if file else ""])}
        found |= {f"trainer_module:{name}": digests.of_file(path) for name, path in imported.items()}
        return Checked(corpora, found, Facts(), tuple(str(path) for path in (file, *imported.values()) if path))

    def _check_methods(self, has_held_out: bool) -> None:
        needed = {"direction": "all-reduce"} if self._request.run.sync == "all-reduce" else {"train": "training"}
        if has_held_out:
            needed |= dict.fromkeys(("evaluate", "score"), "held-out data")
        for method, purpose in needed.items():
            if not callable(getattr(self._in_driver, method, None)):
                raise InputError(f"the trainer '{self._name}' lacks the method {method}(), which {purpose} needs")

    def _initial(self) -> Any:
        with self._calling(self._conf.seed):
            trainer = self._new()
            weights = trainer.initial() if hasattr(trainer, "initial") else mixing.Weights()
        try:
            space_of(weights).locate(weights)
        except InputError as error:
            raise InputError(f"what the trainer's initial() returned: {error}") from None
        return weights

    def given_start(self) -> Any:
        given = given_start(self._conf, self._initial)
        return self._initial() if given is None else given

    def prepare(self, corpora: Corpora) -> None:
        """Workers need nothing but the lines, and `given_start` always gives weights."""

    def learner(self, place: Place, conf: Conf, replica: Replica, traces: Traces) -> Learner:
        return OwnLearner(self._load(), replica, conf.seed, place.epoch, self._calling)

    @property
    def measure(self) -> Measure:
        return Measure(str(getattr(self._in_driver, "measure", "score")))

    def score(self, figures: Figures, file: str) -> float:
        trainer = self._in_driver
        with self._calling(self._conf.seed):
            score = float(trainer.score(figures.statistics))
        if not math.isfinite(score):
            raise RunError(f"the trainer's score() gave {score}, which is not finite")
        return score
