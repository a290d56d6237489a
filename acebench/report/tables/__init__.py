"""A table of text, and how scores and gains are written in one."""

import attrs

from acebench.results.stats import Interval
from acebench.results.studies import HOLDS
from acebench.results.verdicts import Constant

WORSE, LOST = "WORSE", "NO"  # capitals stand out where there is no colour
_MOST_ANSWERS = 3
_THIS_RUN = " in this run"
GOOD = ("better", f"better{_THIS_RUN}", HOLDS)
_LOSSES = (WORSE, f"{WORSE}{_THIS_RUN}")
BAD = (*_LOSSES, *(f"{loss}: own failures" for loss in _LOSSES), LOST, "failed", "stopped")
# By its key in the JSON, a cause's words in a table, and what they mean.
_CAUSES = {
    "constant answer": (
        "not above constant",
        "above the baseline, but not clearly above always giving the best single answer. The "
        "method may have learned only the format.",
    ),
    "repeated inputs": (
        "only on repeats",
        "the gain is not clear without the inputs that repeat. The method may only be copying.",
    ),
    "baseline failures": (
        "baseline failures",
        "the gain is not clear once samples that failed or were cut off are left out, and answers "
        "that name the label get credit.",
    ),
    "head start": (
        "head start",
        "the gain is not clear over the method's own first context, frozen, or no control has "
        "measured that. It may be unfinished, or the context may come only after an update.",
    ),
    "multiple comparisons": (
        "not once corrected",
        "the interval is for one comparison, and the difference is not clear among so many.",
    ),
    "own failures": (
        f"{WORSE}: own failures",
        "it is not clearly worse once samples that failed or were cut off are left out.",
    ),
}


@attrs.frozen
class Column:
    """A `numeric` column is aligned right. A `key` helps to say which row this is.

    One that is `aside` moves to a second block, where a table is too wide for a terminal.
    """

    title: str
    numeric: bool = attrs.field(default=False, kw_only=True)
    key: bool = attrs.field(default=False, kw_only=True)
    aside: bool = attrs.field(default=False, kw_only=True)


METHOD = Column("method", key=True)
FEEDBACK = Column("feedback", key=True)
SEED = Column("seed", numeric=True, key=True)
VERDICT = Column("verdict")


@attrs.frozen(kw_only=True)
class Table:
    """The first column names the row. `remarks` go below the table.

    On a page, each row's name leads to its address in `links`, if there are any.
    """

    name: str
    title: str
    columns: tuple[Column, ...]
    rows: tuple[tuple[str, ...], ...]
    remarks: tuple[str, ...] = ()
    links: tuple[str, ...] = ()

    @property
    def header(self) -> tuple[str, ...]:
        return tuple(column.title for column in self.columns)


def numbers(*titles: str) -> tuple[Column, ...]:
    return tuple(Column(title, numeric=True) for title in titles)


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def points(difference: float | None) -> str:
    return "" if difference is None else f"{100 * difference:+z.1f}"


def mean_count(count: float | None) -> str:
    return "" if count is None else f"{count:z,.1f}".removesuffix(".0")


def amount(value: float | None, decimals: int, is_least: bool) -> str:
    """Tokens or dollars. Where some calls had no usage, the true figure is higher."""
    return "unknown" if value is None else f"{value:,.{decimals}f}{'+' * is_least}"


def spent(tokens: float, dollars: float | None, calls_without_usage: float) -> tuple[str, str]:
    is_least = bool(calls_without_usage)
    known = None if is_least and not tokens else tokens
    return amount(known, 0, is_least), amount(dollars, 4, is_least)


def span(interval: Interval | None) -> str:
    """An end that is rounded to zero has a sign only if zero is outside."""
    if not interval:
        return ""
    ends = [f"{100 * end:+.1f}" for end in interval]
    if interval[0] <= 0 <= interval[1]:
        ends = ["0.0" if float(end) == 0 else end for end in ends]
    return f"[{', '.join(ends)}]"


def worded(verdict: str | None, cause: str | None, *, one_run: bool = False) -> str:
    """A verdict on `one_run` must not read as one on the method."""
    scope = _THIS_RUN if one_run else ""
    if cause:
        return _CAUSES[cause][0].replace(WORSE, WORSE + scope)
    if verdict not in ("better", "worse"):
        return verdict or ""
    return (WORSE if verdict == "worse" else verdict) + scope


def explained(table: Table) -> Table:
    """With a remark on each cause that it shows."""
    if VERDICT not in table.columns:
        return table
    shown = {row[table.columns.index(VERDICT)].replace(_THIS_RUN, "") for row in table.rows}
    remarks = [f"'{words}': {meaning}" for words, meaning in _CAUSES.values() if words in shown]
    return attrs.evolve(table, remarks=(*table.remarks, *remarks))


def about_constant(constant: Constant) -> str:
    def quoted(text: str) -> str:
        return repr(text if len(text) <= 100 else f"{text[:100]}...")

    text = f"The constant is the score of always answering {quoted(constant.answer)}"
    own = [
        f"{quoted(answer)} in period {quoted(name)}" for name, answer in constant.by_period.items()
    ]
    if len(own) > _MOST_ANSWERS:
        own[_MOST_ANSWERS:] = [f"others in {len(own) - _MOST_ANSWERS:,} more"]
    return f"{text}, but {', '.join(own)}." if own else f"{text}."
