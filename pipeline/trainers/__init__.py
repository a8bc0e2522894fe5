"""The ways to train a shard. `TRAINERS` is the table of them, whose keys `Request.trainer` gives."""

from pkgutil import resolve_name

from pipeline.config.request import Request
from pipeline.trainers.base import Trainer
from pipeline.work.folder import WorkFolder

# They are named, not imported, so that a cluster job loads only the one that it needs.
TRAINERS = {
    "ranking": "pipeline.trainers.ranking:RankingTrainer",
    "outside": "pipeline.trainers.outside:OutsideTrainer",
    "own": "pipeline.trainers.own:users_trainer",
}


def make_trainer(request: Request, work: WorkFolder) -> Trainer:
    trainer: Trainer = resolve_name(TRAINERS[request.trainer])(request, work)
    return trainer
