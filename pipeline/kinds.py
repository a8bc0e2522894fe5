"""The ways to train a shard. `TRAINERS` is the table of them, whose keys `Request.trainer` gives."""

from pkgutil import resolve_name

from pipeline.config.request import Request
from pipeline.run.folder import WorkFolder
from pipeline.run.trainer import Trainer

# They are named, not imported, so that a cluster job loads only the one that it needs.
TRAINERS = {
    "decoder": "pipeline.translation.trainer:DecoderTrainer",
    "built": "pipeline.translation.built:BuiltTrainer",
    "lists": "pipeline.lists.given:ListTrainer",
    "command": "pipeline.lists.command:CommandTrainer",
    "outside": "pipeline.translation.outside:OutsideTrainer",
    "own": "pipeline.own.trainer:users_trainer",
}


def make_trainer(request: Request, work: WorkFolder) -> Trainer:
    name = request.provider if request.trainer == "ranking" else request.trainer
    trainer: Trainer = resolve_name(TRAINERS[name or "own"])(request, work)
    return trainer
