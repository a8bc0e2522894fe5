"""The ways to train a shard. The driver asks a trainer to check and prepare; a worker asks it for learners."""

from pipeline.trainers.base import Trainer
from pipeline.work.plan import Plan


def trainer_class(plan: Plan) -> type[Trainer]:
    # Imported late: a cluster job loads only the one that it needs.
    if plan.run.trainer:
        from pipeline.trainers.own import OwnTrainer

        return OwnTrainer
    if plan.run.dtrain_binary:
        from pipeline.trainers.outside import OutsideTrainer

        return OutsideTrainer
    if plan.conf.nbest:
        from pipeline.trainers.lists import ListTrainer

        return ListTrainer
    if plan.conf.decoder_command:
        from pipeline.trainers.command import CommandTrainer

        return CommandTrainer
    from pipeline.trainers.decoding import BuildingTrainer, DecodingTrainer

    return DecodingTrainer if plan.conf.decoder_conf or plan.run.per_shard_decoder_configs else BuildingTrainer
