"""What a kind of work is to the core: a trainer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import mixing
from mixing import selection
from mixing.results import Changes, Mixed, Trained
from mixing.schemes import SCHEMES, Team
from mixing.state import load_state, save_state
from pipeline.config.kind import Facts
from pipeline.config.request import Request
from pipeline.learning.dense import shown_weights
from pipeline.learning.figures import Figures, Measure, Place, Scored
from pipeline.run.attempt import Attempt
from pipeline.run.folder import START, Checkpoint, WorkFolder
from pipeline.run.inputs import Digests
from pipeline.run.schedule import Progress
from pipeline.run.sentences import Spool
from pipeline.run.shard import shard_positions
from pipeline.run.start import given_start
from pipeline.run.table import Table
from shards.corpus import Corpus, Positions
from shards.executors.protocol import Exchange

if TYPE_CHECKING:  # a worker does not pay for importing the driver
    from pipeline.run.folder_driver import FolderDriver

Corpora = Mapping[str, Corpus]  # by part: train, and where given dev and test
Launch = Callable[[dict[str, Any]], Any]  # takes a further run with these options to its end, and gives its weights
_PIECE_LINES, _MOST_PIECES = 128, 64


class Checked(NamedTuple):
    """The inputs of a run, read and found sound."""

    corpora: Corpora
    digests: Digests  # of the files beside the corpora that can change the weights
    facts: Facts
    files: tuple[str, ...] = ()  # inputs that no option names, such as the grammars of a cdec.ini
    start_file: str | None = None  # starting weights that no option names


class Refinement(NamedTuple):
    """What refining has made of an epoch's mix."""

    mixed: Mixed
    rounds: int
    gain: float  # by how much the penalised loss has fallen
    settled: bool  # whether no further epoch can gain anything


class Final(NamedTuple):
    """The weights with which a run ends."""

    checkpoint: Checkpoint
    dev: float | None = None  # their score, if they are not those of the best epoch
    variant: str = ""  # what `evaluate` must be told to score them
    weights: Any = None  # if the trainer has them at hand


class Trainer(ABC):
    """Says what is learned from the lines of a run, and how the result is scored.

    The driver and each worker have one. `check` and `given_start` are called before the defaults are resolved, and
    all other methods after.
    """

    unit = "sentences"  # what messages call its training lines
    training_title = "Gold score in training"  # what the report calls `training_score`
    table = Table
    has_segments = False  # whether it can take a pass in several epochs, for `--valid-every-updates`

    def __init__(self, request: Request, work: WorkFolder) -> None:
        self._request, self._conf, self._work = request, request.conf, work

    # Before the first epoch

    @abstractmethod
    def check(self, spool: Spool) -> Checked:
        """Read the lines, and check the other inputs as far as that is quick. Writes nothing."""

    def given_start(self) -> Any:
        """The starting weights, if they are known before `prepare`; else None."""
        return given_start(self._conf)

    @abstractmethod
    def prepare(self, corpora: Corpora) -> Any:
        """Write what workers need, unless it is there. Returns the starting weights for a user who gives none."""

    def first_weights(self, weights: Any) -> Any:
        """What is saved as the start of the run, given the user's weights or those of `prepare`."""
        return weights

    def start_competes(self, weights: Any, dev: Corpus) -> bool:
        """Whether these starting weights are the result if no epoch beats them on dev."""
        return True

    def with_held_out(self, corpora: Corpora, stack: ExitStack) -> Corpora:
        """The corpora of the run. A trainer may hold out some training lines as dev."""
        return corpora

    def epoch_seconds(self, corpora: Corpora, is_prepared: bool) -> float | None:
        """About how long the first epoch will take, if that can be told."""
        return None

    @property
    def epochs_are_alike(self) -> bool:
        """If not, the first does most of the run's work."""
        return True

    # In a worker

    @abstractmethod
    def train(self, attempt: Attempt) -> None:
        """Train one shard for an epoch, and save its result."""

    @abstractmethod
    def team(self, attempts: Sequence[Attempt], exchange: Exchange) -> AbstractContextManager[tuple[Team[Any], Mixed]]:
        """A learner for each shard of this worker, and the epoch's start. At its end it finishes the attempts."""

    @abstractmethod
    def evaluate(self, attempt: Attempt) -> None:
        """Add up the statistics of one held-out piece."""

    def train_in_rounds(self, attempts: Sequence[Attempt], exchange: Exchange) -> None:
        """Train the shards that this worker holds under the run's scheme, together with all other workers."""
        run, mixer, (_, epoch, shard) = self._request.run, self.mixer(), attempts[0].place
        scheme = SCHEMES[run.sync](mixer, run.sync_every or 0, run.elasticity or 0.0)
        with self.team(attempts, exchange) as (team, start):
            if run.outer_momentum and epoch:
                mixer.velocity = mixing.load(self._work.velocity(epoch - 1))
            mixed = scheme.train(team, start)
            if shard == 0:
                self.save(mixed, self.mixed_in_rounds(attempts[0].out, epoch))
            if shard == 0 and run.outer_momentum:
                mixing.save(mixer.velocity, attempts[0].out.velocity(epoch))
            for attempt, learner in zip(attempts, team.learners, strict=True) if scheme.keeps_shards else ():
                result = learner.result()
                self.save(Mixed(result.weights, result.state), attempt.result)

    # Weights and their files

    @property
    @abstractmethod
    def state_parts(self) -> list[str]:
        """The names of the optimizer's accumulators, each of which has a file."""

    def mixer(self, **options: Any) -> mixing.Mixer:
        """The run's mixer. A subclass adds `options` that say what it knows of its weights."""
        run, select = self._request.run, selection.parse(self._request.run.lplp_args, self._conf.encoding)
        rates = {"outer_rate": run.outer_rate, "outer_momentum": run.outer_momentum}
        return mixing.Mixer(**{"select": select, "rule": run.mixing, **rates, **options})

    def checkpoint(self, epoch: int) -> Checkpoint:
        """Where the weights and the state lie once `epoch` is mixed."""
        run, checkpoint = self._request.run, self._work.checkpoint(self._conf.optimizer, epoch)
        stays_in_shards = SCHEMES[run.sync].keeps_shards
        has_state = self._conf.adadelta_input if epoch == START else not (run.dense_only or stays_in_shards)
        return checkpoint if has_state else checkpoint._replace(state=None)

    def mixed_in_rounds(self, work: WorkFolder, epoch: int) -> Checkpoint:
        """Where the worker of the first shard leaves what a scheme has made of `epoch`."""
        if SCHEMES[self._request.run.sync].keeps_shards:
            return Checkpoint(work.centre(epoch), None)
        return work.checkpoint(self._conf.optimizer, epoch, 0)

    def own_start(self, attempt: Attempt) -> Checkpoint:
        """Where a shard begins its epoch: from the mix, unless the scheme has it keep its own weights."""
        _, epoch, shard = attempt.place
        keeps = epoch and SCHEMES[self._request.run.sync].keeps_shards
        return self._work.checkpoint(self._conf.optimizer, epoch - 1, shard) if keeps else attempt.start

    def load(self, checkpoint: Checkpoint) -> Mixed:
        state = load_state(checkpoint.state, self.state_parts) if checkpoint.state else {}
        return Mixed(mixing.load(checkpoint.weights), state)

    def save(self, mixed: Mixed, checkpoint: Checkpoint) -> None:
        mixing.save(mixed.weights, checkpoint.weights)
        if checkpoint.state:
            save_state(mixed.state, checkpoint.state)

    def result(self, epoch: int, shard: int, files: Sequence[str]) -> Any:
        """What the mixer gets of a shard's task, which has left these files."""
        work = self._work
        if work.changes(epoch, shard).name in files:
            return Changes.load(work.changes(epoch, shard))
        visits = mixing.load(work.visits(epoch, shard)) if work.visits(epoch, shard).name in files else None
        return Trained(*self.load(work.checkpoint(self._conf.optimizer, epoch, shard)), visits)

    # In the driver, around the steps of an epoch

    def shards(self, corpus: Corpus, epoch: int) -> list[Positions]:
        """The lines of each shard that is not empty."""
        return shard_positions(self._request, corpus, epoch)

    def segment(self, corpus: Corpus, start: Progress, updates: int) -> tuple[list[Positions], Progress]:
        """The shards for so many updates, or for the rest of the pass, and where they end. See `has_segments`."""
        raise NotImplementedError

    def pieces(self, corpus: Corpus, most: int = _MOST_PIECES) -> list[Positions]:
        """Held-out lines are cut by the plan alone, so that sums do not depend on the workers."""
        return np.array_split(np.arange(len(corpus)), min(math.ceil(len(corpus) / _PIECE_LINES), most, _MOST_PIECES))

    def first_checkpoint(self, driver: "FolderDriver") -> Checkpoint:
        """Where the first epoch begins. The trainer may improve the starting weights for that."""
        return self.checkpoint(START)

    def before_pass(self, driver: "FolderDriver", place: Place, start: Checkpoint) -> dict[str, Any]:
        """Make what the tasks on a part will need. Returns the values of the options that follow from that."""
        return {}

    def refine(self, driver: "FolderDriver", epoch: int, mixed: Mixed, settings: Mapping[str, Any]) -> Refinement:
        """See `Driver.refine`. A kind of work whose trainer lacks this refuses `--refine`."""
        raise NotImplementedError

    def search(self, driver: "FolderDriver", epoch: int, mixed: Mixed) -> tuple[Mixed, Scored | None]:
        """See `Driver.search`."""
        return mixed, None

    def conclude(self, driver: "FolderDriver", best: Checkpoint, launch: Launch) -> Final:
        """The final weights, given the best of the epochs."""
        return Final(best)

    def tidy(self) -> None:  # noqa: B027
        """Remove what only the workers of this call have needed. The run is done."""

    # Scores

    @property
    @abstractmethod
    def measure(self) -> Measure:
        """What `score` gives."""

    @abstractmethod
    def score(self, figures: Figures, file: str, warn: bool = False) -> float:
        """The score of the held-out `file`, from the summed figures of its pieces. `warn` is set once for a file."""

    def p_value(self, before: Scored, after: Scored) -> float | None:
        """Of the paired bootstrap between two scores of one file; None if it has no statistics of single lines."""
        return None

    def training_score(self, figures: Figures) -> float | None:
        """What the table shows of an epoch's training, from the summed figures of its shards."""
        return 100 * figures.mean_gold() if "gold" in figures.statistics else None

    def shown_weights(self, weights: Any) -> dict[str, float]:
        """The few weights that the report shows for each epoch."""
        return shown_weights(weights, self._conf.print_weights)

    def review(self, figures: Figures) -> None:  # noqa: B027
        """Refuse a first epoch in which nothing could have been learned."""
