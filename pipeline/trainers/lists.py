"""The perceptron on n-best lists that were made beforehand."""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import mixing
from mixing.spaces import SparseSpace
from pipeline.config.settings import Conf
from pipeline.learner.protocol import Learner
from pipeline.learner.replica import Replica
from pipeline.learner.traces import Traces
from pipeline.metrics import Metric
from pipeline.metrics.preparation import Preparation
from pipeline.nbest.features import TOTAL, Added, chosen_kinds
from pipeline.nbest.parsed import ParsedLists
from pipeline.nbest.store import ListSource, Store, index_path, write_store
from pipeline.rows import CandidateSource
from pipeline.trainers.base import Corpora, Place
from pipeline.trainers.ranking import RankingTrainer
from pipeline.work import digests
from pipeline.work.plan import Plan
from shards import streams
from shards.bitext import NO_LIMIT, Sentence, add_bitext
from shards.corpus import Corpus
from shards.errors import InputError
from shards.lines import Block, blocks

_SHORT_LIST = 20
_STEP_PER_LIST = 0.02  # the default learning rate, times the pairs of a list


def _with_empty_sources(text: Iterator[Block]) -> Iterator[Block]:
    """Lists need no source, so a file without separators holds references alone."""
    first = next(text, None)
    is_bitext = first and any(b"|||" in line or b"\t" in line for line in first.text.lstrip().split(b"\n", 1)[:1])
    for block in itertools.chain([first] if first else [], text):
        rows = (b"||| " + line if line.strip() else b"" for line in block.text.split(b"\n"))
        yield block if is_bitext else block._replace(text=b"\n".join(rows))


class StoreTrainer(RankingTrainer):
    """What lists from a file and lists from a command share."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.store = lru_cache(maxsize=3)(Store)

    def with_defaults(self) -> Conf:
        """With a learning rate of the user's, lists train exactly as the decoder's candidates do."""
        conf = self.conf.with_defaults(max_length=NO_LIMIT)
        return conf if "learning_rate" in conf.given else self.steadied(conf.with_defaults(normalize=True))

    def stem(self, place: Place) -> Path:
        raise NotImplementedError

    def added(self, kinds: list[str], has_source: bool) -> Added:
        return Added.of(kinds, Preparation.of(self.conf), self.conf, has_source)

    def inspect(self, corpora: Corpora) -> dict[str, str]:
        if self.conf.forest_sample or self.conf.alignment or self.plan.run.per_shard_decoder_configs:
            raise InputError("forest_sample, alignment and -o need our decoder, but the candidates come from lists")
        chosen_kinds(self.conf, None)
        given = {f"the key {key}": "given" for key in ("k", "cut", "learning_rate") if key in self.conf.given}
        return given | ({"the language model": digests.of_file(self.conf.lm)} if self.conf.lm else {})

    def settings(self, place: Place) -> Conf:
        """Defaults that follow from the length of the lists."""
        size = min(self.store(self.stem(place)).longest, self.conf.k if "k" in self.conf.given else NO_LIMIT)
        conf = self.conf.with_defaults(cut=0.0) if size < _SHORT_LIST else self.conf
        if not conf.normalize or conf.optimizer != "sgd":
            return conf.with_defaults(learning_rate=_STEP_PER_LIST) if conf.normalize else conf
        share = min(conf.cut, 0.5)
        pairs = size * size * (share * (2 - 3 * share) if share else 0.5)
        pairs = 1 if conf.structured or conf.batch else 50 if conf.pro_sampling else pairs
        return conf.with_defaults(learning_rate=_STEP_PER_LIST / max(1, min(pairs, conf.max_pairs or math.inf)))

    def review(self, statistics: dict[str, float]) -> None:
        if not statistics.get("rankable"):
            raise InputError(
                "no sentence gives a pair, so nothing can be learned: in each list, all candidates have the same gold "
                "score, or cut leaves none. Check that lists and references match, and try cut=0"
            )

    def source(self, place: Place, space: SparseSpace, metric: Metric) -> CandidateSource:
        return ListSource(self.store(self.stem(place)), self.conf, space.names)

    def learner(self, place: Place, replica: Replica, traces: Traces) -> Learner:
        if self.conf.normalize and place.part == "train":
            replica.normalize(self.store(self.stem(place)).spreads())
        return super().learner(place, replica, traces)


class ListTrainer(StoreTrainer):
    needs_source = False

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._lists: dict[str, ParsedLists] = {}
        self._kinds: list[str] = []

    def read(self, corpus: Corpus, part: str, path: str | None) -> None:
        conf, run = self.conf, self.plan.run
        if part not in self._lists:
            if not (file := {"train": conf.nbest, "dev": run.dev_nbest, "test": run.test_nbest}[part]):
                raise InputError(f"--{part} needs --{part}-nbest, the lists for its sentences")
            self._lists[part] = corpus.keep_open(ParsedLists(corpus.folder))
            self._lists[part].read(file, conf.encoding)
        if path:
            add_bitext(
                corpus, _with_empty_sources(blocks(path, conf.encoding)), streams.label(path), conf.max_length, False
            )
        elif part == "train" and conf.reference:
            super().read(corpus, part, path)
        else:
            add_bitext(corpus, self._sentences_of(self._lists[part]), self._lists[part].file, conf.max_length, False)

    def _sentences_of(self, lists: ParsedLists) -> Iterator[Block]:
        """fairseq's lists hold their references, and supplied scores need none."""
        sink = lists.sink
        if not sink.references and self.conf.score != "supplied":
            raise InputError(f"{lists.file}: needs references; name them with --reference, or --dev and --test")
        for sentence in range(lists.count()):
            reference = sink.references.get(sentence, b"-" * (self.conf.score == "supplied"))
            yield Block(sink.sources.get(sentence, b"") + b" ||| " + reference + b"\n", lists.file, sentence + 1)

    def inspect(self, corpora: Corpora) -> dict[str, str]:
        self._kinds = chosen_kinds(self.conf, self._lists["train"].names.packed().split(b"\0", 4))
        for part, corpus in corpora.items():
            self._lists[part].check_against(corpus.name, corpus.all_lines, int(corpus.ids[-1]))
        found = {f"the file of {part} lists": lists.digest() for part, lists in self._lists.items() if part != "test"}
        return super().inspect(corpora) | found

    def prepare(self, corpora: Corpora, folder: Path, shared: bool) -> dict[str, str]:
        for part, corpus in corpora.items():
            if part == "test" or not index_path(folder / part).exists():
                added = self.added(self._kinds, bool(corpus.lengths.any()))
                write_store(folder / part, self._lists[part], map(Sentence.of, corpus), added, self.conf)
            self._lists[part].close()
        return {part: str(folder / part) for part in corpora}

    def stem(self, place: Place) -> Path:
        return Path(self.plan.prepared[place.part])

    def default_start(self) -> Any:
        return mixing.Weights({TOTAL: 1.0} if "total" in self._kinds else {})
