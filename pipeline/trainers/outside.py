"""An outside program that takes the arguments of the original dtrain."""

import logging
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Any

import mixing
from mixing.state import load_state
from pipeline.config.options import declared
from pipeline.config.settings import Conf
from pipeline.trainers.base import Corpora, Place
from pipeline.trainers.decoding import DecodingTrainer
from pipeline.work import digests
from pipeline.work.folder import START, WorkFolder
from shards.errors import InputError, Transient
from shards.executors.local import exit_reason

log = logging.getLogger("shardtune")

_SET_PER_SHARD = ("bitext", "source", "reference", "decoder_conf", "input_weights", "adadelta_input", "adadelta_output")
_OURS = ("weights_matching", "encoding", "max_length", "seed")


class OutsideTrainer(DecodingTrainer):
    """Held-out sentences are translated by our own decoder."""

    train_task = "train_outside"

    @property
    def _binary(self) -> str:
        name = self.plan.run.dtrain_binary or ""
        if not (found := shutil.which(name) or shutil.which(Path(name).absolute())):
            raise InputError(f"-d {name}: no such program, or it is not executable")
        return found

    def with_defaults(self) -> Conf:
        return self.conf

    def inspect(self, corpora: Corpora) -> dict[str, str]:
        run, conf = self.plan.run, self.conf
        if not run.conf:
            raise InputError("-d needs -c, the configuration that is handed to the program")
        if conf.optimizer not in ("sgd", "adadelta"):
            raise InputError("-d can carry only AdaDelta's state across epochs")
        self.check_settings(corpora)
        found = {"the program of -d": digests.of_file(self._binary), "the configuration": digests.of_file(run.conf)}
        if len(corpora) == 1:
            inis = [conf.decoder_conf or "", *self._ini_paths]
            return found | {"the decoder configuration": digests.of_parts(digests.of_file(i) for i in inis if i)}
        if not self._ini_paths[0]:
            raise InputError("with -d, --dev and --test need a decoder_conf that our decoder can load")
        return found | super().inspect(corpora)

    def prepare(self, corpora: Corpora, folder: Path, shared: bool) -> dict[str, str]:
        return super().prepare(corpora, folder, shared) if len(corpora) > 1 else {}

    def default_start(self) -> Any:
        return super().default_start() if self.plan.run.dev else mixing.Weights()

    def review(self, statistics: dict[str, float]) -> None:
        pass

    def _command(self, place: Place, shard: Path, out: WorkFolder) -> list[str]:
        plan, conf, previous = self.plan, self.conf, place.epoch - 1
        arguments: dict[str, Any] = {"bitext": shard, "output": out.weights(place.epoch, place.shard)}
        if plan.run.per_shard_decoder_configs or "decoder_conf" in plan.flags:
            arguments["decoder_conf"] = self.ini_path(place)
        if previous != START or conf.input_weights:
            arguments["input_weights"] = plan.work.weights(previous)
        if conf.optimizer == "adadelta":
            arguments["adadelta_output"] = out.state("adadelta", place.epoch, place.shard)
            if previous != START or conf.adadelta_input:
                arguments["adadelta_input"] = plan.work.state("adadelta", previous)
        if "iterations" not in conf.given:
            arguments["iterations"] = 1
        arguments |= {key: value for key, value in plan.flags.items() if key not in _SET_PER_SHARD + _OURS}
        command = [self._binary, "-c", plan.run.conf or ""]
        for key, value in arguments.items():
            option = declared(Conf)[key]
            if option.kind is bool and not option.default:  # the original's switches take no value
                command += [f"--{key}"] * value
            else:
                command += [f"--{key}", str(value).lower() if option.kind is bool else str(value)]
        return command

    def train_shard(self, place: Place, shard: Path, out: WorkFolder) -> None:
        command = self._command(place, shard, out)
        log.info("%s", shlex.join(command))
        if status := subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode:
            raise Transient(f"{self._binary} {exit_reason(status)}")
        try:
            mixing.load(out.weights(place.epoch, place.shard))
            if self.conf.optimizer == "adadelta":
                load_state(out.state("adadelta", place.epoch, place.shard), ("gradient", "update"))
        except InputError as error:
            raise Transient(f"{self._binary} left no sound result: {error}") from None
