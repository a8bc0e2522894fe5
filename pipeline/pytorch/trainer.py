"""The driver's side of a `TorchTrainer`. Only a run of that kind imports this, and with it PyTorch."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import mixing
from mixing.results import Mixed
from mixing.selection import Everything
from pipeline.config.kind import Part
from pipeline.learning.figures import Figures, Measure
from pipeline.own import handed_over
from pipeline.own.base import UsersTrainer
from pipeline.pytorch import datasets, require_torch, start
from pipeline.pytorch.api import overrides
from pipeline.pytorch.batches import batch_of
from pipeline.pytorch.examples import Examples, in_like_batches
from pipeline.pytorch.kind import PYTORCH, ModuleFacts
from pipeline.pytorch.learner import new_module
from pipeline.pytorch.stepper import Replayed, Stepper
from pipeline.run.attempt import Attempt
from pipeline.run.folder import START
from pipeline.run.schedule import Progress
from pipeline.run.sentences import Spool
from pipeline.run.shard import line_order
from pipeline.run.trainer import Checked, Corpora
from shards import access
from shards.corpus import Corpus, Positions
from shards.errors import InputError
from shards.executors.protocol import Exchange

STATE = "state"  # the one part that the state of PyTorch's optimizer has, among the files of a checkpoint


def _tasks() -> Any:
    from pipeline.pytorch import tasks

    return tasks


def _dealt(order: Positions, shards: int) -> list[Positions]:
    """Examples are dealt out, so that all-reduce has the batches of one worker."""
    return [order[shard::shards] for shard in range(shards)]


class _LoneMixer(mixing.Mixer):
    """The mix of one shard is that shard, whatever its module and its optimizer hold."""

    def mean(self, start: Mixed, results: Iterable[Any]) -> Mixed:
        (only,) = results
        return Mixed(only.weights, only.state) if hasattr(only, "state") else Mixed(only, {})


class ModuleTrainer(UsersTrainer):
    """Its weights are a state dict. Workers train and score it in `tasks.py`."""

    unit, training_title, has_segments = "examples", "Mean loss in training", True

    @cached_property
    def replayed(self) -> Replayed:
        return {}

    @contextmanager
    def calling(self, seed: int) -> Iterator[None]:
        with super().calling(seed), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            yield

    @cached_property
    def _module(self) -> torch.nn.Module:
        self._in_driver.device = torch.device("cpu")
        with self._watched(), self.calling(self._conf.seed):
            return new_module(self._in_driver, self._conf.seed).cpu()

    # Before the first epoch

    def _corpus(self, part: Part, spool: Spool) -> Corpus:
        examples, length = spool.corpus(part, Examples), self._in_driver.length
        length = length if overrides(self._in_driver, "length") else None
        if (dataset := handed_over.dataset(part.bitext)) is None:
            self._add_lines(examples, part)
            if length:
                with self.calling(self._conf.seed):
                    examples.measure(length(line.text.decode()) for line in examples)
        elif part.lists_shards:
            raise InputError("-s 0 needs a file that lists the shards, not a dataset")
        else:
            examples.name = Path(examples.name).stem
            examples.add_dataset(dataset, length, partial(self.calling, 0))
        return examples

    def _check_methods(self, has_held_out: bool) -> None:
        if overrides(self._in_driver, "score") and not overrides(self._in_driver, "statistics"):
            raise InputError(f"the trainer '{self._name}' has score(), and so needs statistics() too")
        if not self._request.run.shards and overrides(self._in_driver, "length"):
            raise InputError("-s 0 takes the shards as they are, so the trainer's length() cannot apply")

    def check(self, spool: Spool) -> Checked:
        run = self._request.run
        require_torch("a TorchTrainer", run.device if run.executor == "local" else "auto")
        if self._conf.adadelta_input:
            raise InputError("adadelta_input cannot apply to a TorchTrainer, whose optimizer is PyTorch's")
        if run.refine:
            raise InputError("--refine cannot apply to a TorchTrainer; --sync all-reduce keeps its shards together")
        module, checked = self._module, super().check(spool)
        if start.lazy_names(module):
            examples = checked.corpora["train"]
            assert isinstance(examples, Examples)
            with self.calling(self._conf.seed):
                lines, dataset = list(itertools.islice(examples, 2)), examples.dataset and examples.dataset.copy()
                start.initialise(self._in_driver, module, batch_of(lines, self._in_driver, dataset))
        start.check_module(module)
        return checked._replace(facts=ModuleFacts(kind=PYTORCH, own_optimizer=overrides(self._in_driver, "optimizer")))

    def given_start(self) -> Any:
        if self._conf.input_weights:
            start.load_given(self._module, self._conf.input_weights, self._conf.weights_matching)
        return self._module.state_dict()

    def _dataset_file(self, part: str) -> Path:
        return self._work.prepared / f"{part}.dataset"

    def prepare(self, corpora: Corpora) -> None:
        """Each call writes its datasets anew, as a pickle that was found in the folder could run any code."""
        super().prepare(corpora)
        self.tidy()
        for part, examples in corpora.items():
            if isinstance(examples, Examples) and examples.dataset:
                with (
                    self._work.adding() as staged,
                    open(staged(self._dataset_file(part)), "wb", opener=access.opener) as file,
                ):
                    examples.dataset.write(file)
                examples.dataset = None

    def tidy(self) -> None:
        self._work.remove(map(self._dataset_file, ("train", "dev", "test")))

    # Which examples go where

    @property
    def _per_update(self) -> int:
        """The examples of all shards together."""
        run = self._request.run
        return int(self._conf.batch_size * (1 if run.sync == "all-reduce" else run.shards))

    def _order(self, corpus: Corpus, passes: int) -> Positions:
        order, lengths = line_order(self._request, len(corpus), passes), getattr(corpus, "measured", None)
        return order if lengths is None else in_like_batches(order, lengths, self._per_update)

    def shards(self, corpus: Corpus, epoch: int) -> list[Positions]:
        shards = self._request.run.shards
        if not shards:
            return super().shards(corpus, epoch)
        return _dealt(order := self._order(corpus, epoch), min(shards, len(order)))

    @cached_property
    def _least_rest(self) -> int:
        """A shard's segment is never empty, nor a batch that BatchNorm cannot train on."""
        return self._request.run.shards * (2 if start.needs_two_examples(self._module) else 1)

    def segment(self, corpus: Corpus, start: Progress, updates: int) -> tuple[list[Positions], Progress]:
        order, end = self._order(corpus, start.passes), start.lines + updates * self._per_update
        is_last, shards = len(order) - end < self._least_rest, min(self._request.run.shards, len(order))
        lines = order[start.lines : None if is_last else end]
        reached = Progress(start.passes + 1) if is_last else Progress(start.passes, end)
        return _dealt(lines, shards), reached

    def pieces(self, corpus: Corpus, most: int = sys.maxsize) -> list[Positions]:
        pieces, lengths = super().pieces(corpus, most), getattr(corpus, "measured", None)
        return pieces if lengths is None else [each[np.argsort(lengths[each], kind="stable")] for each in pieces]

    # Weights

    @property
    def state_parts(self) -> list[str]:
        return [STATE]

    @cached_property
    def _untrained(self) -> frozenset[str]:
        """The names in the state dict of buffers and of frozen parameters. Only the optimizer can tell all of those."""
        module = self._module
        if start.lazy_names(module):
            module.load_state_dict(mixing.load(self._work.weights(START)))
        with self.calling(self._conf.seed):
            trained = set(map(id, Stepper(self._in_driver, module, self._conf).parameters.values()))
        return frozenset(name for name, each in module.state_dict(keep_vars=True).items() if id(each) not in trained)

    def mixer(self, **options: Any) -> mixing.Mixer:
        run, plain = self._request.run, super().mixer(**options)
        if (run.outer_rate, run.outer_momentum) != (1, 0) or not isinstance(plain.selection, Everything):
            return super().mixer(buffers=self._untrained, **options)
        return _LoneMixer() if run.shards == 1 else plain

    # In a worker

    def dataset(self, part: str) -> Any:
        """A fresh one, so that no task sees what another has done to it. None if the part is text."""
        is_text = not handed_over.is_dataset(self._request.parts[part].bitext)
        return None if is_text else datasets.load(self._dataset_file(part))

    def train(self, attempt: Attempt) -> None:
        _tasks().train(self, attempt)

    def team(self, attempts: Sequence[Attempt], exchange: Exchange) -> Any:
        return _tasks().team(self, attempts, exchange)

    def evaluate(self, attempt: Attempt) -> None:
        _tasks().evaluate(self, attempt)

    # Scores

    @property
    def measure(self) -> Measure:
        has_score = overrides(self._in_driver, "score")
        return super().measure if has_score else Measure("loss", higher_is_better=False, decimals=4)

    def training_score(self, figures: Figures) -> float:
        return figures.mean_loss()

    def score(self, figures: Figures, file: str, warn: bool = False) -> float:
        return super().score(figures, file) if overrides(self._in_driver, "score") else figures.mean_loss()
