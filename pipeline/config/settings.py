"""Every option of `dtrain` and `parallelize`, each declared once.

The keys of a configuration come in groups, so that a part can take only those that it uses. The default that is
declared here is that of the original's algorithm; `resolve.py` says where another applies.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from pipeline.config.options import Option, option

MOST_CANDIDATES = 100_000
SELECTION = "l2 select_k 100000"
TOKENIZERS = ("none", "13a", "intl", "zh", "char", "ja-mecab", "ko-mecab")


@dataclass(frozen=True)
class Settings:
    """Values of options, and which of them the user chose."""

    given: tuple[str, ...] = ()

    def with_defaults(self, **defaults: Any) -> Self:
        """Change the options that the user has not set."""
        return dataclasses.replace(self, **{key: value for key, value in defaults.items() if key not in self.given})


@dataclass(frozen=True)
class SentenceOptions:
    """Where the training sentences are, and which of them are used."""

    bitext: str | None = option(None, Option("Lines of `source ||| reference [||| ...]`.", "b", file=True))
    source: str | None = option(None, Option("The source side of parallel files.", file=True))
    reference: tuple[str, ...] = option((), Option("A file of references; may be repeated.", file=True))
    languages: str | None = option(None, Option("The text is raw, in these languages: `SRC-TGT`. Any codes will do."))
    ids: bool | None = option(None, Option("Whether each line begins with an id; by default the files are compared."))
    encoding: str = option("utf-8", Option("The encoding of inputs that have no byte order mark."))
    max_length: int = option(200, Option("Skip sources of more words; lists have no limit.", low=1, high=2000))
    stop_after: int | None = option(None, Option("Use only the first so many sentences of a shard.", low=1))

    def used(self, lines: int) -> int:
        """How many lines of a shard are trained on."""
        return min(lines, self.stop_after or lines)


@dataclass(frozen=True)
class CandidateOptions:
    """Where candidates come from, and how many of them a sentence has."""

    decoder_conf: str | None = option(None, Option("Decode with this cdec.ini.", "C", file=True))
    nbest: str | None = option(None, Option("Take the candidates from these n-best lists.", file=True))
    decoder_command: str | None = option(None, Option("Each epoch, get lists from this shell command."))
    alignment: str | None = option(None, Option("Word alignment for the model that is built.", file=True))
    lm: str | None = option(None, Option("Language model for the model that is built, or for lists.", file=True))
    monolingual: tuple[str, ...] = option(
        (), Option("More target text for the language model that is built; may be repeated.", file=True)
    )
    features: str | None = option(None, Option("Features to add to lists: `none`, or names with commas."))
    scoring_model: tuple[str, ...] = option(
        (), Option("A Hugging Face model, by name or folder, as a feature of lists; may be repeated.")
    )
    k: int = option(
        100, Option("Candidates per sentence; lists are cut only if it is given.", low=1, high=MOST_CANDIDATES)
    )
    unique_kbest: bool = option(True, Option("Keep only the best candidate of each distinct string."))
    forest_sample: bool = option(False, Option("Sample the candidates from the forest."))


@dataclass(frozen=True)
class MetricOptions:
    """How candidates are scored against their references."""

    score: str = option("nakov", Option("The gold score.", "s", table="pipeline.metrics:METRICS"))
    N: int = option(4, Option("The longest n-gram of the BLEU scores.", low=1, high=20))
    nakov_fix: float = option(1.0, Option("What `nakov` adds to the reference length.", low=0))
    match_length: bool = option(False, Option("Steer `nakov_fix` until the 1-best is as long as the references."))
    chiang_decay: float = option(0.9, Option("The decay of `chiang`'s context.", low=0, high=1))
    lowercase: bool = option(False, Option("Lowercase the text for scoring."))
    tokenize: str = option("none", Option("Tokenise the text for scoring, as sacrebleu does.", choices=TOKENIZERS))
    subwords: str = option("none", Option("Join subwords for scoring.", choices=("none", "bpe", "sentencepiece")))

    @property
    def scores_rankings(self) -> bool:
        return self.score.partition("@")[0] in ("ndcg", "map", "mrr")

    @property
    def has_supplied_gold(self) -> bool:
        return self.score == "supplied" or self.scores_rankings


@dataclass(frozen=True)
class LossOptions:
    """What is learned from the candidates of one sentence."""

    loss: str = option("pairwise", Option("The loss.", table="pipeline.learning.losses:LOSSES"))
    sharpness: float = option(15.0, Option("Every loss but `pairwise` takes the model scores times this.", low=0))
    cut: float = option(0.1, Option("The share of the top and the bottom; 0 takes all pairs.", "u", low=0, high=1))
    adjust: bool = option(False, Option("Widen the top and the bottom over equal gold scores.", "A"))
    margin: float = option(1.0, Option("Skip pairs that the model ranks right by more than this.", "m"))
    threshold: float = option(0.0, Option("Skip pairs whose gold scores are closer than this.", low=0))
    all: bool = option(False, Option("Ignore `margin` and `threshold`."))
    max_pairs: int | None = option(None, Option("Use at most so many pairs of a sentence.", low=1))
    structured: bool = option(False, Option("Use one pair: hope against fear.", "S"))
    pro_sampling: bool = option(False, Option("Sample the pairs as Hopkins and May (2011) do."))
    scale_bleu_diff: bool = option(False, Option("Weigh each pair by its gold difference."))


@dataclass(frozen=True)
class StepOptions:
    """How a direction changes the weights."""

    optimizer: str = option("sgd", Option("The rule for steps.", table="pipeline.learning.optimizers:OPTIMIZERS"))
    adadelta: bool = option(False, Option("Short for `optimizer=adadelta`.", "D"))
    learning_rate: float = option(1e-5, Option("The step size; AdaDelta has none.", "l", low=0))
    adadelta_decay: float = option(0.9, Option("AdaDelta's decay.", low=0, high=1))
    batch_size: int = option(1, Option("Step on the mean direction of so many sentences.", low=1))
    batch: bool = option(False, Option("Take one step per iteration, on the mean over all pairs.", "B"))
    clip_gradient: float | None = option(None, Option("The largest l2 norm of a direction.", low=1e-300))
    normalize: bool = option(False, Option("Step as if the features of lists had equal spread."))
    l1_reg: float = option(0.0, Option("Move each changed weight this far towards zero.", "r", low=0))
    l1_cumulative: bool = option(False, Option("Let a weight's `l1_reg` add up while it does not change."))
    gamma: float = option(0.0, Option("Each step shrinks all weights by 2 · gamma · learning_rate.", low=0))
    rescale: bool = option(False, Option("Scale the weights to unit length after each step."))
    repeat: int = option(1, Option("Steps on each sentence's candidates.", low=1))
    average_steps: bool = option(False, Option("Write the mean of the weights after each step; overrides `average`."))
    pull_to_start: bool = option(False, Option("Have `l1_reg` and `gamma` pull towards the starting weights."))
    learn_dense: bool = option(True, Option("Let steps change the dense starting weights too."))
    disable_learning: bool = option(False, Option("Only decode and score.", "X"))
    seed: int = option(1, Option("The source of all randomness.", low=0, high=2**32 - 1))


@dataclass(frozen=True)
class PassOptions:
    """The passes over one shard, and which weights come of them."""

    iterations: int = option(15, Option("Passes over the input; 1 per epoch under `parallelize`.", "T", low=1))
    average: bool = option(True, Option("Write the mean of the weights after each iteration.", "a"))
    select_weights: str | None = option(
        None, Option("Which iteration is written; overrides `average`.", choices=("last", "best", "avg"))
    )
    keep: bool = option(False, Option("Write the weights after each iteration.", "K", free=True))
    print_weights: str | None = option(None, Option("Names to log; by default the dense ones.", free=True))


@dataclass(frozen=True)
class SearchOptions:
    """What is done to the weights of an epoch once they are mixed."""

    line_search: bool = option(False, Option("Set the dense weights, and scale the sparse, for the best corpus score."))


@dataclass(frozen=True)
class FileOptions:
    """The files with which training starts, and those that it writes."""

    input_weights: str | None = option(None, Option("The starting weights.", "w", file=True))
    weights_matching: str | None = option(None, Option("Take only starting weights whose names match this regex."))
    output: str = option("-", Option("Where `dtrain` writes the weights.", "o", free=True))
    adadelta_input: str | None = option(None, Option("Start from the optimizer state with this prefix.", file=True))
    adadelta_output: str | None = option(None, Option("Where `dtrain` writes the optimizer state.", free=True))
    output_raw: str | None = option(None, Option("Write every candidate to this file.", "R", free=True))
    output_updates: str | None = option(None, Option("Write every pair's difference to this file.", "U", free=True))


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class MixingOptions:
    """How the shards' weights become one."""

    mixing: str = option("mean", Option("The plain mean, or changes weighed by visits.", choices=("mean", "visits")))
    outer_rate: float = option(1.0, Option("Take the mixed change of a round times this.", low=0))
    outer_momentum: float = option(0.0, Option("Nesterov's momentum on that change.", low=0, high=0.999))

    @property
    def has_outer_optimizer(self) -> bool:
        return self.outer_rate != 1 or self.outer_momentum != 0


@dataclass(frozen=True)
class Run(MixingOptions, Settings):
    """The flags that only `parallelize` has."""

    conf: str | None = option(None, Option("The configuration file.", "c", aliases=["config"], file=True))
    input: str | None = option(None, Option("The bitext, unless the configuration names it.", "i", file=True))
    references: str | None = option(None, Option("References for a `-i` that holds only sources.", file=True))
    shards: int = option(1, Option("The number of shards; with 0, `-i` lists ready shard files.", "s", low=0))
    epochs: int = option(10, Option("The number of epochs; a larger one extends a run.", "e", low=1, free=True))
    randomize: bool = option(False, Option("Shuffle the input once.", "z"))
    reshard: bool = option(False, Option("Shuffle and shard again for each epoch.", "y"))
    sample: int | None = option(None, Option("Train each epoch on so many pairs, drawn from the seed.", low=1))
    reuse_lists: bool = option(False, Option("Decode the training sentences once, and train on those lists."))
    balance: bool = option(False, Option("Cut shards of equal work, not of equal line counts."))
    weights: str | None = option(None, Option("The starting weights.", "w", aliases=["first_input_weights"], file=True))
    lplp_args: str | None = option(
        None, Option(f"Which features survive mixing; by default `{SELECTION}`, and of arrays all.", "l")
    )
    adadelta: bool = option(False, Option("Step with AdaDelta, and carry its state across epochs.", "D"))
    per_shard_decoder_configs: str | None = option(
        None, Option("With `-s 0`, a file that lists a cdec.ini per shard.", "o", file=True)
    )
    dtrain_binary: str | None = option(None, Option("Train each shard with this program.", "d", file=True))
    trainer: str | None = option(None, Option("Your own trainer: `module:name` or `file.py:name`.", file=True))
    trainer_settings: dict[str, Any] | None = option(None, Option("Its keyword arguments, as a JSON object."))

    # Keeping shards together
    sync: str = option("mix", Option("How shards are kept together.", table="pipeline.run.schemes:SCHEMES"))
    sync_every: int | None = option(None, Option("Sentences per shard and round; `elastic` takes 10.", low=1))
    elasticity: float | None = option(None, Option("EASGD's rate; by default 0.9 / shards.", low=0, high=1))

    # Validation
    dev: str | None = option(None, Option("Held-out bitext that picks the final weights.", file=True))
    test: str | None = option(None, Option("Held-out bitext that is scored once, at the end.", file=True, free=True))
    dev_source: str | None = option(None, Option("The source side of `--dev`, as parallel files.", file=True))
    dev_reference: tuple[str, ...] = option((), Option("Its references; may be repeated.", file=True))
    test_source: str | None = option(None, Option("The source side of `--test`.", file=True, free=True))
    test_reference: tuple[str, ...] = option((), Option("Its references; may be repeated.", file=True, free=True))
    dev_nbest: str | None = option(None, Option("The lists for `--dev`.", file=True))
    test_nbest: str | None = option(None, Option("The lists for `--test`.", file=True, free=True))
    dense_only: bool = option(False, Option("The control: no sparse features, and only the line search."))
    neural: bool = option(False, Option("Also train a sequence model on the bitext, and rerank with it.", free=True))
    valid_every: int = option(1, Option("Score `--dev` every so many epochs, and after the last.", low=1))
    patience: int | None = option(None, Option("Stop after so many scores without a new best.", low=1))
    schedule: str | None = option(None, Option("How `--dev` shrinks the step.", choices=("halve", "plateau")))
    min_gain: float = option(0.1, Option("`halve` halves the step after a smaller gain.", low=0))
    reduce_factor: float = option(0.5, Option("`plateau` scales the step by this.", low=0, high=1))
    reduce_after: int = option(2, Option("`plateau` waits for so many scores without a new best.", low=1))
    max_updates: int | None = option(None, Option("Stop after so many optimizer steps of a shard.", low=1))

    # Where it runs
    processes_at_once: int | None = option(
        None, Option("Tasks at once; by default the usable cores, no limit on a cluster.", "p", low=1, free=True)
    )
    executor: str = option("local", Option("Where tasks run.", table="shards.executors:EXECUTORS", free=True))
    device: str = option("auto", Option("Where PyTorch computes.", choices=("auto", "cpu", "cuda"), free=True))
    qsub: bool = option(False, Option("Short for `--executor sge`.", "q", free=True))
    qsub_args: str | None = option(
        None,
        Option("Resources of a job; on Grid Engine, `h_vmem=5G` by default.", "r", aliases=["resources"], free=True),
    )
    scheduler_args: str = option("", Option("More arguments for qsub or sbatch.", aliases=["extra_qsub"], free=True))
    retries: int = option(2, Option("How often a failed task is run again.", low=0, free=True))
    shard_timeout: float | None = option(None, Option("Seconds after which a task has failed.", low=0.001, free=True))

    # Files
    work_dir: str = option("work", Option("The folder for all files of the run.", free=True))
    output: str | None = option(None, Option("Write a copy of the final weights here.", free=True))
    prune_epochs: bool = option(False, Option("Keep only the last and the best epoch's files.", free=True))
    overwrite: bool = option(False, Option("Start again in a folder that holds another run.", free=True))
    dry_run: bool = option(False, Option("Check the inputs, print the plan and the jobs, run nothing.", free=True))

    @property
    def in_rounds(self) -> bool:
        """Whether shards exchange messages within an epoch."""
        return self.sync != "mix" or self.sync_every is not None

    @property
    def shards_each_epoch(self) -> bool:
        """Whether each epoch has shards of its own. Otherwise all epochs use those of epoch 0."""
        return self.reshard or (self.sample is not None and not self.reuse_lists)
