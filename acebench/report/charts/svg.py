"""Charts as inline SVG. Every run draws them, and matplotlib would take longer than many runs."""

import html
from collections.abc import Iterable

from acebench.report.charts.bars import RowChart
from acebench.report.charts.plot import BAND, FLOOR, GREY, PERIOD, Plot, Series
from acebench.report.names import view
from acebench.report.tables import points
from acebench.text import escape_controls

_WIDTH, _HEIGHT = 500, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 484, 10, 236


def _escaped(text: str) -> str:
    return html.escape(escape_controls(text))


def draw_plot(plot: Plot) -> str:
    """The drawing and its legend."""
    along, up = plot.x.scale(), plot.y.scale()

    def x(value: float) -> str:
        return f"{_LEFT + along(value) * (_RIGHT - _LEFT):.1f}"

    def y(value: float) -> str:
        return f"{_BOTTOM - up(value) * (_BOTTOM - _TOP):.1f}"

    def path(corners: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{x(a)},{y(b)}" for a, b in corners)

    parts = [
        f'<path class="grid" d="M{_LEFT} {y(at)}H{_RIGHT}"/>'
        f'<text class="end" x="{_LEFT - 8}" y="{y(at)}" dy="4">{text}</text>'
        for at, text in plot.y.ticks.items()
    ]
    parts += [
        f'<path class="rule" d="M{x(at)} {_BOTTOM}v4"/>'
        f'<text x="{x(at)}" y="{_BOTTOM + 18}">{text}</text>'
        for at, text in plot.x.ticks.items()
    ]
    parts.append(
        f'<path class="rule" d="M{_LEFT} {_BOTTOM}H{_RIGHT}"/>'
        f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 6}">{_escaped(plot.x.title)}</text>'
        f'<text transform="translate(12 {(_TOP + _BOTTOM) / 2}) rotate(-90)">'
        f"{_escaped(plot.y.title)}</text>"
    )
    for name, start, end in plot.periods:
        if start:
            parts.append(f'<path class="rule period" d="M{x(start)} {_TOP}V{_BOTTOM}"/>')
        parts.append(f'<text x="{x((start + end) / 2)}" y="{_TOP - 6}">{_escaped(name)}</text>')
    if plot.floor is not None:
        parts.append(f'<path class="floor" d="M{_LEFT} {y(plot.floor)}H{_RIGHT}"/>')
    for series in reversed(plot.series):  # the baseline comes first, and goes on top
        parts.append(f"<g {_style(series)}><title>{_escaped(series.name)}</title>")
        if series.band:
            edge = [(a, low) for a, low, _ in series.band]
            edge += [(a, high) for a, _, high in reversed(series.band)]
            parts.append(f'<polygon points="{path(edge)}"/>')
        for line in series.lines:
            if len(line) == 1:
                parts.append(f'<circle cx="{x(line[0][0])}" cy="{y(line[0][1])}" r="4.5"/>')
            else:
                parts.append(f'<polyline points="{path(line)}"/>')
        parts.append('<g class="roving">')
        parts += [
            f'<a href="{_escaped(view(cell=link.cell, step=link.step))}" tabindex="-1" '
            f'aria-label="{_escaped(series.name)}, step {link.step}">'
            f'<circle cx="{x(link.x)}" cy="{y(link.y)}" r="5"/></a>'
            for link in series.links
        ]
        parts.append("</g></g>")
    above = 12 if plot.periods else 0  # room for their names
    drawing = (
        f'<svg class="plot" viewBox="0 {-above} {_WIDTH} {_HEIGHT + above}" role="group" '
        f'aria-label="{_escaped(plot.title)}">{"".join(parts)}</svg>'
    )
    keys = [(series.name, f"<g {_style(series)}>{_swatch(series)}</g>") for series in plot.series]
    if plot.floor is not None:
        keys.append((FLOOR, '<path class="floor" d="M0 6H20"/>'))
    if plot.periods:
        keys.append((PERIOD, '<path class="rule period" d="M10 0V12"/>'))
    if any(series.band for series in plot.series):
        keys.append(
            (BAND, f'<g class="series" color="{GREY}"><polygon points="0,0 20,0 20,12 0,12"/></g>')
        )
    return drawing + _legend(keys)


def draw_rows(chart: RowChart) -> str:
    """Names are HTML beside a strip of SVG, so that a long one wraps."""
    along = chart.x.scale()

    def x(value: float) -> str:
        return f"{along(value):.2%}"

    grid = "".join(
        f'<line class="{"grid" if at else "rule"}" x1="{x(at)}" x2="{x(at)}" y2="100%"/>'
        for at in chart.x.ticks
    )
    parts = []
    for name, spans in chart.rows:
        parts.append(f"<span>{_escaped(name)}</span><svg>{grid}")
        for span in spans:
            parts.append(f'<g class="series" color="{chart.legend[span.key]}">')
            if span.dot is None:
                parts.append(
                    f"<title>{_escaped(span.key)}: {span.high - span.low:,.0f}</title>"
                    f'<rect x="{x(span.low)}" y="18%" height="64%" '
                    f'width="{along(span.high) - along(span.low):.2%}"/></g>'
                )
            else:
                parts.append(
                    f"<title>{points(span.dot)} [{points(span.low)}, {points(span.high)}]</title>"
                    f'<line x1="{x(span.low)}" x2="{x(span.high)}" y1="50%" y2="50%"/>'
                    f'<circle cx="{x(span.dot)}" cy="50%" r="3.5"/></g>'
                )
        parts.append("</svg>")
    ticks = "".join(f'<text x="{x(at)}" y="16">{text}</text>' for at, text in chart.x.ticks.items())
    parts.append(
        f'<span></span><svg class="scale">{ticks}'
        f'<text x="50%" y="36">{_escaped(chart.x.title)}</text></svg>'
    )
    box = '<g class="series" color="{}"><rect x="10" y="1" width="10" height="10" rx="2"/></g>'
    legend = _legend((key, box.format(colour)) for key, colour in chart.legend.items())
    return f'<div class="rows">{"".join(parts)}</div>{legend}'


def _style(series: Series) -> str:
    return f'class="series{"" if series.solid else " open"}" color="{series.colour}"'


def _swatch(series: Series) -> str:
    dots = len(series.lines[0]) == 1
    return '<circle cx="14" cy="6" r="4"/>' if dots else '<polyline points="0,6 20,6"/>'


def _legend(keys: Iterable[tuple[str, str]]) -> str:
    items = (f"<li><svg>{swatch}</svg>{_escaped(name)}</li>" for name, swatch in keys)
    return f'<ul class="legend">{"".join(items)}</ul>'
