"""What every source of candidates offers to the trainer that has it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import mixing
from pipeline.candidates.sentences import Spool
from pipeline.config.request import Request
from pipeline.config.resolve import Facts
from pipeline.learner.replica import Replica
from pipeline.metrics.base import Metric
from pipeline.rows import CandidateSource
from pipeline.work.figures import Place
from pipeline.work.folder import WorkFolder
from pipeline.work.inputs import Digests
from shards.corpus import Corpus

if TYPE_CHECKING:
    from pipeline.nbest.parsed import ParsedLists

Corpora = Mapping[str, Corpus]  # by part: train, and where given dev and test


class Checked(NamedTuple):
    """The inputs of a run, read and found sound."""

    corpora: Corpora
    digests: Digests  # of the files beside the corpora that can change the weights
    facts: Facts
    files: tuple[str, ...] = ()  # inputs that no option names, such as the grammars of a cdec.ini
    start_file: str | None = None  # starting weights that no option names
    lists: "ParsedLists | None" = None  # for training, if they are known before the run


class Provider(ABC):
    """The driver calls `check` before the defaults are resolved, and `prepare` after. Workers call `open`."""

    def __init__(self, request: Request, work: WorkFolder) -> None:
        self._request, self._conf, self._work = request, request.conf, work

    @abstractmethod
    def check(self, spool: Spool) -> Checked:
        """Read the sentences, and check the other inputs as far as that is quick. Writes nothing."""

    @abstractmethod
    def prepare(self, corpora: Corpora) -> mixing.Weights:
        """Write what workers need, unless it is there. Returns the starting weights for a user who gives none."""

    @abstractmethod
    def open(self, place: Place, replica: Replica, metric: Metric) -> CandidateSource:
        """The candidates of a shard or a held-out piece, with features numbered as in `replica`."""

    @abstractmethod
    def family_of(self, feature: str) -> str | None:
        """The family of a sparse feature, such as its template; None for a dense one. Known once it has prepared."""


class EpochProvider(Provider):
    """A provider whose lists are made for all sentences at once, by a task of its own before each pass."""

    @abstractmethod
    def make_lists(self, place: Place, weights: Mapping[str, float], out: WorkFolder) -> None:
        """In a worker: write the lists of `place.part` under `weights` into the task's folder `out`."""

    @abstractmethod
    def take_lists(self, place: Place) -> int:
        """In the driver, once they are made: remove those that they replace, and return the length of the longest."""
