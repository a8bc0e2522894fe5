"""The kind of work that `--trainer` asks for."""

from collections.abc import Iterator, Mapping
from typing import Any

from pipeline.config.kind import STEPS, Defaults, F, Facts, Kind, Need, names_of
from pipeline.config.request import Request
from pipeline.config.settings import CandidateOptions, Conf, Run
from pipeline.learning.options import LossOptions
from pipeline.metrics.options import MetricOptions
from shards.options import Group, option

RECIPES: Mapping[str, Defaults] = {"own": {"lplp_args": None, "mixing": "mean", "refine": 0}}


class OwnFlags(Group):
    """Which code trains."""

    trainer: str | None = option(None, "Your own trainer: `module:name` or `file.py:name`.", file=True, topic="Input")
    trainer_settings: dict[str, Any] | None = option(None, "Its keyword arguments, as a JSON object.")


class Own(Kind[F]):
    """A user's own trainer, on lines of any kind."""

    name, about, flags, recipes = "own", "a trainer of your own (--trainer)", OwnFlags, RECIPES
    # One configuration may serve runs with and without --trainer.
    ignores = "decoder_conf nbest decoder_command per_shard_decoder_configs alignment features"
    needs: tuple[Need, ...] = (
        Need(
            f"{ignores} {names_of(CandidateOptions)} {names_of(MetricOptions)} {names_of(LossOptions)} "
            "max_length normalize batch repeat output_raw output_updates",
            lambda r: False,
            "a trainer of your own has no candidates to rank",
        ),
        Need(
            f"{STEPS.replace(' gamma', '')} batch_size disable_learning adadelta_input",
            lambda r: r.run.sync == "all-reduce",
            "a trainer of your own takes its own steps, except under --sync all-reduce",
        ),
        Need("gamma", lambda r: r.run.sync == "all-reduce" or r.run.refine, "it is for --sync all-reduce and --refine"),
    )

    def takes(self, conf: Conf, run: Run) -> bool:
        return bool(run.trainer)

    def trainer(self, request: Request) -> str:
        return "pipeline.own.trainer:users_trainer"

    def fitted(self, request: Request, facts: F) -> Request:
        return request.with_defaults(min_gain=None)  # a user's score may have any scale

    def conflicts(self, request: Request) -> Iterator[str]:
        conf, run = request.conf, request.run
        for name, part in request.parts.items():
            if name != "train" and part.references:
                yield f"a trainer of your own takes lines of any kind, so name its held-out file with --{name}"
        if conf.languages:
            yield "--languages is for a translation model of ours"
        if run.dense_only or conf.line_search or not conf.learn_dense:
            yield "--dense-only, line_search and learn_dense=false need our decoder or --nbest, not --trainer"
        if run.mixing == "visits":
            yield "--mixing visits is for the built-in trainer under --sync mix"


OWN = Own[Facts]()
