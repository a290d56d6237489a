"""The score against the share of wrong feedback: a plot for each feedback level."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import attrs

from acebench.report.charts import axis
from acebench.report.charts.plot import GREY, Plot, Series
from acebench.results.cells import Result
from acebench.runlog.config import BASELINE, Probe
from acebench.runlog.reader import Run

Style = tuple[str, bool]  # a colour, and whether the line is solid


def noise_plots(run: Run, rows: Sequence[tuple[Result, Style]]) -> Iterator[Plot]:
    """A line for each method that was run at several rates, in the style of its first cell."""
    scores: defaultdict[tuple[str, str], dict[float, list[float]]] = defaultdict(dict)
    styles: dict[str, Style] = {}
    for row, style in rows:
        cell = run.logs[row.cell].cell
        probe = cell.probe or Probe()
        name = attrs.evolve(cell, probe=attrs.evolve(probe, noise=0.0)).title
        if row.feedback and row.score is not None:
            scores[row.feedback, name].setdefault(probe.noise, []).append(row.score)
            styles.setdefault(name, style)
    swept = {place: by_rate for place, by_rate in scores.items() if len(by_rate) > 1}
    rates = [rate for by_rate in swept.values() for rate in by_rate]
    x = axis.linear("share of the feedback that is wrong", rates, "{:.0%}".format, least=0.01)
    baselines = [row.score or 0.0 for row, _ in rows if row.method == BASELINE]
    for level in dict.fromkeys(level for level, _ in swept):
        series = [
            _series(name, styles[name], by_rate)
            for (feedback, name), by_rate in swept.items()
            if feedback == level
        ]
        if baselines:
            series.insert(0, _series(BASELINE, (GREY, False), dict.fromkeys(x.ends, baselines)))
        yield Plot(
            topic="noise",
            name=f"noise-{level}",
            title=f"Score against noise, feedback {level}",
            x=x,
            y=axis.scores("score"),
            series=tuple(series),
        )


def _series(name: str, style: Style, scores: Mapping[float, list[float]]) -> Series:
    """`scores` has each seed's, by the rate of noise."""
    colour, solid = style
    rates = sorted(scores)
    line = tuple((rate, fmean(scores[rate])) for rate in rates)
    band = tuple((rate, min(scores[rate]), max(scores[rate])) for rate in rates)
    is_spread = any(low < high for _, low, high in band)
    return Series(
        name=name, colour=colour, solid=solid, lines=(line,), band=band if is_spread else ()
    )
