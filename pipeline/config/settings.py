"""The options of `dtrain` and `parallelize` that every kind of work has. A kind adds its own in its `kind.py`.

They come in groups, so that a part can take only those that it uses. The default that is declared here is that of the
original's algorithm; `resolve.py` says where another applies.
"""

import dataclasses
from typing import TYPE_CHECKING, Any, Self

from pipeline.learning.options import LossOptions, PassOptions, StepOptions
from pipeline.metrics.options import MetricOptions
from shards.options import Group, Option, declared, option

MOST_CANDIDATES = 100_000


class Settings(Group):
    """Values of options, and which of them the user chose."""

    given: tuple[str, ...] = ()

    @property
    def options(self) -> dict[str, Option]:
        return declared(type(self))

    def with_defaults(self, **defaults: Any) -> Self:
        """Change the options that the user has not set."""
        return dataclasses.replace(self, **{key: value for key, value in defaults.items() if key not in self.given})

    if TYPE_CHECKING:  # a `Catalogue` adds the options of the kinds of work, which the core cannot name

        def __getattr__(self, name: str) -> Any: ...


class SentenceOptions(Group):
    """Where the training sentences are, and which of them are used."""

    bitext: str | None = option(None, "Lines of `source ||| reference [||| ...]`.", "b", file=True)
    source: str | None = option(None, "The source side of parallel files.", file=True)
    reference: tuple[str, ...] = option((), "A file of references; may be repeated.", file=True)
    languages: str | None = option(
        None, "The text is raw, in these languages: `SRC-TGT`. Any codes will do.", varies=True, topic="Input"
    )
    ids: bool | None = option(None, "Whether each line begins with an id; by default the files are compared.")
    encoding: str = option("utf-8", "The encoding of inputs that have no byte order mark.")
    max_length: int = option(
        200, "Skip training sources of more words; lists have no limit.", low=1, high=2000, varies=True
    )
    stop_after: int | None = option(None, "Use only the first so many sentences of a shard.", low=1)

    def used(self, lines: int) -> int:
        """How many lines of a shard are trained on."""
        return min(lines, self.stop_after or lines)


class CandidateOptions(Group):
    """The candidates of a sentence, wherever they come from."""

    lm: str | None = option(None, "Language model for the model that is built, or for lists.", file=True)
    k: int = option(100, "Candidates per sentence; of lists, by default all.", low=1, high=MOST_CANDIDATES, varies=True)
    unique_kbest: bool = option(True, "Keep only the best candidate of each distinct string.")
    forest_sample: bool = option(False, "Sample the candidates from the forest.")


class SearchOptions(Group):
    """What is done to the weights of an epoch once they are mixed."""

    line_search: bool = option(
        False, "Set the dense weights, and scale the sparse, for the best corpus score.", varies=True
    )


class FileOptions(Group):
    """The files with which training starts, and those that it writes."""

    input_weights: str | None = option(None, "The starting weights.", "w", file=True)
    weights_matching: str | None = option(None, "Take only starting weights whose names match this regex.")
    output: str = option("-", "Where `dtrain` writes the weights.", "o", free=True)
    adadelta_input: str | None = option(None, "Start from the optimizer state with this prefix.", file=True)
    adadelta_output: str | None = option(None, "Where `dtrain` writes the optimizer state.", free=True)
    output_raw: str | None = option(None, "Write every candidate to this file.", "R", free=True)
    output_updates: str | None = option(None, "Write every pair's difference to this file.", "U", free=True)


class Conf(
    FileOptions,
    SearchOptions,
    PassOptions,
    StepOptions,
    LossOptions,
    MetricOptions,
    CandidateOptions,
    SentenceOptions,
    Settings,
):
    """The keys of a configuration file. A dataclass lists the fields of its last base first."""

    recipe: str | None = option(None, "The table of defaults; by default the input picks it.")


class MixingOptions(Group):
    """How the shards' weights become one."""

    mixing: str = option(
        "mean", "The plain mean, or changes weighed by visits.", choices=("mean", "visits"), varies=True
    )
    outer_rate: float = option(1.0, "Take the mixed change of a round times this.", low=0)
    outer_momentum: float = option(0.0, "Nesterov's momentum on that change.", low=0, high=0.999)


class Run(MixingOptions, Settings):
    """The flags that only `parallelize` has."""

    conf: str | None = option(None, "The configuration file.", "c", aliases=["config"], file=True, topic="Input")
    input: str | None = option(None, "The bitext, unless the configuration names it.", "i", file=True, topic="Input")
    references: str | None = option(None, "References for a `-i` that holds only sources.", file=True)
    shards: int = option(1, "The number of shards; with 0, `-i` lists ready ones.", "s", low=0, topic="Method")
    epochs: int = option(
        10, "The number of epochs; a larger one extends a run.", "e", low=1, free=True, varies=True, topic="Method"
    )
    randomize: bool = option(False, "Shuffle the input once.", "z", topic="Method")
    reshard: bool = option(False, "Shuffle and shard again for each epoch.", "y", varies=True)
    sample: int | None = option(None, "Train each epoch on so many pairs, drawn from the seed.", low=1)
    balance: bool = option(False, "Cut shards of equal work, not of equal line counts.")
    weights: str | None = option(
        None, "The starting weights.", "w", aliases=["first_input_weights"], file=True, topic="Input"
    )
    lplp_args: str | None = option(
        "l2 select_k 100000",
        "Which features survive mixing.",
        "l",
        plain=r"\w+ select_k \d+",
        varies=True,
        topic="Method",
    )
    adadelta: bool = option(False, "Step with AdaDelta, and carry its state across epochs.", "D", topic="Method")
    refine: int = option(0, "At most so many rounds of summed gradients after each mix.", low=0, varies=True)

    # Keeping shards together
    sync: str = option("mix", "How shards are kept together.", table="mixing.schemes:SCHEMES")
    sync_every: int | None = option(None, "Sentences per shard and round; `elastic` takes 10.", low=1, varies=True)
    elasticity: float | None = option(None, "EASGD's rate; by default 0.9 / shards.", low=0, high=1, varies=True)

    # Validation
    dev: str | None = option(None, "Held-out bitext that picks the final weights.", file=True, topic="Input")
    test: str | None = option(
        None, "Held-out bitext that is scored once, at the end.", file=True, free=True, topic="Input"
    )
    dev_source: str | None = option(None, "The source side of `--dev`, as parallel files.", file=True)
    dev_reference: tuple[str, ...] = option((), "Its references; may be repeated.", file=True)
    test_source: str | None = option(None, "The source side of `--test`.", file=True, free=True)
    test_reference: tuple[str, ...] = option((), "Its references; may be repeated.", file=True, free=True)
    dense_only: bool = option(False, "The control: no sparse features, and only the line search.")
    valid_every: int = option(1, "Score `--dev` every so many epochs, and after the last.", low=1)
    valid_every_updates: int | None = option(None, "Score `--dev` and keep the weights every so many updates.", low=1)
    patience: int | None = option(None, "Stop after so many scores without a new best.", low=1, topic="Method")
    schedule: str | None = option(None, "How `--dev` shrinks the step.", choices=("halve", "plateau"))
    min_gain: float | None = option(
        0.1, "`halve` halves the step after a smaller gain; for a score of your own, 0.1% of it.", low=0, varies=True
    )
    reduce_factor: float = option(0.5, "`plateau` scales the step by this.", low=0, high=1)
    reduce_after: int = option(2, "`plateau` waits for so many scores without a new best.", low=1)
    max_updates: int | None = option(None, "Stop after so many optimizer steps of a shard.", low=1)

    # Where it runs
    processes_at_once: int | None = option(
        None,
        "Tasks at once; by default the usable cores, no limit on a cluster.",
        "p",
        low=1,
        free=True,
        topic="Running",
    )
    executor: str = option("local", "Where tasks run.", table="shards.executors:EXECUTORS", free=True, topic="Running")
    device: str = option("auto", "Where PyTorch computes.", choices=("auto", "cpu", "cuda"), free=True)
    qsub: bool = option(False, "Short for `--executor sge`.", "q", free=True)
    qsub_args: str | None = option(
        None, "Resources of a job; on Grid Engine, `h_vmem=5G` by default.", "r", aliases=["resources"], free=True
    )
    scheduler_args: str = option("", "More arguments for qsub or sbatch.", aliases=["extra_qsub"], free=True)
    dask_scheduler: str | None = option(None, "For `--executor dask`: an address or scheduler file.", free=True)
    retries: int = option(2, "How often a failed task is run again.", low=0, free=True)
    shard_timeout: float | None = option(None, "Seconds after which a task has failed.", low=0.001, free=True)

    # Files
    work_dir: str = option("work", "The folder for all files of the run.", free=True, topic="Running")
    output: str | None = option(None, "Write a copy of the final weights here.", free=True, topic="Running")
    prune_epochs: bool = option(False, "Keep only the last and the best epoch's files.", free=True)
    overwrite: bool = option(False, "Start again in a folder that holds another run.", free=True, topic="Running")
    dry_run: bool = option(
        False, "Check the inputs, print the plan and the jobs, run nothing.", free=True, topic="Running"
    )

    @property
    def in_rounds(self) -> bool:
        """Whether shards exchange messages within an epoch."""
        return self.sync != "mix" or self.sync_every is not None

    @property
    def shards_each_epoch(self) -> bool:
        """Whether each epoch has shards of its own. Otherwise all epochs use those of epoch 0."""
        return bool(self.reshard or self.sample or self.valid_every_updates)

    @property
    def shares_conf(self) -> bool:
        """Whether the configuration is for another program too, and so may hold keys that we lack."""
        return False
