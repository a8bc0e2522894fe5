"""Reading and checking all that a plan names, before anything is written."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from mixing.state import State, load_state
from pipeline.config.keyfile import listed_files
from pipeline.learner.optimizers import make_optimizer
from pipeline.trainers import trainer_class
from pipeline.trainers.base import Corpora, Trainer
from pipeline.work.plan import Plan
from shards import streams
from shards.corpus import Corpus


class Inputs(NamedTuple):
    trainer: Trainer  # its plan has the trainer's defaults, and the digests of the files that it has inspected
    corpora: Corpora
    start: Any  # None unless the user gave weights, or the trainer is theirs
    state: State | None

    def starting_weights(self) -> Any:
        """Known once the trainer has prepared."""
        return self.trainer.default_start() if self.start is None else self.start


def _read_corpora(trainer: Trainer, stack: ExitStack, spool: Path | None) -> Corpora:
    """By part: train, and where given dev and test."""
    plan, conf, run = trainer.plan, trainer.conf, trainer.plan.run
    files = {
        "train": listed_files(conf.bitext or "", conf.encoding) if run.shards == 0 else [conf.bitext],
        "dev": [run.dev] if run.dev or run.dev_nbest else [],
        "test": [run.test] if run.test or run.test_nbest else [],
    }
    corpora = {}
    for part, paths in files.items():
        if paths:
            name = plan.file_of(part) or (conf.reference[0] if part == "train" and conf.reference else "the input")
            corpora[part] = stack.enter_context(Corpus(streams.label(name), spool))
        for path in paths:
            trainer.read(corpora[part], part, path)
    return corpora


def read_inputs(plan: Plan, stack: ExitStack, spool: Path | None) -> Inputs:
    """The text of the corpora waits in `spool` until `stack` closes."""
    trainer = trainer_class(plan)(plan.without_pipes(stack))
    trainer.amend(conf=trainer.with_defaults())
    conf, corpora = trainer.conf, _read_corpora(trainer, stack, spool)
    trainer.amend(inputs=trainer.inspect(corpora))
    if (start := trainer.given_start()) is None and plan.run.trainer:
        start = trainer.default_start()
    state = load_state(conf.adadelta_input, make_optimizer(conf).state) if conf.adadelta_input else None
    return Inputs(trainer, corpora, start, state or None)
