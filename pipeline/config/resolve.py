"""The value of every option that the user left out. Workers choose no default.

A default comes from the recipe, or follows from the input. It never depends on whether another option was named. It
depends on another option's value only where it could not be right otherwise: here, and in a kind's `fitted`.
"""

import dataclasses
from collections.abc import Callable

from pipeline.config.conflicts import needs_each_shard, refuse_conflicts
from pipeline.config.kind import Facts
from pipeline.config.request import Request
from pipeline.config.settings import Conf, Run
from pipeline.learning.options import LossOptions, StepOptions
from pipeline.metrics.options import MetricOptions
from shards.errors import InputError
from shards.options import declared

_ELASTIC_ROUND, _ELASTIC_PULL = 10, 0.9

# An option, and the default that it has under any recipe while the condition holds. The rows apply in this order.
_FORCED: tuple[tuple[str, object, Callable[[Conf, Run], object]], ...] = (
    ("line_search", False, lambda conf, run: conf.disable_learning),
    ("line_search", True, lambda conf, run: run.dense_only),
    # Nothing else would set the dense weights, or make up for the size of the changes, which `visits` leaves open.
    ("learn_dense", True, lambda conf, run: not conf.line_search),
    ("mixing", "mean", lambda conf, run: not conf.line_search or run.sync != "mix" or needs_each_shard(run.lplp_args)),
    ("average_steps", False, lambda conf, run: conf.gamma or conf.rescale or conf.batch or run.in_rounds),
    ("min_gain", None, lambda conf, run: conf.has_supplied_gold),  # such scores may have any scale
    ("match_length", False, lambda conf, run: (conf.loss, conf.score, conf.nakov_fix) != ("pairwise", "nakov", 1)),
)


def resolve(request: Request, facts: Facts) -> Request:
    """The settings that the workers use."""
    kind, recipe = request.kind, request.conf.recipe or ""
    if recipe not in kind.recipes:
        if "recipe" in request.conf.given:
            raise InputError(f"the recipe {recipe} is not for {kind.about}; use {' or '.join(kind.recipes)}")
        recipe = kind.recipe(request, facts)
    request = kind.fitted(request.with_defaults(recipe=recipe, **kind.recipes[recipe]), facts)
    for name, value, holds in _FORCED:
        if holds(request.conf, request.run):
            request = request.with_defaults(**{name: value})
    if facts.arrays:
        request = request.with_defaults(lplp_args=None)
    if (run := request.run).sync == "elastic":
        pull = _ELASTIC_PULL / facts.shards if run.elasticity is None else run.elasticity
        run = dataclasses.replace(run, sync_every=run.sync_every or _ELASTIC_ROUND, elasticity=pull)
        request = dataclasses.replace(request, run=run)
    if request.conf.loss == "lambda" and not request.conf.scores_rankings:
        score = request.conf.score
        raise InputError(f"loss=lambda needs a measure of rankings, such as score=ndcg, but score is {score}")
    refuse_conflicts(request)
    return request


def recipe_lines(request: Request) -> list[str]:
    """What a run prints of its method: the recipe's options, and those of learning that are not as declared."""
    conf = request.conf
    values, options = vars(conf) | vars(request.run), conf.options | request.run.options
    learning = [name for group in (MetricOptions, LossOptions, StepOptions) for name in declared(group)]
    names = [*request.kind.recipes.get(conf.recipe or "", ["loss", "optimizer", "line_search", "mixing"])]
    names += [name for name in learning if name not in names and values[name] != options[name].default]
    texts = {name: f"{value:g}" if isinstance(value, float) else str(value).lower() for name, value in values.items()}
    shown = ", ".join(f"{name}={texts[name]}" for name in names if name not in request.kind.set_each_epoch(conf))
    return [f"recipe {conf.recipe}: {shown}" if conf.recipe else f"no recipe, but the run's stored settings: {shown}"]
