"""What a kind of work declares: how it is recognised, its options, its recipes, and what cannot go with it."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from pipeline.config.settings import Conf, Run
from shards import streams
from shards.errors import InputError

if TYPE_CHECKING:
    from pipeline.config.request import Request

Defaults = Mapping[str, Any]  # by the names of options
Exported = Mapping[str, Path | bytes]  # by name: a file to copy, or content, which is compressed as the suffix says

# The learner of Simianer, Riezler and Dyer (2012), for any candidates.
DTRAIN: Defaults = {
    "loss": "pairwise",
    "optimizer": "sgd",
    "normalize": False,
    "learn_dense": True,
    "line_search": False,
    "mixing": "mean",
    "refine": 0,
}

STEPS = "optimizer learning_rate adadelta_decay clip_gradient l1_reg l1_cumulative gamma rescale average_steps"


class Part(NamedTuple):
    """The files of train, dev or test. The sentences are in a bitext or in parallel files, or come with the lists."""

    bitext: str | None
    source: str | None
    references: tuple[str, ...]
    lists: str | None = None
    lists_shards: bool = False  # `bitext` names other files, one a line, each of which is a shard

    @property
    def source_file(self) -> str | None:
        """The file that holds the sources."""
        return self.bitext or self.source


class Need(NamedTuple):
    """Some options matter only if `is_met` holds for the resolved request. Otherwise they get a warning."""

    options: str  # names with spaces between them
    is_met: Callable[["Request"], object]
    reason: str  # follows "has no effect, as"


def names_of(group: type) -> str:
    return " ".join(field.name for field in dataclasses.fields(group))


@dataclass(frozen=True)
class Facts:
    """What only the inputs can tell, and some defaults depend on. A kind adds its own in a subclass."""

    shards: int = 1  # that are not empty
    arrays: bool = False  # whether the weights are arrays
    kind: "Kind[Any] | None" = None  # if the work turns out to be of another kind than its options showed


F = TypeVar("F", bound=Facts)


class Kind(Generic[F]):
    """A kind of work. Every worker imports every kind's module, so that must import nothing heavy."""

    name = ""  # in run.json
    about = ""  # in messages
    keys: type | None = None  # a dataclass of the options that it adds to `Conf`
    flags: type | None = None  # and one of those that it adds to `Run`
    ignores = ""  # options of other kinds that only get a warning, from `needs`; the others are refused
    losses: tuple[str, ...] = ()  # values of `loss` that only this kind has
    needs: tuple[Need, ...] = ()
    defaults: ClassVar[Defaults] = {}  # of `Conf`, under any recipe, and from before the inputs are read
    recipes: ClassVar[Mapping[str, Defaults]] = {}

    def takes(self, conf: Conf, run: Run) -> bool:
        """Whether these options ask for this kind."""
        return False

    def trainer(self, request: "Request") -> str:
        """The module:name of its `Trainer`."""
        raise NotImplementedError

    def parts(self, conf: Conf, run: Run) -> dict[str, Part]:
        return {
            "train": Part(conf.bitext, conf.source, conf.reference, lists_shards=run.shards == 0),
            "dev": Part(run.dev, run.dev_source, run.dev_reference),
            "test": Part(run.test, run.test_source, run.test_reference),
        }

    def conflicts(self, request: "Request") -> Iterable[str]:
        """Why this kind cannot run the request. It opens no input."""
        return ()

    def with_plain_files(self, request: "Request", stack: ExitStack) -> "Request":
        """The request with a file that can be read several times in place of each input that is something else."""
        return without_pipes(request, stack, "lm")

    def recipe(self, request: "Request", facts: F) -> str:
        """The one of `recipes` that applies unless the user names another."""
        return next(iter(self.recipes))

    def fitted(self, request: "Request", facts: F) -> "Request":
        """Set the defaults that follow from the input or from another option's value, once the recipe has applied."""
        return request

    def set_each_epoch(self, conf: Conf) -> list[str]:
        """The keys whose defaults are set anew in each epoch. They are null in run.json, and in each epoch's row."""
        return []

    def uses(self, request: "Request") -> Iterable[str]:
        """Options that this run uses in a way of the kind's own, so that they get no warning."""
        return ()

    def exported(self, source: str, weights: str | None) -> Exported:
        """All that it takes to use the run in the folder `source`, with its final weights or with these."""
        raise InputError(f"{source}: this run has nothing to export but its final weights; copy that file")


def without_pipes(request: "Request", stack: ExitStack, *keys: str) -> "Request":
    """Where one of these keys names a pipe, it is copied to a file."""
    paths = {key: getattr(request.conf, key) for key in keys}
    files: dict[str, Any] = {key: stack.enter_context(streams.rereadable(path)) for key, path in paths.items() if path}
    return dataclasses.replace(request, conf=dataclasses.replace(request.conf, **files))
