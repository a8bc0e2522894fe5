"""The report's sections."""

import heapq
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

from pipeline.learning.lengths import BANDS, length_ratio, of_band, unknown_share
from pipeline.report.charts import COLOURS, line_chart, share_bar
from pipeline.report.labels import label_features, label_scores
from pipeline.report.markup import Markup, table, tag
from pipeline.report.run import RunView
from pipeline.rows.kinds import template
from pipeline.run.folder import START
from pipeline.run.schedule import progress_of
from pipeline.run.table import in_words
from pipeline.translation.text.tokens import GLUE
from shards import access, streams
from shards.errors import InputError

log = logging.getLogger("shardtune")

_TOP_FEATURES, _MOST_TEMPLATES = 8, 12
_READ = ("*.json", "*.jsonl", "weights.*")  # in a work folder
_WITHOUT_GLUE = re.compile(f" ?{GLUE} ?")
_BEGINNING = (
    '<!DOCTYPE html>\n<html lang="en"><head>'
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
    "<title>shardtune report</title>"
)


def _shown(value: float | None, form: str) -> str | None:
    return None if value is None else format(value, form)


def _score(value: float | None) -> str | None:
    """Scores from 0 to 1 need more decimals than those in percent."""
    return _shown(value, ".4f" if value and abs(value) <= 1 else ".2f")


def _epoch_name(epoch: int) -> str:
    """As in the table that a run prints."""
    return "start" if epoch == START else str(epoch)


def _summary_row(run: RunView) -> list[object]:
    plan, result = run.plan, run.result or {}
    method = f"{plan.shards} shards, {plan.run.sync}, {plan.conf.optimizer}"
    progress = f"{progress_of(run.rows).passes} of {plan.run.epochs}"
    scores = (run.start.get("dev"), result.get("dev", dict(run.curve("dev")).get(run.best_epoch)), result.get("test"))
    state = result.get("stopped", "not finished")
    return [run.name, method, progress, _epoch_name(run.best_epoch), *map(_score, scores), state]


def _summary(runs: Sequence[RunView]) -> Markup:
    head = ["run", "method", "epochs", "best epoch", "dev at start", "best dev", "test", "state"]
    return table(head, map(_summary_row, runs))


def _curves(runs: Sequence[RunView]) -> Markup:
    """The charts in which runs are compared."""
    measures = ", ".join(dict.fromkeys(run.measure for run in runs))
    charts = {
        f"{measures} on dev": {run.name: run.curve("dev") for run in runs},
        **{
            title: {run.name: run.curve("train") for run in runs if run.training == title}
            for title in dict.fromkeys(run.training for run in runs)
        },
        "Length ratio of the 1-best to the references": {run.name: run.length_curve(length_ratio) for run in runs},
        "Unknown source words, in percent": {
            run.name: [(epoch, 100 * share) for epoch, share in run.length_curve(unknown_share)] for run in runs
        },
    }
    return tag("div", (line_chart(title, "epoch", series) for title, series in charts.items()), class_="row")


def _by_length(run: RunView) -> Iterator[Markup]:
    """Dev in bands of sentence length, and as a whole. Nothing for a run that has not counted them."""
    before, after = run.dev_statistics(START), run.dev_statistics(run.best_epoch)
    groups = {band: (of_band(band, before), of_band(band, after)) for band in BANDS if of_band(band, after)}
    if not groups:
        return
    rows = []
    for name, (start, best) in (groups | {"all": (before, after)}).items():
        sentences = best.get("sentences", 0) + best.get("skipped", 0)
        ratio, unknown = length_ratio(best), unknown_share(best)
        scores = _score(run.score(start)), _score(run.score(best))
        rows.append([name, f"{sentences:.0f}", *scores, _shown(ratio, ".3f"), _shown(unknown, ".1%")])
    head = ["words", "sentences", f"{run.measure} at start", f"{run.measure} at best", "length ratio", "unknown words"]
    yield table(head, rows, "wide")


def _statistics(run: RunView) -> Iterator[Markup]:
    """Those of a user's trainer, by epoch."""
    if "trainer" in run.plan.inputs:
        rows = ([row["epoch"], in_words(row["statistics"]), in_words(row.get("dev_statistics"))] for row in run.rows)
        yield table(["epoch", "training", "dev"], rows, "wide")


def _time(run: RunView) -> Iterator[Markup]:
    recent = {f"epoch {row['epoch']}": list(enumerate(row["shard_seconds"])) for row in run.rows[-4:]}
    yield line_chart("Seconds per shard", "shard", recent, joined=False)
    steps = {"read and prepare": run.start.get("seconds", 0.0)}
    for row in run.rows:
        for step, seconds in row["seconds"].items():
            steps[step] = steps.get(step, 0.0) + seconds
    yield share_bar("Where the time went", steps)


def _sparse_features(run: RunView) -> Iterator[Markup]:
    """A table for each of the largest templates."""
    by_template, dense = defaultdict[str, list[tuple[str, float]]](list), run.dense_curves()
    for name, value in run.best_weights().items():
        if name not in dense:
            by_template[template(name)].append((name, value))
    for title, features in heapq.nlargest(_MOST_TEMPLATES, by_template.items(), key=lambda item: len(item[1])):
        top = heapq.nlargest(_TOP_FEATURES, features, key=lambda feature: abs(feature[1]))
        rows = ((name, f"{value:+.4g}") for name, value in top)
        yield table([f"{title}, {len(features):,} features", "weight"], rows, "features")


def _samples(run: RunView) -> Iterator[Markup]:
    """The first sentences, with their earliest translations and those of the best epoch."""
    first = min(run.samples, key=int, default="")
    before, after = run.samples.get(first, {}), run.samples.get(str(run.best_epoch), {})
    when = "before" if first == str(START) else f"in epoch {first}"
    for line, text in run.start.get("sentences", {}).items():
        if line in before:
            source, _, references = text.partition("||| ")
            words = re.sub(r"^<seg[^>]*>|</seg> $", "", source)
            rows = [("source", words), ("reference", references), (when, before[line]), ("after", after.get(line))]
            if run.plan.conf.languages:
                rows = [(label, cell and _WITHOUT_GLUE.sub("", cell)) for label, cell in rows]
            yield table([f"line {int(line) + 1}", ""], (row for row in rows if row[1] != ""), "sample")


def _section(run: RunView) -> Markup:
    if not run.rows:
        return tag("section", tag("h2", run.name), tag("p", "No epoch has finished yet."))
    dense = dict(list(run.dense_curves().items())[: len(COLOURS)])
    charts = tag("div", line_chart("Dense weights", "epoch", dense), tag("div", _time(run)), class_="row")
    parts = [tag("h2", run.name), charts]
    sections = {
        "The trainer's statistics": _statistics,
        "Dev by sentence length": _by_length,
        "Largest sparse features": _sparse_features,
        "Samples": _samples,
    }
    if run.plan.kind.name == "tagging":
        sections = {"Scores by label": label_scores, "Strongest features of each label": label_features}
    for title, tables_of in sections.items():
        if tables := list(tables_of(run)):
            parts += [tag("h3", title), tag("div", tables, class_="row")]
    return tag("section", parts)


def _default_output() -> str:
    """It replaces only an earlier report."""
    path = Path("report.html")
    if path.is_symlink() or (path.exists() and not streams.starts_with(path, _BEGINNING.encode())):
        raise InputError(f"{path}: is no report of ours, and would be lost; name the output with -o")
    return path.name


def write_report(folders: Sequence[str], output: str | None = None) -> None:
    output = output or _default_output()
    inputs = [path for folder in folders for name in _READ for path in Path(folder).glob(name)]
    streams.check_writable(output)
    streams.check_not_input(output, inputs)
    runs = [RunView.of(folder) for folder in dict.fromkeys(folders)]
    style = Markup(resources.files(__package__).joinpath("style.css").read_text())
    body = tag("body", tag("h1", "shardtune report"), _summary(runs), _curves(runs), map(_section, runs))
    with access.like(inputs, output):  # it quotes the corpus
        if Path(output).is_file():
            access.restrict(Path(output).resolve())
        streams.write(output, f"{_BEGINNING}{tag('style', style)}</head>{body}</html>\n".encode(errors="replace"))
    log.info("report: %s", streams.label(output))
