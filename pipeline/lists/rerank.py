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
from pipeline.lists.fit import check_complete, check_fit
from pipeline.lists.model_scores import ModelScores
from pipeline.lists.outputs import OUTPUTS, Ranked, texts
from pipeline.lists.parsed import ParsedLists
from pipeline.lists.references import match
from pipeline.metrics.preparation import Preparation
from shards import streams
from shards.errors import InputError
from shards.progress import progress_bar
from shards.sides import source_lines

log = logging.getLogger("shardtune")


def _settle_ids(lists: ParsedLists) -> None:
    """With no file to compare them with, ids are line numbers if they begin at 0 and most numbers occur.

    A decoder always numbers its lines, though it may have no list for the first.
    """
    count = len(lists.sentences())
    begins_at_zero = b"0" in map(lists.id_of, lists.sentences())
    is_numbered = begins_at_zero or not (lists.by_hand or lists.ids)
    if is_numbered and not lists.score and lists.has_line_numbers(2 * count + (1000 if begins_at_zero else 10)):
        lists.number_by_id()
    else:
        lists.number_in_order()


def _sources(lists: ParsedLists, path: str | None, conf: Conf) -> tuple[Mapping[int, bytes], int]:
    """The source of each sentence that has one, and the number of sentences."""
    if not path:
        _settle_ids(lists)
        return lists.sink.sources, lists.count()
    with streams.rereadable(path) as copy:
        try:  # the option is about the output, and for the source only settles a doubt
            keyed = match(lists, [copy], conf.encoding, None)
        except InputError:
            keyed = match(lists, [copy], conf.encoding, conf.ids)
        lines = list(keyed[copy] if keyed else source_lines(copy, conf.encoding))
    lists.check_against(path, len(lines), max((i for i, line in enumerate(lines) if line.strip()), default=0))
    return dict(enumerate(lines)), len(lines)


def _ranked(
    lists: ParsedLists, weights: Weights, weights_path: str, source: str | None, conf: Conf, device: str
) -> Iterator[Ranked]:
    sources, count = _sources(lists, source, conf)
    added = Added.of_weights(weights, conf.lm, conf.encoding, has_source=bool(sources))
    check_fit(weights, weights_path, lists, refuse_others=True)
    check_complete(lists, weights)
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
            yield Ranked(sentence, scores, lambda row, own=listed.texts: join(own.text(row)))  # type: ignore[misc]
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
        ranked = _ranked(lists, loaded, weights, source, conf, device)
        yield from texts(lists, ranked, top, conf.ids) if form == "text" else OUTPUTS[form](lists, ranked, top)
