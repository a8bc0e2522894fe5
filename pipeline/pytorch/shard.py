"""One shard's lines, in batches, with the module that learns from them."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from mixing.results import Mixed, Trained
from mixing.schemes import Parameters
from pipeline.config.settings import Conf
from pipeline.learning.figures import LINES, LOSS, Figures, Place
from pipeline.learning.protocol import line_seed
from pipeline.pytorch.learner import ModuleLearner
from pipeline.pytorch.trainer import STATE
from shards.errors import RunError


@dataclass
class ShardLearner:
    """The `Learner` of `mixing.schemes` for a module."""

    of_module: ModuleLearner
    conf: Conf
    place: Place
    lines: Callable[[], Iterator[str]]  # one pass
    left: int  # lines that are still to come
    steps: int = 0  # since the run began
    limit: int | None = None  # of the steps
    _losses: list[Tensor] = field(default_factory=list)  # read only now and then, as a GPU would have to wait
    _sizes: list[int] = field(default_factory=list)
    _figures: Figures = field(default_factory=Figures)

    def __post_init__(self) -> None:
        self._size, self._rest = self.left, self.lines()

    @cached_property
    def needs_two_lines(self) -> bool:
        """BatchNorm cannot train on one line, so a last batch of that size joins the one before it."""
        return any(isinstance(layer, _BatchNorm) for layer in self.of_module.module.modules())

    @property
    def exhausted(self) -> bool:
        return self.limit is not None and self.steps >= self.limit

    @property
    def finished(self) -> bool:
        return not self.left or self.exhausted

    def reseed(self) -> None:
        self.of_module.seed(line_seed(self.conf.seed, self.place.epoch, self.place.shard, self.steps))

    def direction(self, examples: int, in_all_shards: int) -> None:
        """Add to the parameters' gradients."""
        if batch := list(itertools.islice(self._rest, examples)):
            self.left -= len(batch)
            self._losses.append(self.of_module.backward(batch, examples / in_all_shards))
            self._sizes.append(len(batch))
        if len(self._losses) == 100:
            self.figures()

    def _steps_on(self, examples: int) -> None:
        size = self.conf.batch_size
        for _ in range(math.ceil(examples / size)):
            if not self.finished:
                count = self.left if self.left == size + 1 and size > 1 and self.needs_two_lines else size
                self.direction(count, count)
                self.of_module.step()
                self.steps += 1

    def train(self, examples: int) -> None:
        """`examples` is rounded up to whole batches."""
        self.reseed()
        self._steps_on(examples)

    def train_alone(self) -> None:
        """Make all passes of an epoch."""
        self.reseed()
        for _ in range(self.conf.iterations):
            self.left, self._rest = self._size, self.lines()
            self._steps_on(self._size)

    def result(self) -> Trained:
        self.figures()  # a loss that is not finite says more than the weights that come of it
        self.of_module.check_finite()
        state = self.of_module.state()
        return Trained(self.of_module.module.state_dict(), {STATE: {"parameters": np.array(len(state)), STATE: state}})

    def load(self, mixed: Mixed) -> None:
        self.of_module.module.load_state_dict(mixed.weights)
        if mixed.state:  # an optimizer takes the tensors themselves, and changes them
            self.of_module.load_state(copy.deepcopy(mixed.state[STATE][STATE]))

    def parameters(self) -> Parameters:
        return {name: parameter.detach() for name, parameter in self.of_module.parameters.items()}

    def figures(self) -> Figures:
        total = math.fsum(float(loss) * size for loss, size in zip(self._losses, self._sizes, strict=True))
        if not math.isfinite(total):
            raise RunError("the loss is no longer finite; lower learning_rate, or set clip_gradient")
        self._figures.add({LOSS: total, LINES: sum(self._sizes)})
        self._losses, self._sizes = [], []
        return self._figures
