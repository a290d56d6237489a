"""A table of text, and how scores and gains are written in one."""

import attrs

from acebench.results.stats import Interval
from acebench.results.studies import HOLDS

WORSE, LOST = "WORSE", "NO"  # capitals stand out where there is no colour
GOOD, BAD = ("better", HOLDS), (WORSE, LOST, "failed", "stopped")
_WORDS = (
    "feedback",
    "verdict",
    "carries over",
    "phase",
    "stage",
    "role",
    "cell",
    "failure",
    "update",
)


@attrs.frozen(kw_only=True)
class Table:
    """The first column names the row. `remarks` go below the table."""

    name: str
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    remarks: tuple[str, ...] = ()

    @property
    def numeric(self) -> list[bool]:
        return [at > 0 and name not in _WORDS for at, name in enumerate(self.header)]


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def points(difference: float | None) -> str:
    return "" if difference is None else f"{100 * difference:+.1f}"


def span(interval: Interval | None) -> str:
    return f"[{points(interval[0])}, {points(interval[1])}]" if interval else ""
