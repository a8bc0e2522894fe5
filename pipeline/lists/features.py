"""Features for lists that bring few.

Those that depend on the text see it as it is prepared for scoring. Their names say how, as in `ListLength/lc/13a`,
so that `rerank` can tell from the weights alone what to compute.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline import _native
from pipeline.config.settings import Conf
from pipeline.lists.model_scores import ModelScores
from pipeline.lists.parsed import List, ParsedLists
from pipeline.lists.sink import GOLD
from pipeline.lm.files import open_model
from pipeline.metrics.errors import ERROR_RATES
from pipeline.metrics.options import TOKENIZERS
from pipeline.metrics.preparation import Preparation
from pipeline.rows import Matrix, Texts, side_by_side
from pipeline.rows.kinds import FeatureKinds
from shards.errors import InputError, in_file, nearest

TOTAL = "ListTotal"
_MODEL = "ListModel"  # followed by a colon and the name of a `--scoring-model`


class _Context(NamedTuple):
    """All that the features of one list are computed from."""

    listed: List
    texts: Texts  # the candidates, as they are prepared for scoring
    source: Texts  # prepared alike
    language_model: _native.NgramModel | None
    names: NameTable


def _column(name: bytes, values: Vector, context: _Context) -> Matrix:
    """One dense feature, with a value for each candidate."""
    return Matrix.of_columns(context.names.add(name + b"\0"), [values])


def _total(name: bytes, context: _Context) -> Matrix:
    """The list's total. Where it has none, its only feature stands in, or else minus the rank."""
    _, features, totals = context.listed
    if np.isnan(totals).any():
        is_feature = features.ids != context.names.find(GOLD.encode())
        ids, values = features.ids[is_feature], features.values[is_feature]
        has_one_feature = len(ids) == len(totals) and (ids == ids[0]).all()
        totals = values if has_one_feature else -np.arange(float(len(totals)))
    return _column(name, totals, context)


def _length(name: bytes, context: _Context) -> Matrix:
    return _column(name, np.diff(context.texts.starts) * 1.0, context)


def _ratio(name: bytes, context: _Context) -> Matrix:
    return _column(name, np.diff(context.texts.starts) / max(1, len(context.source.words)), context)


def _lm(name: bytes, context: _Context) -> Matrix:
    assert context.language_model
    words, starts, vocabulary = context.texts
    return _column(name, context.language_model.score(vocabulary, words, starts), context)


def _summed(name: bytes, of_words: Vector, context: _Context) -> Matrix:
    """A dense feature that is the sum of a value for each word."""
    lengths = np.diff(context.texts.starts)
    sums = np.bincount(np.arange(len(lengths)).repeat(lengths), of_words, len(lengths))
    return _column(name, sums.astype(np.float64), context)


def _word_lengths(texts: Texts) -> Vector:
    return np.array([len(word) for word in texts.vocabulary.pack(texts.words).decode().split("\0")[:-1]], np.float64)


def _characters(name: bytes, context: _Context) -> Matrix:
    return _summed(name, _word_lengths(context.texts), context)


def _unigrams(name: bytes, context: _Context) -> Matrix:
    assert context.language_model
    scores, _ = context.language_model.score_words(context.texts.vocabulary, context.texts.words)
    return _summed(name, scores, context)


def _unknown(name: bytes, context: _Context) -> Matrix:
    assert context.language_model
    _, is_unknown = context.language_model.score_words(context.texts.vocabulary, context.texts.words)
    return _summed(name, is_unknown * _word_lengths(context.texts), context)


def _agreement(name: bytes, context: _Context) -> Matrix:
    return _column(name, _native.agreement(context.texts.words, context.texts.starts), context)


def _ngrams(name: bytes, context: _Context) -> Matrix:
    _, _, ids, values, starts = _native.ngram_features(*context.texts, name + b":", context.names)
    return Matrix(ids, values, starts)


def _pairs(name: bytes, context: _Context) -> Matrix:
    _, _, ids, values, starts = _native.pair_features(*context.texts, context.source.words, name + b":", context.names)
    return Matrix(ids, values, starts)


class _Kind(NamedTuple):
    """What a word of `features=` adds: a dense feature, or a family of sparse ones."""

    name: str  # the feature's, or the start of those of the family
    compute: Callable[[bytes, _Context], Matrix]
    needs_source: bool = False
    needs_lm: bool = False
    dense: bool = True


KINDS = {
    "total": _Kind(TOTAL, _total),
    "length": _Kind("ListLength", _length),
    "ratio": _Kind("ListRatio", _ratio, needs_source=True),
    "characters": _Kind("ListCharacters", _characters),
    "lm": _Kind("ListLM", _lm, needs_lm=True),
    "unigrams": _Kind("ListUnigrams", _unigrams, needs_lm=True),
    "unknown": _Kind("ListUnknown", _unknown, needs_lm=True),
    "agreement": _Kind("ListAgreement", _agreement),
    "ngrams": _Kind("ListNgram", _ngrams, dense=False),
    "pairs": _Kind("ListPair", _pairs, needs_source=True, dense=False),
}
_KIND_NAMES = "|".join([_MODEL, *(kind.name for kind in KINDS.values())])
_NAME = re.compile(rf"({_KIND_NAMES})(/lc)?(?:/({'|'.join(TOKENIZERS)}))?(?:/(bpe|sentencepiece))?(:|$)")


def is_added(name: str) -> bool:
    """Whether this is the name of a feature that we compute, and that no decoder knows."""
    return _NAME.match(name) is not None


def _with_steps(name: str, prepare: Preparation) -> str:
    steps = ("lc" if prepare.lowercase else "none", prepare.tokenize, prepare.subwords)
    return "/".join([name, *(step for step in steps if step != "none")])


def _preparation(feature: str) -> Preparation:
    """The reverse of `_with_steps`."""
    match = _NAME.match(feature)
    assert match
    return Preparation(bool(match[2]), match[3] or "none", match[4] or "none")


def model_feature(model: str, prepare: Preparation) -> str:
    """The name of a scoring model's feature. Such a model splits the text by itself."""
    return f"{_with_steps(_MODEL, replace(prepare, tokenize='none'))}:{quote(model)}"


def models_of_weights(names: Iterable[str], given: Sequence[str]) -> dict[str, str]:
    """The model of each such feature: the one that its name holds, unless a `given` one ends in the same name."""
    tuned = {name: unquote(name.partition(":")[2]) for name in names if name.startswith(_MODEL) and is_added(name)}
    by_end = {PurePath(model).name: model for model in given}
    if len(tuned) == len(given) == 1:
        return dict.fromkeys(tuned, given[0])
    if unused := by_end.keys() - {PurePath(model).name for model in tuned.values()}:
        raise InputError(f"--scoring-model {by_end[min(unused)]}: the weights have no feature for it")
    return {name: model if model in given else by_end.get(PurePath(model).name, model) for name, model in tuned.items()}


def named_kinds(features: str | None, has_lm: bool) -> list[str]:
    """The keys of KINDS that the option `features` names, in the table's order. A language model turns `lm` on."""
    named = [kind for kind in re.split(r"[,\s]+", features or "") if kind not in ("", "none")]
    for kind in named:
        if kind not in KINDS:
            raise InputError(f"features: unknown feature '{kind}'; {nearest(kind, KINDS)}")
    return [kind for kind in KINDS if kind in named or (kind == "lm" and has_lm)]


def default_features(lists: ParsedLists, conf: Conf, keep_total: bool = False) -> str:
    """The default of the option `features`: lists with at most one feature get a total and a length.

    Under an error rate, they also get those that tell a recogniser's misspellings from words.

    A total that only repeats that one feature is left out, unless `keep_total`: the two would share one weight.
    """
    kinds = []
    if lists.census.features <= 1:
        needs_total = keep_total or not lists.census.total_as_feature()
        kinds = ["total", "length"] if needs_total else ["length"]
        if conf.score in ERROR_RATES:
            kinds += ["characters", "unigrams", "unknown"] if conf.lm else ["characters"]
    return ",".join([*kinds, "lm"] if conf.lm else kinds) or "none"


@dataclass(frozen=True)
class Added:
    """The features that are added to every list."""

    kinds: Sequence[str]
    prepare: Preparation
    language_model: _native.NgramModel | None
    models: Mapping[str, ModelScores] = field(default_factory=dict)  # by the names of their features

    @classmethod
    def of(cls, kinds: Sequence[str], prepare: Preparation, lm: str | None, encoding: str, *, has_source: bool) -> Self:
        """Check that the features have what they need, and open the language model `lm` if one does."""
        for kind in kinds:
            if KINDS[kind].needs_source and not has_source:
                raise InputError(f"the feature '{kind}' ({KINDS[kind].name}) needs the source; name it with --source")
            if KINDS[kind].needs_lm and not lm:
                cure = "name it with --lm, or lm= in -c"
                raise InputError(f"the feature '{kind}' ({KINDS[kind].name}) needs a language model; {cure}")
        needs_lm = any(KINDS[kind].needs_lm for kind in kinds)
        return cls(kinds, prepare, open_model(lm, encoding) if lm and needs_lm else None)

    @classmethod
    def of_weights(cls, names: Iterable[str], lm: str | None, encoding: str, *, has_source: bool) -> Self:
        """The features that weights with these names were tuned with."""
        found = {name: match[1] for name in names if (match := _NAME.match(name))}
        forms = {_preparation(name) for name, start in found.items() if start not in (TOTAL, _MODEL)}
        if len(forms) > 1:
            raise InputError("the weights have List features for text that is prepared in different ways")
        kinds = [kind for kind in KINDS if KINDS[kind].name in found.values()]
        return cls.of(kinds, forms.pop() if forms else Preparation(), lm, encoding, has_source=has_source)

    def with_models(self, models: Mapping[str, ModelScores], *, has_source: bool) -> Self:
        for scores in models.values():
            if scores.model.needs_source and not has_source:
                raise InputError(f"--scoring-model {scores.name} needs the source; name it with --source")
        return replace(self, models=models)

    def _name(self, kind: str) -> str:
        """The feature's name, with the way in which the text is prepared for it. The total sees no text."""
        if kind == "total":
            return TOTAL
        return _with_steps(KINDS[kind].name, self.prepare)

    def feature_kinds(self) -> FeatureKinds:
        """Which of the added features are dense. Join it to the lists' own with `|`."""
        return FeatureKinds(
            dense=(*(self._name(kind) for kind in self.kinds if KINDS[kind].dense), *self.models),
            families=tuple(self._name(kind) for kind in self.kinds if not KINDS[kind].dense),
        )

    def to(self, listed: List, source: bytes, lists: ParsedLists, sentence: int) -> Matrix:
        """The list's own features and the added ones."""
        if not (self.kinds or self.models):
            return listed.features
        texts = self.prepare.of_texts(listed.texts)
        sources = Texts.of([self.prepare(source)], listed.texts.vocabulary)
        context = _Context(listed, texts, sources, self.language_model, lists.names)
        added = [KINDS[kind].compute(self._name(kind).encode(), context) for kind in self.kinds]
        for name, scores in self.models.items():
            plain = _preparation(name)
            with in_file(f"{lists.file}: the list of the id {lists.id_of(sentence).decode()}"):
                values = scores.of(plain(source).strip(), [plain(text) for text in listed.texts.all()])
            added.append(_column(name.encode(), values, context))
        return side_by_side([listed.features, *added])
