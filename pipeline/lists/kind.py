"""The kind of work whose candidates are another program's, from a file or from a command."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.config.conflicts import can_refine
from pipeline.config.kind import DTRAIN, Exported, Facts, Kind, Need, Part
from pipeline.config.request import Request
from pipeline.config.settings import MOST_CANDIDATES, Conf, Run
from shards.bitext import NO_LIMIT
from shards.options import Group, option

# `sharpness` is 1, as another system's scores are commonly log probabilities.
_NORMALIZED = {**DTRAIN, "normalize": True, "sharpness": 1.0, "average_steps": True}
RECIPES = {
    "lists": _NORMALIZED | {"line_search": True, "match_length": True},
    "ranking": _NORMALIZED | {"loss": "lambda", "refine": 60},
    "dtrain": DTRAIN,
}

_WHOLE = {"k": MOST_CANDIDATES, "max_length": NO_LIMIT}  # only a decoder is slow on long sentences
_SHORT_LIST = 20  # a tenth of a shorter list is next to nothing
_STEP_PER_LIST = 0.02  # the learning rate for lists, times the pairs of one list
_LAMBDA_RATE = 0.005


class ListKeys(Group):
    """Where the lists come from, and what is added to them."""

    nbest: str | None = option(
        None, "N-best lists or query data to tune on.", file=True, names_candidates=True, topic="Input"
    )
    decoder_command: str | None = option(None, "Each epoch, get lists from this shell command.", names_candidates=True)
    features: str | None = option(
        None, "Features to add to lists: `none`, or names with commas.", varies=True, plain="[a-z,]+"
    )
    scoring_model: tuple[str, ...] = option(
        (), "A Hugging Face model, by name or folder, as a feature of lists; may be repeated."
    )


class ListFlags(Group):
    """The held-out lists."""

    dev_nbest: str | None = option(None, "The lists for `--dev`.", file=True, topic="Input")
    test_nbest: str | None = option(None, "The lists for `--test`.", file=True, free=True)


@dataclass(frozen=True)
class ListFacts(Facts):
    """What only the lists can tell."""

    longest_list: int | None = None  # None unless all lists are known before the run
    list_features: str = "none"  # those that the lists need added, as a value of `features`
    score: str | None = None  # the default that the lists' format has for that option
    tokenize: str = "none"  # what their text needs before it is scored
    few_features: bool = False  # whether the lists have so few features that the line search cannot overfit them


def _pairs_of_a_list(conf: Conf, size: int) -> float:
    """About how many pairs are summed into one step."""
    if conf.structured or conf.batch or conf.loss != "pairwise":
        return 1
    if conf.pro_sampling:
        return 50
    share = min(conf.cut, 0.5)
    return size * size * (share * (2 - 3 * share) if share else 0.5)


def _has_penalty(conf: Conf) -> bool:
    """Whether the steps have a penalty, which refining would replace by its own."""
    return bool(conf.l1_reg or conf.gamma or conf.rescale)


def fit_to_lists(conf: Conf, longest: int) -> Conf:
    """Set `cut` and `learning_rate` for lists of up to `longest` candidates.

    The lists of `decoder_command` grow from epoch to epoch, so for them the driver does this before each epoch.
    """
    size = min(longest, conf.k)
    if size < _SHORT_LIST or conf.scores_rankings:
        conf = conf.with_defaults(cut=0.0)
    if not conf.normalize:
        return conf
    if conf.loss == "lambda":
        return conf.with_defaults(learning_rate=_LAMBDA_RATE)
    pairs = _pairs_of_a_list(conf, size) if conf.optimizer == "sgd" else 1  # the others adapt to the direction's size
    return conf.with_defaults(learning_rate=_STEP_PER_LIST / max(1, min(pairs, conf.max_pairs or math.inf)))


class Lists(Kind[ListFacts]):
    """N-best lists and query data."""

    name, about, keys, flags, recipes = "lists", "n-best lists", ListKeys, ListFlags, RECIPES
    defaults = _WHOLE
    needs = (
        Need(
            "lowercase tokenize subwords",
            lambda r: not r.conf.has_supplied_gold or r.conf.features != "none" or r.conf.scoring_model,
            "the gold scores are supplied, and no feature is made of the text",
        ),
    )

    def takes(self, conf: Conf, run: Run) -> bool:
        return bool(conf.nbest or conf.decoder_command)

    def trainer(self, request: Request) -> str:
        return "pipeline.lists.given:ListTrainer" if request.conf.nbest else "pipeline.lists.command:CommandTrainer"

    def parts(self, conf: Conf, run: Run) -> dict[str, Part]:
        lists = {"train": conf.nbest, "dev": run.dev_nbest, "test": run.test_nbest}
        return {name: part._replace(lists=lists[name]) for name, part in super().parts(conf, run).items()}

    def conflicts(self, request: Request) -> Iterator[str]:
        conf, run = request.conf, request.run
        for name, part in list(request.parts.items())[1:]:
            if bool(conf.nbest) != bool(part.lists):
                yield (
                    f"--{name} needs --{name}-nbest, the lists for its sentences"
                    if conf.nbest
                    else f"--{name}-nbest needs --nbest"
                )
            if not conf.nbest and part.references and not part.source:
                yield f"--{name}-reference needs --{name}-source"
        if conf.languages:
            yield "--languages is for a translation model of ours; to score lists of raw text, set tokenize=13a"
        if conf.forest_sample:
            yield "forest_sample needs our decoder, but the candidates come from lists"
        if conf.decoder_command:
            if request.alone:
                yield "decoder_command runs once per epoch, so it needs 'parallelize'"
            if "weights}" not in conf.decoder_command:
                yield "decoder_command must hold {weights}, or the decoder could not follow the tuning"
            if run.dense_only or conf.line_search or not conf.learn_dense:
                yield "--dense-only, line_search and learn_dense=false need our decoder or --nbest, not decoder_command"

    def recipe(self, request: Request, facts: ListFacts) -> str:
        conf = request.conf.with_defaults(score=facts.score or request.conf.score)
        return "ranking" if conf.scores_rankings else "lists"

    def fitted(self, request: Request, facts: ListFacts) -> Request:
        score = facts.score or request.conf.score
        request = request.with_defaults(features=facts.list_features, score=score, tokenize=facts.tokenize)
        if request.alone or not request.conf.nbest or not ("dev" in request.parts or facts.few_features):
            request = request.with_defaults(line_search=False)
        # Refining sees one epoch's lists, and under --sample would forget all others.
        if not can_refine(request) or _has_penalty(request.conf) or request.run.sample:
            request = request.with_defaults(refine=0)
        if facts.longest_list is None:
            return request
        conf = fit_to_lists(request.conf, facts.longest_list)
        return request.with_defaults(cut=conf.cut, learning_rate=conf.learning_rate)

    def set_each_epoch(self, conf: Conf) -> list[str]:
        return [key for key in ("cut", "learning_rate") if conf.decoder_command and key not in conf.given]

    def uses(self, request: Request) -> list[str]:
        return ["device"] if request.conf.scoring_model else []

    def exported(self, source: str, weights: str | None) -> Exported:
        from pipeline.lists.export import exported

        return exported(source, weights)


LISTS = Lists()
