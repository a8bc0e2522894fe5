"""Candidates from n-best lists that were made beforehand."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path

import mixing
from pipeline.config.kind import Part
from pipeline.learning.figures import Place
from pipeline.lists.features import KINDS, TOTAL, default_features
from pipeline.lists.fit import check_complete, check_fit
from pipeline.lists.kind import ListFacts
from pipeline.lists.parsed import ParsedLists
from pipeline.lists.references import first_candidates, match
from pipeline.lists.sink import GOLD
from pipeline.lists.store import files_of_store
from pipeline.lists.trainer import StoreTrainer
from pipeline.metrics import make_metric
from pipeline.metrics.base import Metric
from pipeline.metrics.keyed import COMPARED
from pipeline.metrics.preparation import bleu_tokenizer
from pipeline.run.folder import START
from pipeline.run.sentences import Spool, bitexts_of
from pipeline.run.trainer import Checked, Corpora
from shards import streams
from shards.bitext import EVERY_LINE, JoinedBlock, Sentence, add_bitext, bitext_or_references, parallel_blocks
from shards.corpus import Corpus
from shards.errors import InputError
from shards.lines import Block
from shards.sides import checked_sentences, sentence_lines

log = logging.getLogger("shardtune")

_FEW_FEATURES = 100  # up to so many, the line search may run on the lists that were trained on


class _ListedCorpus(Corpus):
    """A corpus that takes its lists along from `check` to `prepare`, so that they are parsed only once."""

    lists: ParsedLists


def _sentences_of(lists: ParsedLists, metric: Metric) -> Iterator[Block]:
    """fairseq's lists hold their references, and supplied scores need none."""
    sink = lists.sink
    if metric.needs_references and lists.names.find(GOLD.encode()) >= 0 and not sink.references:
        raise InputError(f"{lists.file}: has '{GOLD}' scores and no references; set score=supplied, or ndcg")
    if metric.needs_references and not sink.references:
        raise InputError(f"{lists.file}: needs references; name them with --reference, or --dev and --test")
    missing = b"" if metric.needs_references else b"-"  # a sentence with an empty reference is skipped
    for sentence in range(lists.count()):
        line = sink.sources.get(sentence, b"") + b" ||| " + sink.references.get(sentence, missing)
        yield JoinedBlock(line + b"\n", lists.file, sentence + 1)


class ListTrainer(StoreTrainer):
    """Reads `nbest`, and the lists of dev and test, into a store for each."""

    def _stem(self, place: Place) -> Path:
        return self._work.prepared / place.part

    @cached_property
    def _start(self) -> mixing.Weights | None:
        """Kept, as it may come from a pipe."""
        start: mixing.Weights | None = super().given_start()
        return start

    def given_start(self) -> mixing.Weights | None:
        return self._start

    def check(self, spool: Spool) -> Checked:
        corpora = {name: self._parse(part, spool) for name, part in self._request.parts.items()}
        train = corpora["train"].lists
        metric = make_metric(self._conf.with_defaults(score=train.score or self._conf.score))
        for name, part in self._request.parts.items():
            self._add_sentences(corpora[name], part, metric, spool, is_held_out=name != "train")
        if "total" in self._added_kinds() and (repeated := train.census.total_as_feature()):
            log.warning("features: the total only repeats '%s', so the two will share its weight", repeated[0])
        is_new = self._request.alone or self._request.run.overwrite or not self._work.weights(START).exists()
        if self._start and self._conf.input_weights and is_new:
            check_fit(self._start, self._conf.input_weights, train, refuse_others=False)
        found = self._digests() | {f"lists:{name}": corpus.lists.digest() for name, corpus in corpora.items()}
        facts = ListFacts(
            score=train.score,
            tokenize=self._tokenizer(corpora.get("dev") or corpora["train"], metric),
            longest_list=train.longest,
            list_features=default_features(train, self._conf, keep_total=TOTAL in (self._start or ())),
            few_features=train.census.features <= _FEW_FEATURES and all(KINDS[k].dense for k in self._added_kinds()),
        )
        beside = tuple(corpus.lists.beside for corpus in corpora.values() if corpus.lists.beside)
        return Checked(corpora, found, facts, beside)

    def _parse(self, part: Part, spool: Spool) -> _ListedCorpus:
        assert part.lists
        corpus = spool.corpus(part, _ListedCorpus)
        corpus.lists = spool.stack.enter_context(closing(ParsedLists(corpus.folder)))
        corpus.lists.read(part.lists, self._conf.encoding)
        check_complete(corpus.lists)
        return corpus

    def _tokenizer(self, corpus: _ListedCorpus, metric: Metric) -> str:
        if metric.name != "BLEU" or "tokenize" in self._conf.given:
            return "none"
        sentences = list(map(Sentence.of, islice(corpus, COMPARED)))
        candidates = first_candidates(corpus.lists, [sentence.id for sentence in sentences])
        return bleu_tokenizer(candidates, [sentence.references[0] for sentence in sentences], corpus.name)

    def _add_sentences(
        self, corpus: _ListedCorpus, part: Part, metric: Metric, spool: Spool, is_held_out: bool
    ) -> None:
        encoding, lists = self._conf.encoding, corpus.lists
        files = [*bitexts_of(part, encoding), *filter(None, [part.source, *part.references])]
        copies = {path: spool.stack.enter_context(streams.rereadable(path)) for path in files}
        keyed = match(lists, list(copies.values()), encoding, self._conf.ids) if files and not part.lists_shards else {}
        if self._conf.ids and files and not keyed:
            raise InputError(f"--ids: the lines of {files[-1]} do not begin with the ids of {lists.file}")
        if metric.sees_ranking and not files:
            lists.number_in_order()

        def read(path: str, encoding: str) -> Iterator[bytes]:
            copy = copies[path]
            return checked_sentences(keyed[copy], path) if copy in keyed else sentence_lines(copy, encoding)

        if part.bitext and not keyed:
            texts = [(bitext_or_references(copies[path], encoding), streams.label(path)) for path in files]
        elif part.bitext or part.references:
            texts = [(parallel_blocks(part.source, part.references or files, encoding, read), files[0])]
        else:
            lists.count()  # which settles the sentences' numbers
            texts = [(_sentences_of(lists, metric), lists.file)]
        limit = EVERY_LINE if is_held_out else self._request.conf.max_length
        for text, name in texts:
            add_bitext(corpus, text, name, limit, needs_source=False, at_least=max(lists.sentences()) + 1)
        lists.check_against(corpus.name, corpus.all_lines, int(corpus.ids[-1]))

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

    def start_competes(self, weights: mixing.Weights, dev: Corpus) -> bool:
        """Weights of zero keep the order of the file. That is a baseline only if a decoder has made it."""
        assert isinstance(dev, _ListedCorpus)
        return any(weights.values()) or dev.lists.census.is_ranked

    def _default_start(self, train: Corpus) -> mixing.Weights:
        """Where lists bring few features, tuning starts from their own ranking."""
        assert isinstance(train, _ListedCorpus)
        if "total" in self._added_kinds():
            return mixing.Weights({TOTAL: 1.0})
        repeated = train.lists.census.total_as_feature()
        has_defaults = self._conf.features == default_features(train.lists, self._conf)
        return mixing.Weights(dict([repeated]) if repeated and has_defaults else {})
