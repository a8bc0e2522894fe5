"""Features for lists that bring few.

Those that depend on the text see it as it is prepared for scoring. Their names say how, as in `ListLength/lc/13a`,
so that `rerank` can tell from the weights alone what to compute.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from mixing._native import NameTable
from mixing.weights import Vector
from pipeline import _native
from pipeline.config.settings import TOKENIZERS, Conf
from pipeline.lm.files import open_model
from pipeline.metrics.preparation import Preparation
from pipeline.nbest.formats import GOLD
from pipeline.nbest.parsed import List
from pipeline.rows import Matrix, Texts
from shards.errors import InputError, nearest

TOTAL = "ListTotal"


class _Context(NamedTuple):
    listed: List
    texts: Texts  # prepared
    source: Texts
    model: _native.NgramModel | None
    names: NameTable


def _column(name: bytes, values: Vector, context: _Context) -> Matrix:
    ids = np.repeat(context.names.add(name + b"\0"), len(values))
    return Matrix(ids, values.astype(np.float64), np.arange(len(values) + 1))


def _total(name: bytes, context: _Context) -> Matrix:
    """Where the list has no total: its only feature, or else minus the rank."""
    _, features, totals = context.listed
    if np.isnan(totals).any():
        single = len(features.ids) == len(totals) and (features.ids == features.ids[0]).all()
        totals = features.values if single else -np.arange(float(len(totals)))
    return _column(name, totals, context)


def _length(name: bytes, context: _Context) -> Matrix:
    return _column(name, np.diff(context.texts.starts) * 1.0, context)


def _ratio(name: bytes, context: _Context) -> Matrix:
    return _column(name, np.diff(context.texts.starts) / max(1, len(context.source.words)), context)


def _lm(name: bytes, context: _Context) -> Matrix:
    assert context.model
    return _column(name, context.model.score(context.texts.vocabulary, *context.texts[:2]), context)


def _agreement(name: bytes, context: _Context) -> Matrix:
    return _column(name, _native.agreement(*context.texts[:2]), context)


def _ngrams(name: bytes, context: _Context) -> Matrix:
    return Matrix(*_native.ngram_features(*context.texts, name + b":", context.names)[2:])


def _pairs(name: bytes, context: _Context) -> Matrix:
    return Matrix(*_native.pair_features(*context.texts, context.source.words, name + b":", context.names)[2:])


class _Kind(NamedTuple):
    name: str
    compute: Callable[[bytes, _Context], Matrix]
    needs_source: bool = False


KINDS = {
    "total": _Kind(TOTAL, _total),
    "length": _Kind("ListLength", _length),
    "ratio": _Kind("ListRatio", _ratio, needs_source=True),
    "lm": _Kind("ListLM", _lm),
    "agreement": _Kind("ListAgreement", _agreement),
    "ngrams": _Kind("ListNgram", _ngrams),
    "pairs": _Kind("ListPair", _pairs, needs_source=True),
}
_KIND_NAMES = "|".join(kind.name for kind in KINDS.values())
_NAME = re.compile(rf"({_KIND_NAMES})(/lc)?(?:/({'|'.join(TOKENIZERS)}))?(?:/(bpe|sentencepiece))?(:|$)")


def is_added(name: str) -> bool:
    return _NAME.match(name) is not None


def side_by_side(matrices: Sequence[Matrix]) -> Matrix:
    rows = np.concatenate([np.repeat(np.arange(matrix.rows), np.diff(matrix.starts)) for matrix in matrices])
    order = np.argsort(rows, kind="stable")
    ids, values, starts = zip(*matrices, strict=True)
    return Matrix(np.concatenate(ids)[order], np.concatenate(values)[order], np.sum(starts, axis=0))


def chosen_kinds(conf: Conf, own_features: Iterable[bytes] | None) -> list[str]:
    """`own_features` are the lists' own, or None where the default is to add nothing."""
    if conf.features is None:
        few = own_features is not None and len(set(own_features) - {GOLD.encode(), b""}) <= 1
        kinds = ["total", "length"] * few
    else:
        kinds = [kind for kind in re.split(r"[,\s]+", conf.features) if kind not in ("", "none")]
    for kind in kinds:
        if kind not in KINDS:
            raise InputError(f"features: unknown feature '{kind}'; {nearest(kind, KINDS)}")
    return [kind for kind in KINDS if kind in kinds or (kind == "lm" and conf.lm)]


@dataclass(frozen=True)
class Added:
    """The features that are added to every list."""

    kinds: Sequence[str]
    prepare: Preparation
    model: _native.NgramModel | None

    @classmethod
    def of(cls, kinds: Sequence[str], prepare: Preparation, conf: Conf, has_source: bool) -> Self:
        for kind in kinds:
            if KINDS[kind].needs_source and not has_source:
                raise InputError(f"the feature '{kind}' ({KINDS[kind].name}) needs the source; name it with --source")
        if "lm" in kinds and not conf.lm:
            raise InputError("the feature 'lm' (ListLM) needs a language model; name it with --lm, or lm= in -c")
        return cls(kinds, prepare, open_model(conf.lm, conf.encoding) if conf.lm and "lm" in kinds else None)

    @classmethod
    def of_weights(cls, names: Iterable[str], conf: Conf, has_source: bool) -> Self:
        found = {match.group(1, 2, 3, 4) for name in names if (match := _NAME.match(name))}
        forms = {
            Preparation(bool(lc), tokens or "none", pieces or "none")
            for name, lc, tokens, pieces in found
            if name != TOTAL
        }
        if len(forms) > 1:
            raise InputError("the weights have List features for text that is prepared in different ways")
        kinds = [kind for kind in KINDS if any(KINDS[kind].name == name for name, *_ in found)]
        return cls.of(kinds, forms.pop() if forms else Preparation(), conf, has_source)

    def to(self, listed: List, source: bytes, names: NameTable) -> Matrix:
        if not self.kinds:
            return listed.features
        prepare, vocabulary = self.prepare, listed.texts.vocabulary
        form = "".join(
            f"/{part}"
            for part in ("lc" if prepare.lowercase else "none", prepare.tokenize, prepare.subwords)
            if part != "none"
        )
        context = _Context(
            listed, prepare.of_texts(listed.texts), Texts.of([prepare(source)], vocabulary), self.model, names
        )
        added = (
            KINDS[kind].compute((KINDS[kind].name + form * (kind != "total")).encode(), context) for kind in self.kinds
        )
        return side_by_side([listed.features, *added])
