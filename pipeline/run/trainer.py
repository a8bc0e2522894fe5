"""What every trainer offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from pipeline.config.kind import Facts
from pipeline.config.request import Request
from pipeline.config.settings import Conf
from pipeline.learning.figures import Figures, Measure, Place
from pipeline.learning.protocol import Learner
from pipeline.learning.replica import Replica
from pipeline.learning.traces import Traces
from pipeline.run.folder import WorkFolder
from pipeline.run.inputs import Digests
from pipeline.run.sentences import Spool
from pipeline.run.start import given_start
from shards.corpus import Corpus

Corpora = Mapping[str, Corpus]  # by part: train, and where given dev and test


class Checked(NamedTuple):
    """The inputs of a run, read and found sound."""

    corpora: Corpora
    digests: Digests  # of the files beside the corpora that can change the weights
    facts: Facts
    files: tuple[str, ...] = ()  # inputs that no option names, such as the grammars of a cdec.ini
    start_file: str | None = None  # starting weights that no option names
    lists: Any = None  # for training, if they are known before the run


class Trainer(ABC):
    """Says what is learned from the lines of a run, and how the result is scored.

    The driver calls `check` and `given_start` before the defaults are resolved, and the others after.
    Workers call `learner`.
    """

    task = "train"  # the function of `pipeline.run.tasks` that trains a shard
    scoring_task = "evaluate"  # and the one that scores a held-out piece
    provider: Any = None  # where its candidates come from, if it has any

    def __init__(self, request: Request, work: WorkFolder) -> None:
        self._request, self._conf, self._work = request, request.conf, work

    @abstractmethod
    def check(self, spool: Spool) -> Checked:
        """Read the lines, and check the other inputs as far as that is quick. Writes nothing."""

    def given_start(self) -> Any:
        """The starting weights, if they are known before `prepare`; else None."""
        return given_start(self._conf)

    @abstractmethod
    def prepare(self, corpora: Corpora) -> Any:
        """Write what workers need, unless it is there. Returns the starting weights for a user who gives none."""

    @abstractmethod
    def learner(self, place: Place, conf: Conf, replica: Replica, traces: Traces) -> Learner:
        """What trains `replica` on one shard, or scores it on one held-out piece. `conf` is that of the epoch."""

    @property
    @abstractmethod
    def measure(self) -> Measure:
        """What `score` gives."""

    @abstractmethod
    def score(self, figures: Figures, file: str) -> float:
        """The score of the held-out `file`, from the summed figures of its pieces."""

    def training_score(self, figures: Figures) -> float | None:
        """What the table shows of an epoch's training, from the summed figures of its shards."""
        return 100 * figures.mean_gold() if "gold" in figures.statistics else None

    def review(self, figures: Figures) -> None:  # noqa: B027
        """Refuse a first epoch in which nothing could have been learned."""
