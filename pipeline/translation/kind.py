"""The kind of work whose candidates come from our decoder, or whose shards the program of `-d` trains."""

import dataclasses
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.conflicts import can_refine
from pipeline.config.kind import DTRAIN, Exported, Facts, Kind, Need, without_pipes
from pipeline.config.request import Request
from pipeline.config.settings import Conf, Run
from shards.options import Group, option

RECIPES = {
    "translation": {
        **DTRAIN,
        "loss": "expected",
        "optimizer": "adadelta",
        "line_search": True,
        "refine": 40,
        "reuse_lists": True,
    },
    "dtrain": DTRAIN,
}

_FOR_A_PREPARED_MODEL = {"average_steps": True, "match_length": True}  # under any recipe
_WITHOUT_REFINING = {"reuse_lists": False, "mixing": "visits", "learn_dense": False}  # so that shards lose little
_RATES = {"sgd": 0.1, "adagrad": 0.005, "adam": 0.0005}  # for a loss without pairs


class TranslationKeys(Group):
    """The translation model, or what it is built from."""

    decoder_conf: str | None = option(None, "Decode with this cdec.ini.", "C", file=True, names_candidates=True)
    alignment: str | None = option(None, "Word alignment for the model that is built.", file=True)
    monolingual: tuple[str, ...] = option(
        (), "More target text for the language model that is built; may be repeated.", file=True
    )
    protect: tuple[str, ...] = option((), "Text that this regex matches comes through untouched; may be repeated.")


class TranslationFlags(Group):
    """Other ways to decode and to train."""

    reuse_lists: bool = option(
        False, "Decode each training sentence once, and keep its list for all epochs.", varies=True
    )
    per_shard_decoder_configs: str | None = option(
        None, "With `-s 0`, a file that lists a cdec.ini per shard.", "o", file=True, listing=True
    )
    dtrain_binary: str | None = option(None, "Train each shard with this program.", "d", file=True)
    neural: bool = option(False, "Also train a sequence model on the bitext, and rerank with it.", free=True)

    @property
    def shards_each_epoch(self) -> bool:
        """Without refining, which takes the lists of all epochs, only the shards of epoch 0 can be reused."""
        return bool((self.refine or not self.reuse_lists) and super().shards_each_epoch)  # type: ignore

    @property
    def shares_conf(self) -> bool:
        return bool(self.dtrain_binary)


@dataclass(frozen=True)
class ModelFacts(Facts):
    """What only the translation model can tell."""

    prepared_model: bool = False  # whether the decoder takes its rules from a corpus that we prepared
    can_hold_out: bool = False  # whether a slice of the training pairs could stand in for dev
    languages: str | None = None  # of a model for raw text
    tokenize: str = "none"  # what sacrebleu uses for its target


def builds_model(request: Request) -> bool:
    return not (request.conf.decoder_conf or request.run.per_shard_decoder_configs or request.run.dtrain_binary)


def _conflicts_of_program(conf: Conf, run: Run) -> Iterator[str]:
    if run.in_rounds or run.schedule or run.max_updates:
        yield "-d trains a shard by itself, so --sync, --sync-every, --schedule and --max-updates cannot apply"
    if not run.conf:
        yield "-d needs -c, the configuration that is handed to the program"
    if conf.optimizer not in ("sgd", "adadelta"):
        yield "-d can carry only AdaDelta's state across epochs"
    if conf.pull_to_start or not conf.learn_dense:
        yield "-d takes its own steps, so pull_to_start and learn_dense cannot apply"
    if conf.languages or run.mixing == "visits" or run.refine or run.reuse_lists or run.neural:
        yield "--languages, --mixing visits, --refine, --reuse-lists and --neural are for the built-in trainer, not -d"


class Translation(Kind[ModelFacts]):
    """It takes every call that no other kind has taken."""

    name, about, recipes = "translation", "translation with our decoder", RECIPES
    keys, flags = TranslationKeys, TranslationFlags
    needs = (Need("reuse_lists", lambda r: not r.run.dense_only, "--dense-only trains no shards"),)

    def takes(self, conf: Conf, run: Run) -> bool:
        return True

    def trainer(self, request: Request) -> str:
        if request.run.dtrain_binary:
            return "pipeline.translation.outside:OutsideTrainer"
        if builds_model(request):
            return "pipeline.translation.built:BuiltTrainer"
        return "pipeline.translation.trainer:DecoderTrainer"

    def conflicts(self, request: Request) -> Iterator[str]:
        conf, run = request.conf, request.run
        if run.dtrain_binary:
            yield from _conflicts_of_program(conf, run)
        if run.per_shard_decoder_configs and run.shards:
            yield "-o needs -s 0, so that it is clear which shard is which"
        for name, part in list(request.parts.items())[1:]:
            if part.references and not part.source:
                yield f"--{name}-reference needs --{name}-source"
        if conf.monolingual and not builds_model(request):
            yield "--monolingual is for a translation model that is built, and here none is"
        if conf.protect and not (builds_model(request) and conf.languages):
            yield "--protect is for a model that is built with --languages, and for 'shardtune translate'"
        if conf.monolingual and conf.lm:
            yield "--monolingual adds to the language model that is estimated, but --lm gives your own"
        if conf.languages and conf.alignment:
            yield "--alignment links your own tokens, but --languages splits the text anew; keep one of them"
        if conf.languages and conf.subwords != "none":
            yield "subwords is for text that you have split, but --languages says that it is raw; keep one of them"
        if conf.has_supplied_gold or conf.normalize:
            yield f"{'normalize' if conf.normalize else f'score={conf.score}'} is for n-best lists"
        if run.reuse_lists and run.reshard and not run.refine:
            yield "--reuse-lists keeps the lists of each shard, so -y cannot apply; -z shuffles once"
        if "dev" not in request.parts and (run.dense_only or (conf.line_search and run.dtrain_binary)):
            yield f"{'--dense-only' if run.dense_only else 'line_search'} needs --dev"
        if "dev" not in request.parts and run.neural:
            yield "--neural needs --dev, on which the weights of its scores are set"

    def with_plain_files(self, request: Request, stack: ExitStack) -> Request:
        """`decoder_conf` may be a model's folder, or a work folder, which then gives the starting weights too."""
        conf = request.conf
        if conf.decoder_conf and Path(conf.decoder_conf).is_dir():
            from pipeline.translation.locating import locate

            ini, weights = locate(conf.decoder_conf, has_weights=bool(conf.input_weights))
            files = {"decoder_conf": ini, "input_weights": conf.input_weights or weights}
            request = dataclasses.replace(request, conf=dataclasses.replace(conf, **files))  # type: ignore[arg-type]
        # With workers, a piped cdec.ini is refused.
        return without_pipes(request, stack, "lm", "alignment", *["decoder_conf"] if request.alone else [])

    def recipe(self, request: Request, facts: ModelFacts) -> str:
        is_ours = facts.prepared_model and not request.run.dtrain_binary
        return "translation" if is_ours and not request.alone else "dtrain"

    def fitted(self, request: Request, facts: ModelFacts) -> Request:
        if facts.languages:
            request = request.with_defaults(languages=facts.languages, tokenize=facts.tokenize)
        if facts.prepared_model and not request.run.dtrain_binary:
            request = request.with_defaults(**_FOR_A_PREPARED_MODEL)
        if request.alone or ("dev" not in request.parts and not facts.can_hold_out):
            request = request.with_defaults(line_search=False)
        if not can_refine(request):
            request = request.with_defaults(refine=0)
        if request.conf.recipe == "translation" and not request.run.refine:
            request = request.with_defaults(**_WITHOUT_REFINING)
        if request.conf.loss != "pairwise" and request.conf.optimizer in _RATES:
            request = request.with_defaults(learning_rate=_RATES[request.conf.optimizer])
        return request

    def uses(self, request: Request) -> list[str]:
        used = {"device": request.run.neural, "processes_at_once": builds_model(request)}
        used["valid_every"] = request.conf.line_search  # which has a held-out slice, if it has no --dev
        of_program = [*request.conf.options, "conf.output"] if request.run.dtrain_binary else []
        return [name for name, is_used in used.items() if is_used] + of_program

    def exported(self, source: str, weights: str | None) -> Exported:
        from pipeline.translation.export import exported

        return exported(source, weights)


TRANSLATION = Translation()
