"""Reading the training and held-out sentences that the settings name."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pipeline.keyfile import listed_files
from pipeline.plan import Plan
from pipeline.trainers.base import Corpora, Trainer
from shards import streams
from shards.corpus import Corpus


@contextmanager
def read_corpora(plan: Plan, trainer: Trainer, spool: Path | None) -> Iterator[Corpora]:
    """By part: train, and where given dev and test. Their text waits in `spool`."""
    conf, run = plan.conf, plan.run
    files = {
        "train": listed_files(conf.bitext or "", conf.encoding) if run.shards == 0 else [conf.bitext],
        "dev": [run.dev] if run.dev or run.dev_nbest else [],
        "test": [run.test] if run.test or run.test_nbest else [],
    }
    with ExitStack() as stack:
        corpora = {}
        for part, paths in files.items():
            if paths:
                name = streams.label(
                    plan.file_of(part) or (conf.reference[0] if part == "train" and conf.reference else "the input")
                )
                corpora[part] = stack.enter_context(Corpus(name, spool))
            for path in paths:
                trainer.read(corpora[part], part, path)
        yield corpora
