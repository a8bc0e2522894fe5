"""Ranking the candidates of lists under given weights."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing

import numpy as np

from mixing.files import load_weights
from mixing.spaces import SparseSpace
from mixing.weights import Weights
from pipeline.config.settings import Conf
from pipeline.lists.features import Added, models_of_weights
from pipeline.lists.fit import check_fit
from pipeline.lists.model_scores import ModelScores
from pipeline.lists.outputs import OUTPUTS, Ranked
from pipeline.lists.parsed import ParsedLists
from pipeline.lists.references import has_ids, in_order_of_lists
from pipeline.metrics.preparation import Preparation
from shards import streams
from shards.errors import InputError
from shards.progress import progress_bar
from shards.sides import source_lines

log = logging.getLogger("shardtune")


def _sources(lists: ParsedLists, path: str | None, encoding: str) -> tuple[Mapping[int, bytes], int]:
    """The source of each sentence that has one, and the number of sentences."""
    if not path:
        return lists.sink.sources, lists.count()
    with streams.rereadable(path) as copy:
        if is_keyed := has_ids(copy, encoding, lists):
            lists.number_in_order()
        lines = list(in_order_of_lists(copy, encoding, lists) if is_keyed else source_lines(copy, encoding))
    lists.check_against(path, len(lines), max((i for i, line in enumerate(lines) if line.strip()), default=0))
    return dict(enumerate(lines)), len(lines)


def _ranked(
    lists: ParsedLists, weights: Weights, weights_path: str, source: str | None, conf: Conf, device: str
) -> Iterator[Ranked]:
    sources, count = _sources(lists, source, conf.encoding)
    added = Added.of_weights(weights, conf.lm, conf.encoding, has_source=bool(sources))
    check_fit(weights, weights_path, lists, refuse_others=True)
    models = {
        name: ModelScores(each, device, None) for name, each in models_of_weights(weights, conf.scoring_model).items()
    }
    added, join = added.with_models(models, has_source=bool(sources)), Preparation(subwords=conf.subwords).join_subwords
    vector = np.bincount(*SparseSpace(lists.names).locate(weights)).astype(np.float64)
    sentence = without_list = 0
    with progress_bar("scoring", count, lambda: sentence, shown=bool(models)) as watch:
        for sentence in range(count):
            watch()
            if (listed := lists.get(sentence)) is None:
                without_list += 1
                yield Ranked(sentence, np.zeros(0), bytes)
                continue
            scores = added.to(listed, sources.get(sentence, b""), lists, sentence).scores(vector)
            if not np.isfinite(scores.max()):
                fault = f"a model score of the id {lists.id_of(sentence).decode()} overflows under {weights_path}"
                raise InputError(f"{lists.file}: {fault}; scale the weights or the features down")
            yield Ranked(sentence, scores, lambda row, texts=listed.texts: join(texts.text(row)))  # type: ignore[misc]
    if without_list and not lists.sink.first_without_text:
        log.warning("%s: %d sentence(s) have no list; as text, their lines are empty", lists.file, without_list)


def rerank(
    path: str, weights: str, conf: Conf, *, source: str | None, form: str | None, top: int | None, device: str
) -> Iterator[bytes]:
    """What `shardtune rerank` prints. Without a `form`, that is text, or scores if the candidates have none."""
    if not (loaded := load_weights(weights)):
        log.warning("%s: holds no weights, so each list's first candidate wins", weights)
    with closing(ParsedLists(None, keeps_places=form != "text")) as lists:
        lists.read(path, conf.encoding)
        form = form or ("scores" if lists.sink.first_without_text and not len(lists.words) else "text")
        if form == "scores" and top:
            raise InputError("--format scores prints every candidate, so --top cannot apply; use jsonl or trec")
        yield from OUTPUTS[form](lists, _ranked(lists, loaded, weights, source, conf, device), top)
