"""What the steps of a run share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pipeline.learning.figures import Figures, Place
from pipeline.run.dispatch import Dispatcher
from pipeline.run.folder import Checkpoint
from pipeline.run.plan import Plan
from pipeline.run.trainer import Corpora, Trainer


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
        if not hasattr(provider, "take_lists"):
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
