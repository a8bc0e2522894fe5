"""What the steps of a run share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pipeline.candidates.provider import Corpora, EpochProvider
from pipeline.trainers.base import Trainer
from pipeline.work.figures import Figures, Place
from pipeline.work.folder import Checkpoint
from pipeline.work.plan import Plan
from pipeline.workers.dispatch import Dispatcher


@dataclass(frozen=True)
class Driver:
    """The process that holds the work folder's lock, with all that stays the same from epoch to epoch."""

    plan: Plan
    trainer: Trainer
    corpora: Corpora
    dispatcher: Dispatcher

    def make_lists(self, place: Place, start: Checkpoint) -> int | None:
        """Run the outside decoder, if there is one. Returns the length of its longest list."""
        provider = self.trainer.provider
        if not isinstance(provider, EpochProvider):
            return None
        self.dispatcher.run("decoding", [self.dispatcher.task("make_lists", place, start)], [1])
        return provider.take_lists(place)


def summed(reports: Iterable[dict[str, Any]]) -> Figures:
    """The figures of a round, from its tasks' reports."""
    figures = Figures()
    for report in reports:
        figures.add(report["statistics"])
        figures.samples |= report["samples"]
        figures.by_sentence += report.get("by_sentence", [])
    return figures
