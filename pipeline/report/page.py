"""The report's sections."""

import heapq
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib import resources

from pipeline.report.charts import COLOURS, line_chart, share_bar
from pipeline.report.markup import Markup, table, tag
from pipeline.report.run import RunView
from pipeline.work.folder import START
from shards import streams

log = logging.getLogger("shardtune")

_TOP_FEATURES, _MOST_TEMPLATES = 8, 12
_HEAD = (
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def _score(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}"


def _summary(runs: Sequence[RunView]) -> Markup:
    def row(run: RunView) -> list[object]:
        plan, result = run.plan, run.result or {}
        scores = (run.start.get("dev"), dict(run.curve("dev")).get(run.best_epoch + 1), result.get("test"))
        method = f"{plan.shards} shards, {plan.run.sync}, {plan.conf.optimizer}"
        best = "start" if run.best_epoch == START else run.best_epoch
        return [
            run.name,
            method,
            f"{len(run.rows)} of {plan.run.epochs}",
            best,
            *map(_score, scores),
            result.get("stopped", "not finished"),
        ]

    return table(["run", "method", "epochs", "best epoch", "dev at start", "best dev", "test", "state"], map(row, runs))


def _curves(runs: Sequence[RunView]) -> Markup:
    measures = ", ".join(dict.fromkeys(run.measure for run in runs))
    titles = {"dev": f"{measures} on dev", "train": "Mean gold score of the 1-best in training"}
    return tag(
        "div",
        (
            line_chart(title, "epochs done", {run.name: run.curve(figure) for run in runs})
            for figure, title in titles.items()
        ),
        class_="row",
    )


def _time(run: RunView) -> Iterator[Markup]:
    recent = {f"epoch {row['epoch']}": list(enumerate(row["shard_seconds"])) for row in run.rows[-4:]}
    yield line_chart("Seconds per shard", "shard", recent, joined=False)
    steps = {"read and prepare": run.start.get("seconds", 0.0)}
    steps |= {step: sum(row["seconds"][step] for row in run.rows) for step in ("shard", "train", "mix", "validate")}
    yield share_bar("Where the time went", steps)


def _sparse_features(run: RunView) -> Iterator[Markup]:
    templates, dense = defaultdict[str, list[tuple[str, float]]](list), run.dense_curves()
    for name, value in run.best_weights().items():
        if name not in dense:
            start = re.match(r"[^:]+(?=:)|[^_~]+(?=[_~])", name)
            templates[start[0] if start else "other"].append((name, value))
    for template, features in heapq.nlargest(_MOST_TEMPLATES, templates.items(), key=lambda item: len(item[1])):
        top = heapq.nlargest(_TOP_FEATURES, features, key=lambda feature: abs(feature[1]))
        rows = ((name, f"{value:+.4g}") for name, value in top)
        yield table([f"{template}, {len(features):,} features", "weight"], rows, "features")


def _samples(run: RunView) -> Iterator[Markup]:
    first = min(run.samples, key=int, default="")
    before, after = run.samples.get(first, {}), run.samples.get(str(run.best_epoch), {})
    for line, text in run.start.get("sentences", {}).items():
        if line in before:
            source, _, references = text.partition("||| ")
            when = "before" if first == str(START) else f"in epoch {first}"
            rows = [("source", re.sub(r"^<seg[^>]*>|</seg> $", "", source)), ("reference", references)]
            rows += [(when, before[line]), ("after", after.get(line))]
            yield table([f"line {int(line) + 1}", ""], (row for row in rows if row[1] != ""), "sample")


def _section(run: RunView) -> Markup:
    dense = dict(list(run.dense_curves().items())[: len(COLOURS)])
    parts = [
        tag("h2", run.name),
        tag("div", line_chart("Dense weights", "epochs done", dense), tag("div", _time(run)), class_="row"),
    ]
    for title, items in (("Largest sparse features", list(_sparse_features(run))), ("Samples", list(_samples(run)))):
        parts += [tag("h3", title), tag("div", items, class_="row")] if items else []
    return tag("section", parts if run.rows else [parts[0], tag("p", "No epoch has finished yet.")])


def write_report(folders: Sequence[str], output: str) -> None:
    streams.check_writable(output)
    runs = [RunView.of(folder) for folder in dict.fromkeys(folders)]
    style = Markup(resources.files(__package__).joinpath("style.css").read_text())
    head = tag("head", Markup(_HEAD), tag("title", "shardtune report"), tag("style", style))
    body = tag("body", tag("h1", "shardtune report"), _summary(runs), _curves(runs), map(_section, runs))
    streams.write(output, f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n".encode(errors="replace"))
    log.info("report: %s", streams.label(output))
