"""The page's charts as files for a paper."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from acebench.report.charts.axis import Axis
from acebench.report.charts.bars import RowChart
from acebench.report.charts.plot import BAND, FLOOR, GREY, PERIOD, Plot
from acebench.results.marks import TAINTS
from acebench.text import escape_controls

COLUMN_INCHES = 3.25  # one column of a two-column paper
_LINE, _HALF_LINE = 48, 22  # characters
_LINE_INCHES = 0.125


def figure_files(
    charts: Iterable[Plot | RowChart], marks: Sequence[str], formats: Sequence[str]
) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content."""
    for chart in charts:
        with matplotlib.rc_context(), warnings.catch_warnings():
            matplotlib.rcdefaults()
            matplotlib.rc("text", parse_math=False)  # a label with dollar signs is not a formula
            matplotlib.rc("font", size=7.5)
            matplotlib.rc("pdf", fonttype=42)  # many publishers refuse Type 3 fonts
            matplotlib.rc("axes.spines", top=False, right=False)
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = _figure(chart, marks)
            files = {kind: io.BytesIO() for kind in formats}
            for kind, file in files.items():
                figure.savefig(file, format=kind, dpi=300)
        yield from ((f"{chart.name}.{kind}", file.getvalue()) for kind, file in files.items())


def _figure(chart: Plot | RowChart, marks: Sequence[str]) -> Figure:
    """A caption takes the place of a title. Only a mark that voids the scores stays on it."""
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(axisbelow=True)
    keys = _plot(axes, chart) if isinstance(chart, Plot) else _rows(axes, chart)
    axes.set_xscale("log" if chart.x.log else "linear")
    axes.minorticks_off()
    axes.set(**_scale("x", chart.x, _LINE if isinstance(chart, Plot) else _HALF_LINE))
    labels = [_text(label, _LINE) for label in keys]
    columns = 2 if all(len(label) <= _HALF_LINE for label in labels) else 1
    voiding = ", ".join(mark for mark in marks if mark in ("mock model", *TAINTS))
    figure.legend(
        keys.values(),
        labels,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        title=voiding or None,
    )
    lines = sum(len(label.splitlines()) for label in labels) / columns + bool(voiding)
    height = 2.2
    if isinstance(chart, RowChart):
        tallest = max(len(_text(name, _HALF_LINE).splitlines()) for name, _ in chart.rows)
        height = 0.8 + (0.08 + _LINE_INCHES * tallest) * len(chart.rows)
    figure.set_size_inches(COLUMN_INCHES, height + (0.04 + _LINE_INCHES) * lines)
    return figure


def _plot(axes: Axes, plot: Plot) -> dict[str, Artist]:
    keys: dict[str, Artist] = {}
    for series in plot.series:
        for line in series.lines:
            dot = len(line) == 1
            (keys[series.name],) = axes.plot(
                *zip(*line, strict=True),
                color=series.colour,
                linestyle="none" if dot else "-" if series.solid else "--",
                marker="o" if dot else "",
                markerfacecolor=series.colour if series.solid else "white",
                clip_on=False,
                zorder=3 if series is plot.series[0] else 2,
            )
    for name, start, end in plot.periods:
        if start:
            keys[PERIOD] = axes.axvline(start, color="0.6", linestyle="--", linewidth=0.8)
        above = axes.get_xaxis_transform()
        axes.text((start + end) / 2, 1.01, name, transform=above, ha="center", va="bottom", size=6)
    if plot.floor is not None:
        keys[FLOOR] = axes.axhline(plot.floor, color="0.1", linestyle=":", linewidth=1)
    for series in (each for each in plot.series if each.band):
        x, low, high = zip(*series.band, strict=True)
        axes.fill_between(x, low, high, color=series.colour, alpha=0.16, linewidth=0)
        keys[BAND] = Patch(color=GREY, alpha=0.16, linewidth=0)
    axes.set(**_scale("y", plot.y, 36))
    axes.grid(axis="y", color="0.9")
    return keys


def _rows(axes: Axes, chart: RowChart) -> dict[str, Artist]:
    for at, (_, spans) in enumerate(chart.rows):
        for span in spans:
            colour = chart.legend[span.key]
            if span.dot is None:
                axes.barh(at, span.high - span.low, left=span.low, height=0.64, color=colour)
            else:
                axes.plot([span.low, span.high], [at, at], color=colour)
                axes.plot(span.dot, at, "o", color=colour, markersize=5, clip_on=False)
    axes.set_yticks(range(len(chart.rows)), [_text(name, _HALF_LINE) for name, _ in chart.rows])
    axes.set_ylim(len(chart.rows) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.axvline(0, color="0.3", linewidth=0.8, clip_on=False, zorder=1)
    axes.grid(axis="x", color="0.9")
    return {key: Patch(color=colour) for key, colour in chart.legend.items()}


def _scale(side: str, axis: Axis, width: int) -> dict[str, object]:
    return {
        f"{side}ticks": list(axis.ticks),
        f"{side}ticklabels": list(axis.ticks.values()),
        f"{side}lim": axis.ends,
        f"{side}label": _text(axis.title, width),
    }


def _text(text: str, width: int) -> str:
    return textwrap.fill(escape_controls(text), width)
