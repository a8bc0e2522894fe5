"""The value of every option that the user left out. Nothing else chooses a default, and workers choose none."""

import dataclasses
import math
from dataclasses import dataclass

from pipeline.config.request import Request
from pipeline.config.settings import MOST_CANDIDATES, SELECTION, Conf, Run
from shards.bitext import NO_LIMIT

_SHORT_LIST = 20  # a tenth of a shorter list is next to nothing
_STEP_PER_LIST = 0.02  # the learning rate for lists, times the pairs of one list
_ELASTIC_ROUND, _ELASTIC_PULL = 10, 0.9


@dataclass(frozen=True)
class Facts:
    """What only the inputs can tell, and some defaults depend on."""

    shards: int = 1  # that are not empty
    arrays: bool = False  # whether the weights are arrays, as a user's trainer may have them
    prepared_model: bool = False  # whether the decoder takes its rules from a corpus that we prepared
    longest_list: int | None = None  # None unless all lists are known before the run
    list_features: str = "none"  # those that the lists need added, as a value of `features`
    languages: str | None = None  # of a translation model for raw text
    tokenize: str = "none"  # what sacrebleu uses for its target


def resolve(request: Request, facts: Facts) -> Request:
    """The settings that the workers use."""
    conf = dataclasses.replace(request.conf, max_length=length_limit(request))
    if facts.languages:
        conf = conf.with_defaults(languages=facts.languages, tokenize=facts.tokenize)
    if not request.alone:
        conf = conf.with_defaults(iterations=1)
    if request.run.dense_only:
        conf = conf.with_defaults(line_search=True)
    if request.uses_lists:
        conf = conf.with_defaults(k=MOST_CANDIDATES, features=facts.list_features)
        # With a learning rate of the user's, lists train exactly as the decoder's candidates do.
        if "learning_rate" not in conf.given:
            conf = _steadied(conf.with_defaults(normalize=True), request.run)
        if facts.longest_list is not None:
            conf = fit_to_lists(conf, facts.longest_list)
    elif facts.prepared_model and request.trainer == "ranking":
        conf = _steadied(conf, request.run)
    return dataclasses.replace(request, conf=conf, run=resolve_run(request.run, facts))


def length_limit(request: Request) -> int:
    """`max_length`, which is needed before the inputs can be read. Only our decoder is slow on long sentences."""
    return NO_LIMIT if request.uses_lists and "max_length" not in request.conf.given else request.conf.max_length


def _steadied(conf: Conf, run: Run) -> Conf:
    """Average over steps and match the references' length, unless the user's settings rule it out."""
    averages = not {"average", "select_weights", "gamma", "rescale", "batch"}.intersection(conf.given)
    return conf.with_defaults(
        average_steps=averages and not run.in_rounds,
        match_length=conf.score == "nakov" and "nakov_fix" not in conf.given,
    )


def fit_to_lists(conf: Conf, longest: int) -> Conf:
    """Set `cut` and `learning_rate` for lists of up to `longest` candidates.

    The lists of `decoder_command` grow from epoch to epoch, so for them the driver does this before each epoch.
    """
    size = min(longest, conf.k)
    if size < _SHORT_LIST:
        conf = conf.with_defaults(cut=0.0)
    if not conf.normalize:
        return conf
    pairs = _pairs_of_a_list(conf, size) if conf.optimizer == "sgd" else 1  # the others adapt to the direction's size
    return conf.with_defaults(learning_rate=_STEP_PER_LIST / max(1, min(pairs, conf.max_pairs or math.inf)))


def _pairs_of_a_list(conf: Conf, size: int) -> float:
    """About how many pairs are summed into one step."""
    if conf.structured or conf.batch:
        return 1
    if conf.pro_sampling:
        return 50
    share = min(conf.cut, 0.5)
    return size * size * (share * (2 - 3 * share) if share else 0.5)


def resolve_run(run: Run, facts: Facts) -> Run:
    """The part of `resolve` for the options that only `parallelize` has."""
    if not run.lplp_args:
        run = dataclasses.replace(run, lplp_args=None if facts.arrays else SELECTION)
    if run.sync == "elastic":
        pull = _ELASTIC_PULL / facts.shards if run.elasticity is None else run.elasticity
        run = dataclasses.replace(run, sync_every=run.sync_every or _ELASTIC_ROUND, elasticity=pull)
    return run
