"""A user's own trainer, on lines of any kind."""

import math
from functools import cached_property
from typing import Any

import mixing
from mixing.spaces import space_of
from pipeline.learner.own import OwnLearner, load_trainer, seed_globally, trainer_module
from pipeline.learner.protocol import Learner
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.trainers.base import Corpora, Place, Trainer
from pipeline.work import digests
from shards.bitext import add_lines
from shards.corpus import Corpus
from shards.errors import InputError, RunError


class OwnTrainer(Trainer):
    def _load(self) -> Any:
        seed_globally(self.conf.seed)
        return load_trainer(self.plan.run.trainer or "", self.plan.run.trainer_settings)

    @cached_property
    def _trainer(self) -> Any:
        """The driver's; each learner gets a fresh one, so that nothing depends on which worker it is in."""
        return self._load()

    def read(self, corpus: Corpus, part: str, path: str | None) -> None:
        if not path:
            raise InputError("no input; name a file of lines with -i")
        add_lines(corpus, path, self.conf.encoding)

    def inspect(self, corpora: Corpora) -> dict[str, str]:
        run = self.plan.run
        needed = {"direction": "all-reduce"} if run.sync == "all-reduce" else {"train": "training"}
        needed |= dict.fromkeys(("evaluate", "score"), "held-out data") if run.dev or run.test else {}
        for method, purpose in needed.items():
            if not callable(getattr(self._trainer, method, None)):
                raise InputError(f"the trainer '{run.trainer}' lacks the method {method}(), which {purpose} needs")
        name, file = (run.trainer or "").rpartition(":")[2], trainer_module(run.trainer or "").__file__
        return {"the trainer": digests.of_parts([name, digests.of_file(file) if file else ""])}

    def default_start(self) -> Any:
        trainer = self._load()
        model = trainer.initial() if hasattr(trainer, "initial") else mixing.Weights()
        try:
            space_of(model).locate(model)
        except InputError as error:
            raise InputError(f"what the trainer's initial() returned: {error}") from None
        return model

    @property
    def measure(self) -> str:
        return str(getattr(self._trainer, "measure", "score"))

    def score(self, statistics: dict[str, float]) -> float:
        if not math.isfinite(score := float(self._trainer.score(statistics))):
            raise RunError(f"the trainer's score() gave {score}, which is not finite")
        return score

    def learner(self, place: Place, replica: Replica, traces: Traces) -> Learner:
        return OwnLearner(self._load(), replica, self.conf.seed, place.epoch)
