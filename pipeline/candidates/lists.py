"""Candidates from n-best lists that were made beforehand."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import mixing
from pipeline.candidates.provider import Checked, Corpora
from pipeline.candidates.sentences import Spool, bitexts_of
from pipeline.candidates.stored import StoreProvider
from pipeline.config.parts import Part
from pipeline.config.resolve import Facts, length_limit
from pipeline.metrics import METRICS
from pipeline.nbest.features import TOTAL, chosen_kinds
from pipeline.nbest.parsed import ParsedLists
from pipeline.nbest.store import files_of_store
from pipeline.work.figures import Place
from shards import streams
from shards.bitext import Sentence, add_bitext, parallel_blocks
from shards.corpus import Corpus
from shards.errors import InputError
from shards.lines import Block, blocks


class _ListedCorpus(Corpus):
    """A corpus that takes its lists along from `check` to `prepare`, so that they are parsed only once."""

    lists: ParsedLists


def _with_empty_sources(text: Iterator[Block]) -> Iterator[Block]:
    """Lists need no source, so a file without separators holds references alone."""
    first = next(text, None)
    is_bitext = first and any(b"|||" in line or b"\t" in line for line in first.text.lstrip().split(b"\n", 1)[:1])
    for block in itertools.chain([first] if first else [], text):
        rows = (b"||| " + line if line.strip() else b"" for line in block.text.split(b"\n"))
        yield block if is_bitext else block._replace(text=b"\n".join(rows))


class ListProvider(StoreProvider):
    """Reads `nbest`, and the lists of dev and test, into a store for each."""

    def _stem(self, place: Place) -> Path:
        return self._work.prepared / place.part

    def check(self, spool: Spool) -> Checked:
        corpora = {name: self._read(part, spool) for name, part in self._request.parts.items()}
        train = corpora["train"].lists
        kinds = chosen_kinds(self._conf, train.names.packed().split(b"\0", 4))
        found = self._digests() | {f"lists:{name}": corpus.lists.digest() for name, corpus in corpora.items()}
        facts = Facts(longest_list=train.longest, list_features=",".join(kinds) or "none")
        return Checked(
            corpora, found, facts, start_kinds=(train.kinds(), train.file) if self._conf.input_weights else None
        )

    def _read(self, part: Part, spool: Spool) -> _ListedCorpus:
        assert part.lists
        corpus, encoding = spool.corpus(part, _ListedCorpus), self._conf.encoding
        corpus.lists = corpus.keep_open(ParsedLists(corpus.folder))
        corpus.lists.read(part.lists, encoding)
        if part.bitext:
            paths = bitexts_of(part, encoding)
            texts = [(_with_empty_sources(blocks(path, encoding)), streams.label(path)) for path in paths]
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
            yield Block(line + b"\n", lists.file, sentence + 1)

    def prepare(self, corpora: Corpora) -> mixing.Weights:
        for part, corpus in corpora.items():
            assert isinstance(corpus, _ListedCorpus)
            stem = self._stem(Place(part, 0, 0))
            if part == "test" or not self._work.holds(*files_of_store(stem)):  # a resumed run may have another test set
                with self._work.adding() as staged:
                    sentences, has_source = map(Sentence.of, corpus), bool(corpus.lengths.any())
                    self._write_store(part, staged(stem), corpus.lists, sentences, has_source)
            corpus.lists.close()
        return mixing.Weights({TOTAL: 1.0} if "total" in chosen_kinds(self._conf, None) else {})
