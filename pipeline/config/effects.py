"""Options that a call has set, and that can have no effect on its run. Each gets a warning.

A new option joins by a row in `NEEDS` for each condition under which alone it matters.
"""

import dataclasses
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pipeline.config import dialect
from pipeline.config.options import declared
from pipeline.config.request import Request
from pipeline.config.settings import Conf, LossOptions, MetricOptions, MixingOptions, Run
from shards.executors import EXECUTORS

log = logging.getLogger("shardtune")


class Need(NamedTuple):
    """Some options matter only if `is_met` holds for the resolved request."""

    options: str  # names with spaces between them
    is_met: Callable[[Request], object]
    reason: str  # follows "has no effect, as"


def _names(group: type) -> str:
    return " ".join(field.name for field in dataclasses.fields(group))


_CANDIDATES = (
    "decoder_conf nbest decoder_command per_shard_decoder_configs alignment lm scoring_model features max_length"
)
_RANKING = f"k unique_kbest forest_sample {_names(MetricOptions)} {_names(LossOptions)} normalize batch repeat"
_STEPS = "optimizer learning_rate adadelta_decay clip_gradient l1_reg l1_cumulative gamma rescale average_steps"
_PAIRS = "cut adjust margin threshold all max_pairs pro_sampling"
_BLEU_SCORES = ("nakov", "papineni", "lin", "liang", "sum", "chiang")

# Of an option's needs, the first that is not met gives the reason.
NEEDS = (
    Need(
        f"{_CANDIDATES} {_RANKING} output_raw output_updates",
        lambda r: r.trainer != "own",
        "a trainer of your own has no candidates to rank",
    ),
    Need(
        f"{_STEPS} batch_size disable_learning adadelta_input",
        lambda r: r.trainer != "own" or r.run.sync == "all-reduce" or r.module,
        "a trainer of your own takes its own steps, except under --sync all-reduce",
    ),
    Need(
        "l1_reg l1_cumulative gamma rescale average_steps pull_to_start average select_weights keep balance",
        lambda r: not r.module,
        "it is not for a TorchTrainer",
    ),
    Need(
        "optimizer adadelta learning_rate", lambda r: r.conf.optimizer != "own", "the trainer makes its own optimizer"
    ),
    Need("device", lambda r: r.module or r.run.neural or r.conf.scoring_model, "nothing runs on PyTorch"),
    Need(f"{_STEPS} normalize batch batch_size", lambda r: not r.conf.disable_learning, "disable_learning is set"),
    Need(
        f"{_names(LossOptions)} {_names(MixingOptions)} reuse_lists",
        lambda r: not r.run.dense_only,
        "--dense-only trains no shards",
    ),
    # Gold scores
    Need("N", lambda r: r.conf.score in _BLEU_SCORES, "the gold score is no variant of BLEU"),
    Need("nakov_fix", lambda r: r.conf.score == "nakov", "it is for score=nakov"),
    Need("chiang_decay", lambda r: r.conf.score == "chiang", "it is for score=chiang"),
    Need(
        "lowercase tokenize subwords",
        lambda r: not r.conf.has_supplied_gold or r.conf.features != "none" or r.conf.scoring_model,
        "the gold scores are supplied, and no feature is made of the text",
    ),
    Need("unique_kbest", lambda r: not r.conf.scores_rankings, "a ranking keeps all its candidates"),
    # Losses
    Need(f"{_PAIRS} structured scale_bleu_diff", lambda r: r.conf.loss == "pairwise", "it is for loss=pairwise"),
    Need("sharpness", lambda r: r.conf.loss != "pairwise", "loss=pairwise has none"),
    Need(_PAIRS, lambda r: not r.conf.structured, "structured takes one pair, by its own rule"),
    Need("cut adjust margin threshold all", lambda r: not r.conf.pro_sampling, "pro_sampling has its own rule"),
    Need("margin threshold", lambda r: not r.conf.all, "all takes every pair"),
    Need("adjust", lambda r: r.conf.cut, "cut is 0, so there is no top and no bottom"),
    # Steps and passes
    Need("learning_rate", lambda r: r.conf.optimizer != "adadelta" or r.conf.gamma, "AdaDelta sizes its own steps"),
    Need("adadelta_decay", lambda r: r.conf.optimizer == "adadelta", "the optimizer is not AdaDelta"),
    Need("adadelta_input adadelta_output", lambda r: r.conf.optimizer != "sgd", "plain steps have no state"),
    Need("pull_to_start", lambda r: r.conf.l1_reg or r.conf.gamma, "l1_reg and gamma are 0"),
    Need("l1_cumulative", lambda r: r.conf.l1_reg, "l1_reg is 0"),
    Need("average select_weights", lambda r: not r.conf.average_steps, "average_steps overrides it"),
    Need("average", lambda r: not r.conf.select_weights, "select_weights overrides it"),
    Need("average select_weights", lambda r: r.conf.iterations > 1, "there is only one iteration"),
    # Files
    Need("weights_matching", lambda r: r.conf.input_weights, "no starting weights are given with -w"),
    Need("adadelta_output", lambda r: r.alone, "parallelize keeps the optimizer's state in its work folder"),
    Need("conf.output", lambda r: r.alone, "the key is for dtrain; give parallelize the flag --output"),
    # The run
    Need("balance", lambda r: r.run.shards != 1, "there is only one shard"),
    Need("valid_every", lambda r: "dev" in r.parts, "there is no --dev"),
    Need("min_gain", lambda r: r.run.schedule == "halve", "it is for --schedule halve"),
    Need("reduce_factor reduce_after", lambda r: r.run.schedule == "plateau", "it is for --schedule plateau"),
    Need("qsub_args scheduler_args", lambda r: EXECUTORS[r.run.executor].takes_scheduler_args, "no jobs are submitted"),
    Need("retries", lambda r: EXECUTORS[r.run.executor].can_retry, "this executor cannot run a task again"),
    Need(
        "processes_at_once",
        lambda r: not EXECUTORS[r.run.executor].runs_in_every_process or r.provider == "built",
        "mpirun decides how many processes there are",
    ),
)


def _chosen(request: Request) -> dict[str, str]:
    """How messages spell each option that the user has set. Switching off what is off anyway does not count."""
    conf, run = request.conf, request.run
    chosen = {key: f"--{key.replace('_', '-')}" for key in run.given if getattr(run, key) or declared(Run)[key].default}
    if request.trainer == "outside":  # the configuration is for that program
        return chosen
    for key in set(conf.given) - dialect.defaults_in_force(conf):
        if getattr(conf, key) or declared(Conf)[key].default:
            name = f"conf.{key}" if key in declared(Run) else key
            chosen[name] = f"--{key.replace('_', '-')}" if key in request.flags else key
    return chosen


def without_effect(request: Request) -> Iterator[tuple[str, str]]:
    """Each such option of a resolved request, with the reason."""
    chosen = _chosen(request)
    for need in NEEDS:
        for name in need.options.split():
            if name in chosen and not need.is_met(request):
                yield chosen.pop(name), need.reason


def warn_of_idle_options(request: Request) -> None:
    by_reason: dict[str, list[str]] = {}
    for option, reason in without_effect(request):
        by_reason.setdefault(reason, []).append(option)
    for reason, options in by_reason.items():
        log.warning("%s %s no effect, as %s", ", ".join(options), "has" if len(options) == 1 else "have", reason)
