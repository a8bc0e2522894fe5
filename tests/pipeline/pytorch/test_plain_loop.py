"""One worker trains exactly as a plain loop does, also if it is stopped between two checkpoints."""

import itertools
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from networks import distance, tune
from torch import nn, optim
from torch.optim import lr_scheduler
from torch.utils.data import TensorDataset

import mixing
import pipeline
from shards.sharding import shuffled

EXAMPLES, BATCH, EPOCHS = 22, 4, 3
UPDATES = 6 * EPOCHS
DATA = TensorDataset(*torch.randn(EXAMPLES, 19, generator=torch.Generator().manual_seed(0)).split(18, 1))


class Table(nn.Embedding):
    def forward(self, inputs):
        return super().forward((3 * inputs[:, :3].abs()).long() % 8).sum(1)


def tied():
    module = nn.Sequential(nn.Linear(18, 18), nn.Tanh(), nn.Linear(18, 18), nn.Linear(18, 1))
    module[2].weight = module[0].weight
    return module


def convolution():
    module = nn.Sequential(nn.Unflatten(1, (2, 3, 3)), nn.Conv2d(2, 3, 2), nn.Flatten(), nn.Linear(12, 1))
    return module.to(memory_format=torch.channels_last)


MODULES = {
    "dropout and norm": lambda: nn.Sequential(nn.Linear(18, 5), nn.BatchNorm1d(5), nn.Dropout(0.3), nn.Linear(5, 1)),
    "frozen": lambda: nn.Sequential(nn.Linear(18, 5), nn.Tanh(), nn.Linear(5, 1)),
    "double": lambda: nn.Linear(18, 1).double(),
    "bfloat16": lambda: nn.Linear(18, 1).bfloat16(),
    "lazy": lambda: nn.Sequential(nn.LazyLinear(4), nn.LazyBatchNorm1d(), nn.LazyLinear(1)),
    "sparse": lambda: Table(8, 1, sparse=True),
    "tied": tied,
    "channels last": convolution,
}


class Rateless(optim.Optimizer):
    """Counts its steps in its groups, as Prodigy does."""

    def __init__(self, parameters):
        super().__init__(parameters, {"lr": None, "count": 0})

    def step(self, closure=None):
        if closure:
            closure()
        for group in self.param_groups:
            group["count"] += 1
            for parameter in (each for each in group["params"] if each.grad is not None):
                parameter.data.add_(parameter.grad, alpha=-0.1 / group["count"])


OPTIMIZERS = {
    "momentum": lambda own: optim.SGD(own, 0.02, momentum=0.9),
    "fused": lambda own: optim.AdamW(own, 0.02, fused=True),
    "nadam": lambda own: optim.NAdam(own, 0.02),
    "rmsprop": lambda own: optim.RMSprop(own, 0.01, momentum=0.5, centered=True),
    "asgd": lambda own: optim.ASGD(own, 0.02, t0=3),
    "adagrad": lambda own: optim.Adagrad(own, 0.05),
    "adafactor": lambda own: optim.Adafactor(own, 0.02),
    "lbfgs": lambda own: optim.LBFGS(own, 0.05, max_iter=3, history_size=4),
    "sparse adam": lambda own: optim.SparseAdam(own, 0.02),
    "rateless": Rateless,
}
SCHEDULERS = {
    "none": lambda _: None,
    "lambda": lambda own: lr_scheduler.LambdaLR(own, lambda step: min((step + 1) / 8, 1)),
    "steps": lambda own: lr_scheduler.MultiStepLR(own, [4, 11], 0.5),
    "restarts": lambda own: lr_scheduler.CosineAnnealingWarmRestarts(own, 5),
    "cycle": lambda own: lr_scheduler.OneCycleLR(
        own, 0.03, UPDATES, cycle_momentum=bool({"momentum", "betas"} & own.defaults.keys())
    ),
    "sequence": lambda own: lr_scheduler.SequentialLR(
        own, [lr_scheduler.LinearLR(own, 0.1, total_iters=7), lr_scheduler.ExponentialLR(own, 0.9)], [7]
    ),
}


def clip(module):
    gradients = [each.grad for each in module.parameters() if each.grad is not None]
    if not gradients[0].is_sparse:
        return nn.utils.clip_grad_norm_(module.parameters(), 1)
    return gradients[0].mul_(min(1, 1 / (float(gradients[0].to_dense().norm()) + 1e-6)))


class Crossed(pipeline.TorchTrainer):
    def __init__(self, *names):
        self.names = names

    def module(self):
        return MODULES[self.names[0]]()

    def optimizer(self, module):
        if self.names[0] == "frozen":
            module[0].requires_grad_(False)
        return OPTIMIZERS[self.names[1]](list(module.parameters()))

    def scheduler(self, optimizer):
        return SCHEDULERS[self.names[2]](optimizer)

    def loss(self, module, batch):
        if Path("stop").exists():
            Path("stop").write_text(left := Path("stop").read_text()[1:])
            if not left:
                raise KeyboardInterrupt
        inputs, targets = (each.to(next(module.parameters()).dtype) for each in batch)
        return (module(inputs) - targets).square().mean()


def plain_loop(trainer):
    torch.manual_seed(1)
    module = trainer.module()
    if trainer.names[0] == "lazy":
        module.load_state_dict(mixing.load("work/weights.start.npz"))
    optimizer = trainer.optimizer(module)
    scheduler = trainer.scheduler(optimizer)
    for epoch, start in itertools.product(range(EPOCHS), range(0, EXAMPLES, BATCH)):

        def closure(places=shuffled(EXAMPLES, 1, epoch)[start : start + BATCH]):  # noqa: B008
            optimizer.zero_grad()
            (loss := trainer.loss(module, DATA[places])).backward()
            clip(module)
            return loss

        optimizer.step(closure)
        if scheduler:
            scheduler.step()
    return module.state_dict()


def crossed():
    """Three optimizers for each module. Every optimizer and every scheduler comes several times."""
    pick, dense = random.Random(1), [name for name in OPTIMIZERS if name != "sparse adam"]
    optimizers, schedulers = (itertools.cycle(pick.sample(names, len(names))) for names in (dense, list(SCHEDULERS)))
    yield from [("channels last", "fused", "none"), ("double", "nadam", "cycle"), ("double", "lbfgs", "steps")]
    for module in MODULES:
        for optimizer in (
            ("momentum", "adagrad", "sparse adam") if module == "sparse" else itertools.islice(optimizers, 3)
        ):
            if (module, optimizer) != ("channels last", "lbfgs"):  # which PyTorch cannot do
                yield module, optimizer, "none" if optimizer == "rateless" else next(schedulers)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("names", list(crossed()), ids=", ".join)
def test_three_epochs_that_are_stopped_between_two_checkpoints(names):
    options = {"trainer": Crossed(*names), "input": DATA, "batch_size": BATCH, "epochs": EPOCHS, "clip_gradient": 1}
    Path("stop").write_text("x" * 10)
    with pytest.raises(KeyboardInterrupt):
        tune(**options, valid_every_updates=8)
    Path("stop").unlink()
    result, wanted = tune(**options, valid_every_updates=8), plain_loop(Crossed(*names))
    assert [epoch.updates for epoch in result.history] == [6, 8, 12, 16, 18]
    assert distance(wanted, mixing.load("work/weights.start.npz")) > 1e-4
    assert distance(result.weights, wanted) < 1e-6


def test_a_schedule_scales_the_change_of_an_optimizer_without_a_rate():
    class Stalled(Crossed):
        def statistics(self, module, batch):
            return {}

        def score(self, statistics):
            return 0

    options = {"trainer": Stalled("double", "rateless", "none"), "input": DATA, "dev": DATA, "epochs": 2}
    changes = []
    for factor in (1, 0.25):
        history = tune(**options, schedule="plateau", reduce_after=1, reduce_factor=factor, overwrite=True).history
        changes.append(np.subtract(*(mixing.load(epoch.path)["weight"].numpy() for epoch in history)))
    assert changes[0].all() and changes[1] == pytest.approx(changes[0] / 4)


@pytest.mark.parametrize("scheme", [{}, {"sync_every": 4}, {"sync": "all-reduce"}, {"sync": "elastic"}], ids=str)
def test_under_every_scheme_the_scheduler_goes_on_and_frozen_weights_stay(scheme):
    class Noting(Crossed):
        def optimizer(self, module):
            optimizer = super().optimizer(module)

            def note(optimizer, *_):
                with Path("rates").open("a") as file:
                    print(optimizer.param_groups[0]["lr"], file=file)

            optimizer.register_step_pre_hook(note)
            return optimizer

    trainer, steps = Noting("frozen", "momentum", "lambda"), 12 if scheme.get("sync") == "all-reduce" else 4
    for epochs in (1, 2):
        result = tune(trainer=trainer, input=DATA, shards=3, batch_size=4, epochs=epochs, outer_rate=0.7, **scheme)
    assert sorted(set(np.loadtxt("rates"))) == pytest.approx([0.02 * (n + 1) / 8 for n in range(min(steps, 8))])
    assert torch.equal(result.weights["0.weight"], mixing.load("work/weights.start.npz")["0.weight"])


class WarmsUpTooEarly(Crossed):
    def optimizer(self, module):
        self.warm_up = SCHEDULERS["lambda"](optimizer := super().optimizer(module))
        return optimizer


class Plateau(Crossed):
    def scheduler(self, optimizer):
        return lr_scheduler.ReduceLROnPlateau(optimizer)


class Holding(Crossed):
    def module(self):
        module = nn.Linear(18, 1)
        module.register_buffer("held", torch.eye(2).to_sparse_csr() if self.names[0] else torch.eye(2) * 1j)
        return module


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("trainer", "cause"),
    [
        (WarmsUpTooEarly("double", "momentum", "none"), "would start again in each epoch"),
        (Plateau("double", "momentum"), "use --schedule plateau"),
        (Crossed("double", "lbfgs", "none"), "LBFGS .* needs a single shard"),
        (Holding(True), "'held' is a sparse tensor"),
        (Holding(False), "'held' holds complex numbers"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(trainer, cause):
    with pytest.raises(pipeline.InputError, match=cause):
        tune(trainer=trainer, input=DATA, shards=2)
