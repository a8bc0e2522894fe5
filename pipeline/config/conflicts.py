"""Options that cannot go together. These checks open no input, so a wrong call is refused at once."""

import re
from collections.abc import Iterator

from pipeline.config.files import CANDIDATE_KEYS
from pipeline.config.request import Request
from pipeline.config.resolve import needs_each_shard
from pipeline.config.settings import Conf
from shards.errors import InputError
from shards.executors import EXECUTORS


def refuse_conflicts(request: Request) -> None:
    """Raise `InputError` for the first conflict."""
    for conflicts in (
        _of_keys(request.conf),
        _of_data(request),
        _of_text(request),
        _of_trainer(request),
        _of_rounds(request),
        _of_line_search(request),
        _of_method(request),
    ):
        for conflict in conflicts:
            raise InputError(conflict)


def _of_keys(conf: Conf) -> Iterator[str]:
    if len(named := [key for key in CANDIDATE_KEYS if getattr(conf, key)]) > 1:
        yield f"{' and '.join(named)} each name the candidates; keep one of them"
    if conf.bitext and (conf.source or conf.reference):
        yield "name either a bitext, or a source and references"
    if conf.batch and conf.batch_size > 1:
        yield "batch takes one step per iteration, so batch_size cannot be set too"
    if conf.repeat > 1 and (conf.batch or conf.batch_size > 1):
        yield "repeat needs a step per sentence, so it cannot go with batch or batch_size"
    if conf.match_length and conf.score != "nakov":
        yield "match_length steers nakov_fix, so it needs score=nakov"
    if conf.average_steps and (conf.gamma or conf.rescale):
        yield "average_steps cannot go with gamma or rescale"
    if 2 * conf.gamma * conf.learning_rate >= 1:
        yield "2 · gamma · learning_rate must be below 1, or the weights shrink past zero"
    try:
        re.compile(conf.weights_matching or "")
    except re.error as error:
        yield f"weights_matching is no regular expression: {error}"


def _of_data(request: Request) -> Iterator[str]:
    conf, run, parts = request.conf, request.run, request.parts
    if run.per_shard_decoder_configs and run.shards:
        yield "-o needs -s 0, so that it is clear which shard is which"
    if run.shards == 0 and (run.randomize or run.reshard or run.balance or run.sample):
        yield "-s 0 takes the shards as they are, so -z, -y, --balance and --sample cannot apply"
    if run.shards == 0 and not conf.bitext:
        yield "-s 0 needs -i, a file that lists the shards"
    if (run.patience or run.schedule) and "dev" not in parts:
        yield "--patience and --schedule need --dev"
    if (run.dev_nbest or run.test_nbest) and not conf.nbest:
        yield "--dev-nbest and --test-nbest need --nbest"
    for name, part in list(parts.items())[1:]:
        if part.bitext and (part.source or part.references):
            yield f"name either --{name}, or --{name}-source and --{name}-reference"
        if part.source and not part.references:
            yield f"--{name}-source needs --{name}-reference"
        if request.provider == "lists":
            if not part.lists:
                yield f"--{name} needs --{name}-nbest, the lists for its sentences"
        elif part.references and request.provider is None:
            yield f"a trainer of your own takes lines of any kind, so name its held-out file with --{name}"
        elif part.references and not part.source:
            yield f"--{name}-reference needs --{name}-source"


def _of_text(request: Request) -> Iterator[str]:
    conf = request.conf
    if conf.monolingual and request.provider != "built":
        yield "--monolingual is for a translation model that is built, and here none is"
    if conf.monolingual and conf.lm:
        yield "--monolingual adds to the language model that is estimated, but --lm gives your own"
    if conf.languages and (request.trainer != "ranking" or request.uses_lists):
        yield "--languages is for a translation model of ours; to score lists of raw text, set tokenize=13a"
    if conf.languages and conf.alignment:
        yield "--alignment links your own tokens, but --languages splits the text anew; keep one of them"
    if conf.languages and conf.subwords != "none":
        yield "subwords is for text that you have split, but --languages says that it is raw; keep one of them"


def _of_trainer(request: Request) -> Iterator[str]:
    conf, run = request.conf, request.run
    if run.trainer and run.dtrain_binary:
        yield "--trainer and -d each name the trainer; keep one of them"
    if run.trainer_settings and not run.trainer:
        yield "--trainer-settings needs --trainer"
    if request.trainer == "outside":
        if run.in_rounds or run.schedule or run.max_updates:
            yield "-d trains a shard by itself, so --sync, --sync-every, --schedule and --max-updates cannot apply"
        if not run.conf:
            yield "-d needs -c, the configuration that is handed to the program"
        if conf.optimizer not in ("sgd", "adadelta"):
            yield "-d can carry only AdaDelta's state across epochs"
    if request.uses_lists:
        if conf.forest_sample or conf.alignment or run.per_shard_decoder_configs:
            yield "forest_sample, alignment and -o need our decoder, but the candidates come from lists"
    elif request.provider and conf.has_supplied_gold:
        yield f"score={conf.score} is for n-best lists"
    elif request.provider and (conf.features or conf.normalize):
        yield "features and normalize are for n-best lists"
    if request.provider == "command":
        if request.alone:
            yield "decoder_command runs once per epoch, so it needs 'parallelize'"
        if "weights}" not in (conf.decoder_command or ""):
            yield "decoder_command must hold {weights}, or the decoder could not follow the tuning"


def _of_line_search(request: Request) -> Iterator[str]:
    conf, run = request.conf, request.run
    if run.dense_only and "line_search" in conf.given and not conf.line_search:
        yield "--dense-only is the line search alone, so line_search cannot be switched off"
    if conf.line_search or run.dense_only:
        name = "--dense-only" if run.dense_only else "line_search"
        if request.alone:
            yield f"{name} works between epochs, so it needs 'parallelize'"
        if request.provider in (None, "command"):
            yield f"{name} needs our decoder or --nbest, not --trainer or decoder_command"
        if "dev" not in request.parts and request.provider != "lists":
            yield f"{name} needs --dev"


def _of_method(request: Request) -> Iterator[str]:
    conf, run = request.conf, request.run
    if run.mixing == "visits":
        if request.trainer != "ranking" or run.sync != "mix":
            yield "--mixing visits is for the built-in trainer under --sync mix"
        if needs_each_shard(run.lplp_args):
            yield "--mixing visits selects by the size of the mixed weights, so the norm cannot be l0 or median"
    if run.reuse_lists:
        if request.trainer != "ranking" or request.uses_lists:
            yield "--reuse-lists is for the built-in trainer with our decoder"
        if run.reshard:
            yield "--reuse-lists keeps the lists of each shard, so -y cannot apply; -z shuffles once"
    if run.neural and (request.trainer != "ranking" or request.uses_lists):
        yield "--neural is for the built-in trainer with our decoder; lists take --scoring-model"
    if run.neural and "dev" not in request.parts:
        yield "--neural needs --dev, on which the weights of its scores are set"
    if conf.scoring_model and not request.uses_lists:
        yield "--scoring-model is for n-best lists; our decoder takes --neural"
    if (conf.pull_to_start or not conf.learn_dense) and request.trainer == "outside":
        yield "-d takes its own steps, so pull_to_start and learn_dense cannot apply"
    if not conf.learn_dense and request.provider in (None, "command"):
        yield "learn_dense=false needs our decoder or --nbest, which say which features are dense"


def _of_rounds(request: Request) -> Iterator[str]:
    conf, run = request.conf, request.run
    if run.elasticity is not None and run.sync != "elastic":
        yield "--elasticity needs --sync elastic"
    if run.sync == "all-reduce" and (run.sync_every or conf.repeat > 1):
        yield "all-reduce takes one step per --batch-size sentences, so --sync-every and repeat cannot apply"
    if run.in_rounds:
        scheme = "--sync-every" if run.sync == "mix" else f"--sync {run.sync}"
        if not EXECUTORS[run.executor].keeps_workers:
            cure = "run 'mpirun parallelize --executor mpi' inside one allocation"
            yield f"{scheme} needs workers that stay alive, which batch jobs do not; with MPI, {cure}"
        several_passes = "iterations" in conf.given and conf.iterations > 1
        if several_passes or conf.batch or conf.keep or conf.average_steps:
            yield f"{scheme} makes one pass in rounds, so iterations, batch, keep and average_steps cannot apply"
