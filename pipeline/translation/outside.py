"""An outside program that takes the arguments of the original dtrain."""

import logging
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mixing
from pipeline.config import keyfile
from pipeline.config.settings import Conf
from pipeline.learning.dense import shown_weights
from pipeline.learning.figures import Figures, Place
from pipeline.learning.optimizers import state_parts
from pipeline.run import digests
from pipeline.run.attempt import Attempt
from pipeline.run.folder import Checkpoint
from pipeline.run.sentences import Spool, read_sentences
from pipeline.run.trainer import Checked, Corpora
from pipeline.translation.kind import ModelFacts
from pipeline.translation.trainer import DecoderTrainer, shard_inis
from shards.errors import InputError, Transient
from shards.executors.process import exit_reason

log = logging.getLogger("shardtune")

_SET_PER_SHARD = ("bitext", "source", "reference", "decoder_conf", "input_weights", "adadelta_input", "adadelta_output")
_OURS = ("weights_matching", "encoding", "max_length", "seed", "recipe")


def _as_flags(conf: Conf, key: str, value: Any) -> list[str]:
    option = conf.options[key]
    if option.kind is not bool:
        return [f"--{key}", str(value)]
    if option.default:
        return [f"--{key}", str(value).lower()]
    return [f"--{key}"] if value else []  # the original's switches take no value


def _files_named_in(inis: Iterable[str]) -> list[str]:
    """We may not understand these configurations, so every word of a value that names a file counts."""
    entries = [entry for ini in inis for entry in keyfile.read(ini) if entry.key != "weights"]
    paths = [keyfile.locate(word, entry.file) for entry in entries for word in (entry.value, *entry.value.split())]
    return [path for path in paths if os.access(path, os.F_OK)]


class OutsideTrainer(DecoderTrainer):
    """Has the program of `-d` train each shard, from file to file. Our own decoder translates dev and test."""

    @property
    def _program(self) -> str:
        name = self._request.run.dtrain_binary or ""
        if not (found := shutil.which(name) or shutil.which(Path(name).absolute())):
            raise InputError(f"-d {name}: no such program, or it is not executable")
        return found

    def check(self, spool: Spool) -> Checked:
        request = self._request
        found = {"program": digests.of_file(self._program), "program_conf": digests.of_file(request.run.conf or "")}
        inis = shard_inis(request) or [self._conf.decoder_conf or ""]
        if len(request.parts) > 1:
            if not inis[0]:
                raise InputError("with -d, --dev and --test need a decoder_conf that our decoder can load")
            if self._conventions:
                raise InputError(f"{self._main_ini}: is for raw text, which the program of -d cannot be tuned on")
            checked = super().check(spool)
            return checked._replace(digests=found | checked.digests, files=(*checked.files, self._program))
        # Only the program reads the decoder's configuration, which may hold what ours lacks.
        corpora = read_sentences(request, spool)
        shard_inis(request, len(corpora["train"].part_ends))
        found["decoder_conf:1"] = digests.of_parts(digests.of_file(i) for i in (self._conf.decoder_conf, *inis) if i)
        return Checked(corpora, found, ModelFacts(), (self._program, *_files_named_in(filter(None, inis))))

    def prepare(self, corpora: Corpora) -> mixing.Weights:
        weights = super().prepare(corpora) if len(corpora) > 1 else mixing.Weights()
        return weights if "dev" in corpora else mixing.Weights()

    def review(self, figures: Figures) -> None:
        """The program reports no figures."""

    def _command(self, place: Place, shard: Path, start: Checkpoint, out: Checkpoint) -> list[str]:
        request, conf = self._request, self._conf
        arguments: dict[str, Any] = {"bitext": shard, "output": out.weights}
        if inis := shard_inis(request):
            arguments["decoder_conf"] = inis[place.shard]
        elif "decoder_conf" in request.flags:
            arguments["decoder_conf"] = conf.decoder_conf
        if place.epoch > 0 or conf.input_weights:
            arguments["input_weights"] = start.weights
        if state_parts(conf):
            arguments["adadelta_output"] = out.state
            if start.state:
                arguments["adadelta_input"] = start.state
        if "iterations" not in conf.given:
            arguments["iterations"] = 1
        arguments |= {key: value for key, value in request.flags.items() if key not in _SET_PER_SHARD + _OURS}
        flags = [word for key, value in arguments.items() for word in _as_flags(conf, key, value)]
        return [self._program, "-c", request.run.conf or "", *flags]

    def epoch_seconds(self, corpora: Corpora, is_prepared: bool) -> None:
        """The program's speed is not known."""

    def shown_weights(self, weights: Any) -> dict[str, float]:
        return shown_weights(weights, self._conf.print_weights)

    def train(self, attempt: Attempt) -> None:
        """Run the program on the shard's file, and check what it leaves."""
        command = self._command(attempt.place, attempt.shard.text, attempt.start, attempt.result)
        log.info("%s", shlex.join(command))
        if status := subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode:
            raise Transient(f"{self._program} {exit_reason(status)}")
        try:
            self.load(attempt.result)
        except InputError as error:
            raise Transient(f"{self._program} left no sound result: {error}") from None
        attempt.finish(Figures())
