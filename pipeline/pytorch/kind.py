"""The kind of work of a `TorchTrainer`. Options cannot show it, so the trainer's `check` says so in its facts."""

import dataclasses
from dataclasses import dataclass

from pipeline.config.kind import Facts, Need
from pipeline.config.request import Request
from pipeline.own.kind import OWN, Own

RECIPES = {"pytorch": {"optimizer": "adam", "batch_size": 32, "reshard": True, **OWN.recipes["own"]}}

_RATES = {"sgd": 0.1, "adadelta": 1.0, "adagrad": 0.01, "adam": 0.001}
_ELASTIC_ROUND = 4  # batches


@dataclass(frozen=True)
class ModuleFacts(Facts):
    """What only the user's object can tell."""

    own_optimizer: bool = False


class PyTorch(Own[ModuleFacts]):
    """A user's PyTorch module."""

    name, about, recipes = "pytorch", "a TorchTrainer", RECIPES
    needs = (
        OWN.needs[0],
        Need(
            "l1_reg l1_cumulative gamma rescale average_steps pull_to_start average select_weights keep balance",
            lambda r: False,
            "it is not for a TorchTrainer",
        ),
        Need("optimizer learning_rate", lambda r: r.conf.optimizer != "own", "the trainer makes its own optimizer"),
    )

    def trainer(self, request: Request) -> str:
        return "pipeline.pytorch.trainer:ModuleTrainer"

    def fitted(self, request: Request, facts: ModuleFacts) -> Request:
        request = super().fitted(request, facts)
        if not request.run.shards:
            request = request.with_defaults(reshard=False)
        if request.run.sync == "elastic":
            request = request.with_defaults(sync_every=_ELASTIC_ROUND * request.conf.batch_size)
        if facts.own_optimizer:
            return dataclasses.replace(request, conf=dataclasses.replace(request.conf, optimizer="own"))
        return request.with_defaults(learning_rate=_RATES[request.conf.optimizer])

    def uses(self, request: Request) -> list[str]:
        return ["device"]


PYTORCH = PyTorch()
