"""A user's own trainer, on lines of any kind."""

from typing import Any

import mixing
from mixing.spaces import space_of
from pipeline.config.request import Request
from pipeline.config.settings import Conf
from pipeline.learning.figures import Place
from pipeline.learning.protocol import LineLearner
from pipeline.learning.replica import Replica
from pipeline.learning.traces import Traces
from pipeline.own.base import UsersTrainer
from pipeline.own.learner import OwnLearner
from pipeline.run.folder import WorkFolder
from pipeline.run.online import OnlineTrainer
from pipeline.run.plan import Plan
from pipeline.run.start import given_start
from shards.errors import InputError


class OwnTrainer(UsersTrainer, OnlineTrainer):
    """The user's object takes and gives whole models."""

    def _check_methods(self, has_held_out: bool) -> None:
        needed = {"direction": "all-reduce"} if self._request.run.sync == "all-reduce" else {"train": "training"}
        if self._request.run.refine:
            needed.setdefault("direction", "--refine")
        if has_held_out:
            needed |= dict.fromkeys(("evaluate", "score"), "held-out data")
        for method, purpose in needed.items():
            if not callable(getattr(self._in_driver, method, None)):
                raise InputError(f"the trainer '{self._name}' lacks the method {method}(), which {purpose} needs")

    def _initial(self) -> Any:
        with self.calling(self._conf.seed):
            trainer = self.new()
            weights = trainer.initial() if hasattr(trainer, "initial") else mixing.Weights()
        try:
            space_of(weights).locate(weights)
        except InputError as error:
            raise InputError(f"what the trainer's initial() returned: {error}") from None
        return weights

    def given_start(self) -> Any:
        given = given_start(self._conf, self._initial)
        return self._initial() if given is None else given

    def learner(self, place: Place, conf: Conf, replica: Replica, traces: Traces) -> LineLearner:
        return OwnLearner(self._load(), replica, conf.seed, place.epoch, self.calling)


def users_trainer(request: Request, work: WorkFolder) -> UsersTrainer:
    """Until there is a plan, only the user's object can tell whether it is of another kind, by its base class."""
    trainer = OwnTrainer(request, work)
    other = None if isinstance(request, Plan) else getattr(trainer._in_driver, "_shardtune_trainer", None)
    return other(request, work) if other else trainer
