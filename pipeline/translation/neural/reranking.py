"""`--neural`: train the sequence model once the decoder's weights are final, and set the weights of its scores on dev.

The model knows the training pairs by heart, so its scores never meet them.
"""

import logging
from typing import Any

import numpy as np

import mixing
from pipeline.candidates.search import Gatherer
from pipeline.candidates.trainer import RankingTrainer
from pipeline.learning.columns import label_of
from pipeline.learning.line_search import search
from pipeline.learning.pool import Pool
from pipeline.metrics import make_metric
from pipeline.run.folder import Checkpoint
from pipeline.run.folder_driver import FolderDriver
from pipeline.run.resume import AnotherRun
from pipeline.run.trainer import Final, Launch
from pipeline.translation.decoder.markup import parse_segment
from pipeline.translation.neural import DECODER, FEATURES, MODEL_FILE, VARIANT, family_of, has_neural_features
from shards.bitext import Sentence

log = logging.getLogger("shardtune")


_INHERITED = ("executor", "device", "processes_at_once", "qsub_args", "scheduler_args", "dask_scheduler", "retries")


def _run_within(driver: FolderDriver, launch: Launch, **options: Any) -> Any:
    """A run of its own, in a folder within ours. It resumes like any other, unless it was for other pairs."""
    run = driver.plan.run
    options |= {name: getattr(run, name) for name in _INHERITED if getattr(run, name) != getattr(type(run), name)}
    options |= {
        "work_dir": str(driver.plan.work.prepared / "neural"),
        "seed": driver.plan.conf.seed,
        "prune_epochs": True,
    }
    try:
        return launch(options)
    except AnotherRun:
        return launch(options | {"overwrite": True})


def train_sequence_model(driver: FolderDriver, launch: Launch) -> None:
    work, corpus = driver.plan.work, driver.corpora["train"]
    if work.holds(work.file(MODEL_FILE)):
        return
    from pipeline.translation.neural.examples import Pieces, Size
    from pipeline.translation.neural.rescorer import save_model
    from pipeline.translation.neural.trainer import training

    pairs = [(parse_segment(each.source, corpus.name).words, each.references[0]) for each in map(Sentence.of, corpus)]
    size = Size.of(sum(len(target.split()) for _, target in pairs))
    pieces = Pieces.learn(pairs, size)
    shape, coded = pieces.shape(size), pieces.coded(pairs)
    log.info("training the sequence model for %d epochs", size.epochs)
    weights = _run_within(driver, launch, **training(shape, coded, size.epochs))
    work.forget("neural")
    with work.adding() as staged:
        save_model(staged(work.file(MODEL_FILE)), shape, pieces, weights)


def _neural_weights(
    driver: FolderDriver, trainer: RankingTrainer, epoch: int, weights: mixing.Weights
) -> dict[str, float]:
    """The decoder's score counts as one feature with the weight 1, so its lists stay as they are."""
    lists, _ = Gatherer(driver, trainer, epoch, VARIANT).gather(weights)
    labels = [label_of(name, family_of) for name in (DECODER, *FEATURES)]
    pool = Pool.joined([piece.pool(labels) for piece in lists])
    start, metric = np.array([1.0, *[0.0] * len(FEATURES)]), make_metric(driver.plan.conf)
    own, *found = search(pool, metric, start, driver.plan.conf.seed).weights.tolist()
    return {name: value / own for name, value in zip(FEATURES, found, strict=True) if value and own > 0}


def with_neural_weights(driver: FolderDriver, trainer: RankingTrainer, best: Checkpoint) -> Final:
    """The weights of `best` with those of the neural features."""
    work, reranking = driver.plan.work, Checkpoint(driver.plan.work.weights_file("weights.neural"), None)
    epoch, record = driver.journal.course().best_epoch, work.read("neural")
    if not (record and record["epoch"] == epoch and work.holds(reranking.weights)):
        work.forget("neural")
        weights = mixing.load(best.weights)
        if not (found := _neural_weights(driver, trainer, epoch, weights)):
            log.warning("the sequence model gains nothing on dev, so its scores get no weight")
        with work.adding() as staged:
            mixing.save(mixing.Weights({**found, **weights}), staged(reranking.weights))
        dev = driver.score("dev", epoch, reranking, variant=VARIANT if found else "")
        assert dev
        work.write("neural", record := {"epoch": epoch, "dev": dev.score})
    return Final(reranking, record["dev"], VARIANT if has_neural_features(mixing.load(reranking.weights)) else "")
