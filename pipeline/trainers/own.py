"""A user's own trainer, on lines of any kind."""

import math
from functools import cached_property
from typing import Any

import mixing
from mixing.spaces import space_of
from pipeline.candidates.provider import Checked, Corpora
from pipeline.candidates.sentences import Spool, bitexts_of
from pipeline.config.resolve import Facts
from pipeline.config.settings import Conf
from pipeline.learner.own import OwnLearner, load_trainer, seed_globally, trainer_module
from pipeline.learner.protocol import Learner
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.trainers.base import Trainer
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

    def _load(self) -> Any:
        seed_globally(self._conf.seed)
        return load_trainer(self._name, self._request.run.trainer_settings)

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
        attribute, file = self._name.rpartition(":")[2], trainer_module(self._name).__file__
        digest = digests.of_parts([attribute, digests.of_file(file) if file else ""])
        return Checked(corpora, {"trainer": digest}, Facts(), (file,) if file else ())

    def _check_methods(self, has_held_out: bool) -> None:
        needed = {"direction": "all-reduce"} if self._request.run.sync == "all-reduce" else {"train": "training"}
        if has_held_out:
            needed |= dict.fromkeys(("evaluate", "score"), "held-out data")
        for method, purpose in needed.items():
            if not callable(getattr(self._in_driver, method, None)):
                raise InputError(f"the trainer '{self._name}' lacks the method {method}(), which {purpose} needs")

    def _initial(self) -> Any:
        trainer = self._load()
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
        return OwnLearner(self._load(), replica, conf.seed, place.epoch)

    @property
    def measure(self) -> Measure:
        return Measure(str(getattr(self._in_driver, "measure", "score")))

    def score(self, figures: Figures, file: str) -> float:
        if not math.isfinite(score := float(self._in_driver.score(figures.statistics))):
            raise RunError(f"the trainer's score() gave {score}, which is not finite")
        return score
