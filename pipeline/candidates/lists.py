"""Candidates from n-best lists that were made beforehand."""

import logging
from collections.abc import Iterator
from pathlib import Path

import mixing
from pipeline.candidates.provider import Checked, Corpora
from pipeline.candidates.sentences import Spool, bitexts_of
from pipeline.candidates.stored import StoreProvider
from pipeline.config.parts import Part
from pipeline.config.resolve import Facts, length_limit
from pipeline.metrics import METRICS
from pipeline.nbest.features import KINDS, TOTAL, default_features
from pipeline.nbest.parsed import ParsedLists
from pipeline.nbest.store import files_of_store
from pipeline.work.figures import Place
from shards import streams
from shards.bitext import JoinedBlock, Sentence, add_bitext, bitext_or_references, parallel_blocks
from shards.corpus import Corpus
from shards.errors import InputError
from shards.lines import Block

log = logging.getLogger("shardtune")

_FEW_FEATURES = 100  # up to so many, the line search may run on the lists that were trained on


class _ListedCorpus(Corpus):
    """A corpus that takes its lists along from `check` to `prepare`, so that they are parsed only once."""

    lists: ParsedLists


class ListProvider(StoreProvider):
    """Reads `nbest`, and the lists of dev and test, into a store for each."""

    def _stem(self, place: Place) -> Path:
        return self._work.prepared / place.part

    def check(self, spool: Spool) -> Checked:
        corpora = {name: self._read(part, spool) for name, part in self._request.parts.items()}
        train = corpora["train"].lists
        if "total" in self._added_kinds() and (repeated := train.census.total_as_feature()):
            log.warning("features: the total only repeats '%s', so the two will share its weight", repeated[0])
        found = self._digests() | {f"lists:{name}": corpus.lists.digest() for name, corpus in corpora.items()}
        facts = Facts(
            longest_list=train.longest,
            list_features=default_features(train, bool(self._conf.lm)),
            few_features=train.census.features <= _FEW_FEATURES and all(KINDS[k].dense for k in self._added_kinds()),
        )
        return Checked(corpora, found, facts, lists=train)

    def _read(self, part: Part, spool: Spool) -> _ListedCorpus:
        assert part.lists
        corpus, encoding = spool.corpus(part, _ListedCorpus), self._conf.encoding
        corpus.lists = corpus.keep_open(ParsedLists(corpus.folder))
        corpus.lists.read(part.lists, encoding)
        if part.bitext:
            paths = bitexts_of(part, encoding)
            texts = [(bitext_or_references(path, encoding), streams.label(path)) for path in paths]
        elif part.references:
            texts = [(parallel_blocks(part.source, part.references, encoding), part.source or part.references[0])]
        else:
            texts = [(self._sentences_of(corpus.lists), corpus.lists.file)]
        for text, name in texts:
            add_bitext(corpus, text, name, length_limit(self._request), needs_source=False)
        corpus.lists.check_against(corpus.name, corpus.all_lines, int(corpus.ids[-1]))
        return corpus

    def _sentences_of(self, lists: ParsedLists) -> Iterator[Block]:
        """fairseq's lists hold their references, and supplied scores need none."""
        sink, needs_references = lists.sink, METRICS[self._conf.score].needs_references
        if needs_references and not sink.references:
            raise InputError(f"{lists.file}: needs references; name them with --reference, or --dev and --test")
        missing = b"" if needs_references else b"-"  # a sentence with an empty reference is skipped
        for sentence in range(lists.count()):
            line = sink.sources.get(sentence, b"") + b" ||| " + sink.references.get(sentence, missing)
            yield JoinedBlock(line + b"\n", lists.file, sentence + 1)

    def prepare(self, corpora: Corpora) -> mixing.Weights:
        for part, corpus in corpora.items():
            assert isinstance(corpus, _ListedCorpus)
            stem = self._stem(Place(part, 0, 0))
            if part == "test" or not self._work.holds(*files_of_store(stem)):  # a resumed run may have another test set
                with self._work.adding() as staged:
                    sentences, has_source = map(Sentence.of, corpus), bool(corpus.lengths.any())
                    self._write_store(part, staged(stem), corpus.lists, sentences, has_source)
            corpus.lists.close()
        return self._default_start(corpora["train"])

    def _default_start(self, train: Corpus) -> mixing.Weights:
        """Where lists bring few features, tuning starts from their own ranking."""
        assert isinstance(train, _ListedCorpus)
        if "total" in self._added_kinds():
            return mixing.Weights({TOTAL: 1.0})
        repeated = train.lists.census.total_as_feature()
        return mixing.Weights(dict([repeated]) if repeated and "features" not in self._conf.given else {})
