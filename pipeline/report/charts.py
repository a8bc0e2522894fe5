"""Charts as inline SVG."""

import math
from collections.abc import Mapping, Sequence

from pipeline.report.markup import Markup, tag
from pipeline.run.folder import START

Points = Sequence[tuple[float, float]]

COLOURS = (
    *("#1f6fb5", "#e0701a", "#2b9150", "#c93a4a", "#8157b8", "#8a6142"),
    *("#d162a8", "#6b7280", "#9a9a12", "#14a3b3", "#16325c", "#e3a900"),
)
_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 520, 260, 52, 36, 12


def _ticks(low: float, high: float, least_step: float = 0.0) -> list[float]:
    """Round values that enclose the range, in steps of 1, 2 or 5 times a power of ten."""
    span = (high - low) or abs(high) or 1.0
    unit = 10.0 ** math.floor(math.log10(max(span / 5, 1e-300)))
    step = max(least_step, next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 6 >= span))
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return [n * step for n in range(first, last + 1)]


def _x_labels(low: float, high: float) -> dict[float, str]:
    """Epochs and shards count from 0. The starting weights come before epoch 0, and take its label if room is short."""
    labels = {x: f"{x:g}" for x in _ticks(max(low, 0), max(high, 0), least_step=1)}
    if low == START:
        labels = {START: "start"} | {x: label for x, label in labels.items() if x > 0 or high < 12}
    return labels


def _legend(entries: Sequence[tuple[int, str]]) -> Markup:
    """Each entry is the number of a colour, and its name."""
    swatches = (tag("li", tag("i", style=f"background:{COLOURS[n % len(COLOURS)]}"), name) for n, name in entries)
    return tag("ul", swatches, class_="legend")


def line_chart(title: str, x_label: str, series: Mapping[str, Points], *, joined: bool = True) -> Markup:
    """Nothing, if there are no points. A series keeps its colour even where others are empty."""
    points = [point for line in series.values() for point in line]
    if not points:
        return Markup("")
    xs, ys = zip(*points, strict=True)
    x_labels = _x_labels(min(xs), max(xs))
    x_ticks, y_ticks = list(x_labels), _ticks(min(ys) if joined else 0, max(ys))

    def x_of(x: float) -> float:
        return round(_LEFT + (x - x_ticks[0]) / (x_ticks[-1] - x_ticks[0]) * (_WIDTH - _LEFT - _MARGIN), 1)

    def y_of(y: float) -> float:
        return round(_MARGIN + (y_ticks[-1] - y) / (y_ticks[-1] - y_ticks[0]) * (_HEIGHT - _BOTTOM - _MARGIN), 1)

    parts = [tag("line", x1=_LEFT, x2=_WIDTH - _MARGIN, y1=y_of(y), y2=y_of(y)) for y in y_ticks]
    parts += [tag("text", f"{y:.6g}", x=_LEFT - 6, y=y_of(y) + 4, text_anchor="end") for y in y_ticks]
    parts += [tag("text", x_labels[x], x=x_of(x), y=_HEIGHT - _BOTTOM + 16, text_anchor="middle") for x in x_ticks]
    parts.append(tag("text", x_label, x=(_WIDTH + _LEFT) / 2, y=_HEIGHT - 3, text_anchor="middle"))
    for number, (name, line) in enumerate(series.items()):
        colour = COLOURS[number % len(COLOURS)]
        if joined:
            parts.append(tag("polyline", points=" ".join(f"{x_of(x)},{y_of(y)}" for x, y in line), stroke=colour))
        parts += [
            tag("circle", tag("title", f"{name}: {y:.6g}"), cx=x_of(x), cy=y_of(y), r=3, fill=colour) for x, y in line
        ]
    chart = tag("svg", parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    legend = _legend([(number, name) for number, name in enumerate(series) if series[name]])
    return tag("figure", tag("figcaption", title), chart, legend)


def share_bar(title: str, seconds: Mapping[str, float]) -> Markup:
    """One bar, divided among the steps by their seconds."""
    if not (total := sum(seconds.values())):
        return Markup("")
    bars = (
        tag("i", style=f"flex:{part / total:.4f};background:{COLOURS[n]}") for n, part in enumerate(seconds.values())
    )
    labels = [f"{name} {part:.1f} s ({part / total:.0%})" for name, part in seconds.items()]
    return tag("figure", tag("figcaption", title), tag("div", bars, class_="bar"), _legend(list(enumerate(labels))))
