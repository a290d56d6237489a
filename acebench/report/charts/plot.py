"""A plot of lines and dots, as the page and the figure files both draw it."""

import attrs

from acebench.report.charts import axis

# Okabe and Ito's colours, which stay apart for colour-blind readers, with one more.
COLOURS = ("#0f7fc0", "#e0690b", "#009e73", "#cc79a7", "#d9a400", "#56b4e9", "#8f6fdc")
GREY = "#8a8f98"
FLOOR, BAND = "best constant answer", "lowest to highest seed"
PERIOD = "a period begins"

Line = tuple[tuple[float, float], ...]
Band = tuple[tuple[float, float, float], ...]


@attrs.frozen
class Link:
    """A point, and the step that it leads to."""

    x: float
    y: float
    cell: str
    step: int


@attrs.frozen(kw_only=True)
class Series:
    """A line of one point is a dot. `solid` is False for dashes and hollow dots.

    `band` has each x with the lowest and highest y of any seed.
    """

    name: str
    colour: str
    solid: bool
    lines: tuple[Line, ...]
    band: Band = ()
    links: tuple[Link, ...] = ()


@attrs.frozen(kw_only=True)
class Plot:
    """Plots of one `topic` differ in their feedback level. `floor` is a constant answer's score.

    `periods` has each one's name, with the x at which it begins and ends.
    """

    topic: str
    name: str
    title: str
    x: axis.Axis
    y: axis.Axis
    series: tuple[Series, ...]
    floor: float | None = None
    periods: tuple[tuple[str, float, float], ...] = ()
