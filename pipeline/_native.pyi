from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixing._native import NameTable

_Ids = NDArray[np.int32]
_Starts = NDArray[np.int64]
_Vector = NDArray[np.float64]
_Tables = dict[str, NDArray[Any]]
_Candidates = tuple[_Ids, _Starts, _Ids, _Vector, _Starts]  # words, their starts, and a CSR matrix

MAX_ORDER: int
MAX_MODEL_WORDS: int
MAX_LIST_SIZE: int

# learner

def model_scores(ids: _Ids, values: _Vector, starts: _Starts, weights: _Vector, /) -> _Vector: ...
def combine_rows(ids: _Ids, values: _Vector, starts: _Starts, factors: _Vector, /) -> tuple[_Ids, _Vector]: ...
def bleu_statistics(words: _Ids, starts: _Starts, wanted: _Ids, their_starts: _Starts, order: int, /) -> _Vector: ...
def ngram_matches(words: _Ids, starts: _Starts, wanted: _Ids, their_starts: _Starts, order: int, /) -> _Vector: ...

# lm

class NgramModel:
    def score(self, vocabulary: NameTable, words: _Ids, starts: _Starts, /) -> _Vector: ...

class BackoffModel(NgramModel):
    def __init__(self, order: int, tables: _Tables, /) -> None: ...

class CountModel(NgramModel):
    def __init__(self, order: int, tables: _Tables, /) -> None: ...

class ArpaReader:
    has_unknown: bool
    order: int
    def read(self, text: bytes, file: str, line: int, /) -> None: ...
    def finish(self, file: str, /) -> _Tables: ...

def hashed_tables(
    word_keys: NDArray[Any], word_ids: NDArray[Any], unigrams: NDArray[Any], keys: NDArray[Any], ngrams: NDArray[Any], /
) -> _Tables: ...

# decoder

class Grammar: ...
class Workspace: ...
class RuleSource: ...

class DecoderOptions:
    def __init__(
        self,
        *,
        goal: str,
        default_category: str,
        glue: bool,
        pass_through: bool,
        pass_through_lengths: int,
        span_limit: int,
        pop_limit: int,
        feature_functions: list[str],
    ) -> None: ...

class Decoder(Workspace):
    global_rules: Grammar
    extra_glue_rules: Grammar
    sentence_rules: Grammar
    words: NameTable
    dropped_cycle: bool
    def __init__(self, options: DecoderOptions, /) -> None: ...
    def add_language_model(
        self,
        name: str,
        model: NgramModel,
        classes: Sequence[tuple[bytes, bytes, float]] | None,
        counted_corpus: bool,
        /,
    ) -> None: ...
    def read_rules(self, grammar: Grammar, text: bytes, file: str, line: int, /) -> None: ...
    def write_rules(self, grammar: Grammar, /) -> bytes: ...
    def start_sentence(self, source: bytes, rules: RuleSource | None, without: bytes | None, /) -> None: ...
    def decode(
        self, names: NameTable, weights: _Vector, k: int, unique: bool, sample_seed: int | None, /
    ) -> _Candidates: ...

# model

class Side: ...

class JoinedText:
    text: Side
    def __init__(self, target: Side, /) -> None: ...
    def add(self, lines: bytes, /) -> int: ...

class NumberedBitext:
    source: Side
    target: Side
    too_long: int
    def __len__(self) -> int: ...
    def add(self, lines: bytes, ids: _Starts, /) -> None: ...

class Alignment:
    def extend(self, more: Alignment, /) -> None: ...
    def text(self, bitext: NumberedBitext, input_lines: int, /) -> bytes: ...

class AlignmentReader:
    def __init__(self, bitext: NumberedBitext, input_lines: int, /) -> None: ...
    def read(self, text: bytes, file: str, line: int, /) -> None: ...
    def finish(self, file: str, /) -> Alignment: ...

class Aligner:
    def __init__(self, bitext: NumberedBitext, /) -> None: ...
    def expect(self, begin: int, end: int, /) -> None: ...
    def maximize(self) -> None: ...
    def align(self, begin: int, end: int, /) -> Alignment: ...

class WordClasses:
    text: Side
    members: bytes
    def __init__(self, words: Side, classes: int, /) -> None: ...

class Estimator:
    fixed_orders: list[int]
    def __init__(self, text: Side, order: int, /) -> None: ...
    def write_arpa(self, write: Callable[[bytes], object], /) -> None: ...
    def tables(self) -> _Tables: ...

def build_index(bitext: NumberedBitext, alignment: Alignment, /) -> _Tables: ...

class Extractor(RuleSource):
    def __init__(
        self,
        tables: _Tables,
        workspace: Workspace,
        split_unknown_words: bool,
        pass_through_common_words: bool,
        extra_rule_features: bool,
        min_rule_share: float,
        /,
    ) -> None: ...

# nbest

class ListParser:
    def __init__(self, words: NameTable, names: NameTable, /) -> None: ...
    def read(self, text: bytes, file: str, line: int, /) -> None: ...
    def add(
        self, file: str, line: int, id: int, words: bytes, names: bytes, values: list[float], total: float, /
    ) -> None: ...
    def take(self, all: bool, /) -> list[tuple[int, int, _Candidates, _Vector]]: ...

def agreement(words: _Ids, starts: _Starts, /) -> _Vector: ...
def twins(words: _Ids, starts: _Starts, /) -> _Ids: ...
def ngram_features(
    words: _Ids, starts: _Starts, vocabulary: NameTable, prefix: bytes, names: NameTable, /
) -> _Candidates: ...
def pair_features(
    words: _Ids, starts: _Starts, vocabulary: NameTable, source: _Ids, prefix: bytes, names: NameTable, /
) -> _Candidates: ...
