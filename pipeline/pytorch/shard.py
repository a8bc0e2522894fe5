"""One shard's examples, in batches, with the module that learns from them."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from torch import Tensor

from mixing.results import Mixed, Trained
from mixing.schemes import Parameters
from pipeline.config.settings import Conf
from pipeline.learning.figures import LINES, LOSS, Figures, Place
from pipeline.learning.protocol import line_seed
from pipeline.pytorch.learner import ModuleLearner
from pipeline.pytorch.start import needs_two_examples
from pipeline.pytorch.stepper import Stepper
from pipeline.pytorch.trainer import STATE
from shards.corpus import Line
from shards.errors import RunError


@dataclass
class ShardLearner:
    """The `Learner` of `mixing.schemes` for a module."""

    of_module: ModuleLearner
    stepper: Stepper
    conf: Conf
    place: Place
    lines: Callable[[], Iterator[Line]]  # one pass
    batch_of: Callable[[list[Line]], Any]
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
        return needs_two_examples(self.of_module.module)

    @property
    def exhausted(self) -> bool:
        return self.limit is not None and self.steps >= self.limit

    @property
    def finished(self) -> bool:
        return not self.left or self.exhausted

    def reseed(self) -> None:
        self.of_module.seed(line_seed(self.conf.seed, self.place.epoch, self.place.shard, self.steps))

    def direction(self, examples: int, in_all_shards: int) -> tuple[Any, ...]:
        """Add to the parameters' gradients. Returns the arguments of `Stepper.step`."""
        if not (lines := list(itertools.islice(self._rest, examples))):
            return ()
        self.left -= len(lines)
        backward = partial(self.of_module.backward, self.batch_of(lines), examples / in_all_shards)
        self._losses.append(loss := backward())
        self._sizes.append(len(lines))
        if len(self._losses) == 100:
            self.figures()
        return loss, backward

    def _steps_on(self, examples: int) -> None:
        size = self.conf.batch_size
        for _ in range(math.ceil(examples / size)):
            if not self.finished:
                count = self.left if self.left == size + 1 and size > 1 and self.needs_two_lines else size
                self.stepper.step(*self.direction(count, count))
                self.steps += 1

    def train(self, examples: int) -> None:
        """`examples` is rounded up to whole batches."""
        self.reseed()
        self._steps_on(examples)

    def train_alone(self) -> None:
        """Make all passes of an epoch."""
        for _ in range(self.conf.iterations):
            self.left, self._rest = self._size, self.lines()
            self._steps_on(self._size)

    def result(self) -> Trained:
        self.figures()  # a loss that is not finite says more than the weights that come of it
        for name, parameter in self.stepper.parameters.items():
            if not parameter.isfinite().all():
                raise RunError(f"'{name}' is no longer finite; lower learning_rate, or set clip_gradient")
        state = self.stepper.state()
        state["parameters"] = np.array(len(state["state"]))  # so that there is an array, even under plain SGD
        return Trained(self.of_module.module.state_dict(), {STATE: state})

    def load(self, mixed: Mixed) -> None:
        self.of_module.module.load_state_dict(mixed.weights)
        if mixed.state:
            self.stepper.load_state(mixed.state[STATE])

    def parameters(self) -> Parameters:
        return {name: parameter.detach() for name, parameter in self.stepper.parameters.items()}

    def figures(self) -> Figures:
        total = math.fsum(float(loss) * size for loss, size in zip(self._losses, self._sizes, strict=True))
        if not math.isfinite(total):
            raise RunError("the loss is no longer finite; lower learning_rate, or set clip_gradient")
        self._figures.add({LOSS: total, LINES: sum(self._sizes)})
        self._losses, self._sizes = [], []
        return self._figures
