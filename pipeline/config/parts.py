"""Which files hold the three parts of a run's data: train, dev and test."""

from typing import NamedTuple

from pipeline.config.settings import Conf, Run


class Part(NamedTuple):
    """The files of train, dev or test. The sentences are in a bitext or in parallel files, or come with the lists."""

    bitext: str | None
    source: str | None
    references: tuple[str, ...]
    lists: str | None
    lists_shards: bool = False  # `bitext` names other files, one a line, each of which is a shard

    @property
    def source_file(self) -> str | None:
        """The file that holds the sources."""
        return self.bitext or self.source


def parts_of(conf: Conf, run: Run) -> dict[str, Part]:
    """Train, and dev and test where the user named any of their files."""
    held_out = {
        "dev": Part(run.dev, run.dev_source, run.dev_reference, run.dev_nbest),
        "test": Part(run.test, run.test_source, run.test_reference, run.test_nbest),
    }
    train = Part(conf.bitext, conf.source, conf.reference, conf.nbest, lists_shards=run.shards == 0)
    return {"train": train} | {name: part for name, part in held_out.items() if any(part)}
