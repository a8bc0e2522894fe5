"""The kind of work that `--tagged` asks for."""

from collections.abc import Iterator

from pipeline.config.conflicts import needs_each_shard
from pipeline.config.kind import Defaults, Exported, Facts, Kind, Need, Part, names_of
from pipeline.config.request import Request
from pipeline.config.settings import CandidateOptions, Conf, Run
from pipeline.learning.options import LossOptions
from pipeline.metrics.options import MetricOptions
from shards.options import Group, option

FORMATS = ("columns", "conllu", "crfsuite")
OPTIMIZERS = ("sgd", "adadelta", "adagrad")

_SHARED: Defaults = {"lplp_args": None, "optimizer": "adagrad", "learning_rate": 0.1}
RECIPES: dict[str, Defaults] = {
    "crf": {"loss": "crf", **_SHARED, "epochs": 1, "refine": 40, "average_steps": False},
    "perceptron": {"loss": "perceptron", **_SHARED, "epochs": 10, "refine": 0, "average_steps": True},
}


class TaggingKeys(Group):
    """The tagged text, and how features are made of it."""

    tagged: str | None = option(
        None, "Train a tagger on columns, CoNLL-U or CRFsuite's lines.", file=True, topic="Input"
    )
    tagged_format: str | None = option(None, "The form of tagged text; by default its lines tell.", choices=FORMATS)
    label: str | None = option(None, "The column of CoNLL-U that holds the labels; by default UPOS.")
    templates: str | None = option(None, "CRF++'s templates, in place of the built-in ones.", file=True)
    penalty: float | None = option(
        None, "A tagger is refined under half this times its squared weights.", low=0, varies=True
    )


class Tagging(Kind[Facts]):
    """Sequences of tokens, each with a label."""

    name, about, keys, recipes, losses = "tagging", "a tagger (--tagged)", TaggingKeys, RECIPES, tuple(RECIPES)
    needs = (
        Need(
            f"{names_of(CandidateOptions)} {names_of(MetricOptions)} {names_of(LossOptions).removeprefix('loss')} "
            "ids max_length normalize output_raw output_updates",
            lambda r: False,
            "a tagger has no candidates to rank",
        ),
        Need(
            "batch clip_gradient l1_reg l1_cumulative gamma rescale repeat pull_to_start average select_weights keep",
            lambda r: False,
            "a tagger's steps lack it; see --penalty and -l",
        ),
        Need("penalty", lambda r: r.run.refine, "it is for --refine"),
    )

    def takes(self, conf: Conf, run: Run) -> bool:
        return bool(conf.tagged)

    def trainer(self, request: Request) -> str:
        return "pipeline.tagging.trainer:TaggingTrainer"

    def parts(self, conf: Conf, run: Run) -> dict[str, Part]:
        return super().parts(conf, run) | {"train": Part(conf.tagged, None, ())}

    def conflicts(self, request: Request) -> Iterator[str]:
        conf, run = request.conf, request.run
        if request.alone:
            yield "a tagger is trained by 'parallelize'"
        if conf.bitext or conf.source or conf.reference or any(part.references for part in request.parts.values()):
            yield "a tagger takes its text from --tagged, --dev and --test alone"
        if conf.languages:
            yield "--languages is for a translation model of ours"
        if run.dense_only or conf.line_search or not conf.learn_dense or run.mixing == "visits":
            yield "--dense-only, line_search, learn_dense=false and --mixing visits are not for a tagger"
        if conf.adadelta_input or conf.disable_learning:
            yield "adadelta_input and disable_learning are not for a tagger; -w goes on from its weights"
        if conf.optimizer not in OPTIMIZERS:
            yield f"a tagger's optimizer is one of {', '.join(OPTIMIZERS)}"
        if "loss" in conf.given and conf.loss not in self.losses:
            yield f"a tagger's loss is {' or '.join(self.losses)}"
        if conf.loss == "perceptron" and run.refine:
            yield "--refine needs a smooth loss, so it cannot go with the perceptron"
        if run.refine and needs_each_shard(run.lplp_args):
            yield "a refined tagger is selected by the size of its weights, so the norm cannot be l0 or median"

    def recipe(self, request: Request, facts: Facts) -> str:
        """The perceptron cannot be refined, and so needs epochs."""
        return "perceptron" if request.conf.loss == "perceptron" else "crf"

    def fitted(self, request: Request, facts: Facts) -> Request:
        if request.run.refine:
            return request.with_defaults(penalty=0.4)
        return request.with_defaults(epochs=RECIPES["perceptron"]["epochs"])

    def exported(self, source: str, weights: str | None) -> Exported:
        from pipeline.tagging.tag import exported

        return exported(source, weights)


TAGGING = Tagging()
