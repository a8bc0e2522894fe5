"""Options that a call has set, and that can have no effect on its run. Each gets a warning.

A new option joins by a row in `NEEDS`, or in the `needs` of its kind of work, for each condition under which alone
it matters.
"""

import logging

from pipeline.config import dialect
from pipeline.config.kind import STEPS, Need, names_of
from pipeline.config.request import Request
from pipeline.config.settings import MixingOptions
from pipeline.learning.options import LossOptions
from shards.executors import EXECUTORS
from shards.options import as_flag

log = logging.getLogger("shardtune")


_PAIRS = "cut adjust margin threshold all max_pairs pro_sampling"
_BLEU_SCORES = ("nakov", "papineni", "lin", "liang", "sum", "chiang")

# Of an option's needs, the first that is not met gives the reason.
NEEDS = (
    Need("device", lambda r: False, "nothing runs on PyTorch"),
    Need(f"{STEPS} normalize batch batch_size", lambda r: not r.conf.disable_learning, "disable_learning is set"),
    Need(
        f"{names_of(LossOptions)} {names_of(MixingOptions)}",
        lambda r: not r.run.dense_only,
        "--dense-only trains no shards",
    ),
    # Gold scores
    Need("N", lambda r: r.conf.score in _BLEU_SCORES, "the gold score is no variant of BLEU"),
    Need("nakov_fix", lambda r: r.conf.score == "nakov", "it is for score=nakov"),
    Need("chiang_decay", lambda r: r.conf.score == "chiang", "it is for score=chiang"),
    Need("unique_kbest", lambda r: not r.conf.scores_rankings, "a ranking keeps all its candidates"),
    # Losses
    Need(
        f"{_PAIRS} structured scale_bleu_diff",
        lambda r: r.conf.loss == "pairwise",
        "it is for loss=pairwise, as in --recipe dtrain",
    ),
    Need("sharpness", lambda r: r.conf.loss != "pairwise", "loss=pairwise has none"),
    Need(_PAIRS, lambda r: not r.conf.structured, "structured takes one pair, by its own rule"),
    Need("cut adjust margin threshold all", lambda r: not r.conf.pro_sampling, "pro_sampling has its own rule"),
    Need("margin threshold", lambda r: not r.conf.all, "all takes every pair"),
    Need("adjust", lambda r: r.conf.cut, "cut is 0, so there is no top and no bottom"),
    # Steps and passes
    Need(
        "learning_rate",
        lambda r: r.conf.optimizer != "adadelta" or r.conf.gamma,
        "AdaDelta sizes its own steps; --optimizer sgd takes plain ones",
    ),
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
    Need("dask_scheduler", lambda r: r.run.executor == "dask", "it is for --executor dask"),
    Need("retries", lambda r: EXECUTORS[r.run.executor].can_retry, "this executor cannot run a task again"),
    Need(
        "processes_at_once",
        lambda r: not EXECUTORS[r.run.executor].runs_in_every_process,
        "mpirun decides how many processes there are",
    ),
)


def _chosen(request: Request) -> dict[str, str]:
    """How messages spell each option that the user has set. Switching off what is off anyway does not count."""
    conf, run = request.conf, request.run
    chosen = {key: as_flag(key) for key in run.given if getattr(run, key) or run.options[key].default}
    for key in set(conf.given) - dialect.defaults_in_force(vars(conf)):
        if getattr(conf, key) or conf.options[key].default:
            chosen[f"conf.{key}" if key in run.options else key] = as_flag(key) if key in request.flags else key
    used = request.kind.uses(request)
    return {name: spelling for name, spelling in chosen.items() if name not in used}


def warn_of_idle_options(request: Request) -> None:
    """`request` is resolved."""
    chosen = _chosen(request)
    for need in (*request.kind.needs, *NEEDS):
        if (named := [name for name in need.options.split() if name in chosen]) and not need.is_met(request):
            verb = "has" if len(named) == 1 else "have"
            log.warning("%s %s no effect, as %s", ", ".join(map(chosen.pop, named)), verb, need.reason)
