"""The value of every option that the user left out. Nothing else chooses a default, and workers choose none."""

import dataclasses
import math
from dataclasses import dataclass

from pipeline.config.request import Request
from pipeline.config.settings import MOST_CANDIDATES, SELECTION, Conf, Run
from shards.bitext import NO_LIMIT
from shards.errors import InputError

_SHORT_LIST = 20  # a tenth of a shorter list is next to nothing
_STEP_PER_LIST = 0.02  # the learning rate for lists, times the pairs of one list
_LAMBDA_RATE = 0.005
_RATES = {"sgd": 0.1, "adagrad": 0.005, "adam": 0.0005}  # for a decoder's candidates, and a loss without pairs
_MODULE_RATES = {"sgd": 0.1, "adadelta": 1.0, "adagrad": 0.01, "adam": 0.001}
_MODULE_BATCH, _MODULE_ROUND = 32, 4  # lines of a batch, and batches of an elastic round
_OF_PAIRS = {
    *("cut", "adjust", "margin", "threshold", "all"),
    *("max_pairs", "structured", "pro_sampling", "scale_bleu_diff"),
}
_OF_METHOD = {
    *("loss", "sharpness", "line_search", "learn_dense", "pull_to_start"),
    *("dense_only", "mixing", "outer_rate", "outer_momentum"),
}
_ELASTIC_ROUND, _ELASTIC_PULL = 10, 0.9


@dataclass(frozen=True)
class Facts:
    """What only the inputs can tell, and some defaults depend on."""

    shards: int = 1  # that are not empty
    arrays: bool = False  # whether the weights are arrays, as a user's trainer may have them
    module: bool = False  # whether they are those of a `TorchTrainer`'s module
    own_optimizer: bool = False  # whether that trainer makes its own
    prepared_model: bool = False  # whether the decoder takes its rules from a corpus that we prepared
    longest_list: int | None = None  # None unless all lists are known before the run
    list_features: str = "none"  # those that the lists need added, as a value of `features`
    score: str | None = None  # the default that the lists' format has for that option
    few_features: bool = False  # whether the lists have so few features that the line search cannot overfit them
    languages: str | None = None  # of a translation model for raw text
    tokenize: str = "none"  # what sacrebleu uses for its target


def resolve(request: Request, facts: Facts) -> Request:
    """The settings that the workers use."""
    conf = dataclasses.replace(request.conf, max_length=length_limit(request))
    if facts.languages:
        conf = conf.with_defaults(languages=facts.languages, tokenize=facts.tokenize)
    if facts.score:
        conf = conf.with_defaults(score=facts.score)
    if not request.alone:
        conf = conf.with_defaults(iterations=1)
    conf, run = _with_method(dataclasses.replace(request, conf=conf), facts)
    if facts.module:
        conf, run = _for_module(conf, run, facts)
    elif request.uses_lists:
        conf = conf.with_defaults(k=MOST_CANDIDATES, features=facts.list_features)
        # With a learning rate of the user's, lists train exactly as the decoder's candidates do.
        if "learning_rate" not in conf.given or conf.scores_rankings:
            conf = _steadied(conf.with_defaults(normalize=True), run)
        if facts.longest_list is not None:
            conf = fit_to_lists(conf, facts.longest_list)
    elif facts.prepared_model and request.trainer == "ranking":
        conf = _steadied(conf, run)
    return dataclasses.replace(request, conf=conf, run=resolve_run(run, facts))


def _asks_for_pairs(request: Request) -> bool:
    """Whether the call sets up the original's pairwise learner, and asks for nothing that the original lacks."""
    given = {*request.conf.given, *request.run.given}
    return bool(given & {"learning_rate", *_OF_PAIRS}) and not given & _OF_METHOD


def _with_method(request: Request, facts: Facts) -> tuple[Conf, Run]:
    """Choose the loss, the line search and the rule of mixing. With an outside grammar, all stay the original's."""
    conf, run, has_dev = request.conf, request.run, "dev" in request.parts
    if run.dense_only:
        conf = conf.with_defaults(line_search=True)
    is_ours = request.trainer == "ranking" and not (request.alone or conf.disable_learning or _asks_for_pairs(request))
    if conf.scores_rankings:
        conf = conf.with_defaults(loss="pairwise" if _OF_PAIRS & set(conf.given) else "lambda")
    elif conf.loss == "lambda":
        raise InputError(f"loss=lambda needs a measure of rankings, such as score=ndcg, but score is {conf.score}")
    elif is_ours and request.provider == "lists":
        conf = conf.with_defaults(line_search=has_dev or facts.few_features)
    elif is_ours and facts.prepared_model and has_dev:
        conf = conf.with_defaults(line_search=True, loss="pairwise" if _OF_PAIRS & set(conf.given) else "expected")
        if conf.loss != "pairwise":
            conf = conf.with_defaults(learn_dense=not conf.line_search)
            if "learning_rate" not in conf.given:
                conf = conf.with_defaults(optimizer="adadelta")
        # The line search makes up for the overall size of the changes, which that rule leaves open.
        if conf.line_search and run.sync == "mix" and not needs_each_shard(run.lplp_args):
            run = run.with_defaults(mixing="visits")
    if conf.loss != "pairwise" and request.uses_lists:
        conf = conf.with_defaults(sharpness=1.0)  # another system's scores are commonly log probabilities
    elif conf.loss != "pairwise" and conf.optimizer in _RATES:
        conf = conf.with_defaults(learning_rate=_RATES[conf.optimizer])
    return conf, run


def _for_module(conf: Conf, run: Run, facts: Facts) -> tuple[Conf, Run]:
    conf = conf.with_defaults(batch_size=_MODULE_BATCH, **{} if conf.adadelta else {"optimizer": "adam"})
    conf = conf.with_defaults(learning_rate=_MODULE_RATES[conf.optimizer])
    if run.sync == "elastic":
        run = run.with_defaults(sync_every=_MODULE_ROUND * conf.batch_size)
    return dataclasses.replace(conf, optimizer="own") if facts.own_optimizer else conf, run


def needs_each_shard(selection: str | None) -> bool:
    """Whether a selection's norm says something only about the values of several shards."""
    return (selection or "").split()[:1] in (["l0"], ["median"])


def length_limit(request: Request) -> int:
    """`max_length`, which is needed before the inputs can be read. Only our decoder is slow on long sentences."""
    return NO_LIMIT if request.uses_lists and "max_length" not in request.conf.given else request.conf.max_length


def _steadied(conf: Conf, run: Run) -> Conf:
    """Average over steps and match the references' length, unless the user's settings rule it out."""
    averages = not {"average", "select_weights", "gamma", "rescale", "batch"}.intersection(conf.given)
    return conf.with_defaults(
        average_steps=averages and not run.in_rounds,
        match_length=conf.loss == "pairwise" and conf.score == "nakov" and "nakov_fix" not in conf.given,
    )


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


def _pairs_of_a_list(conf: Conf, size: int) -> float:
    """About how many pairs are summed into one step."""
    if conf.structured or conf.batch or conf.loss != "pairwise":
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
