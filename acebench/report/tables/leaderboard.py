"""A leaderboard as tables of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from acebench.report.tables import FEEDBACK, METHOD, Column, Table, numbers, percent, points, span
from acebench.results.entries import Entry
from acebench.results.leaderboard import Average, Leaderboard
from acebench.text import tagged

# The label says these, or else the heading does.
_SHOWN_ELSEWHERE = ("mock", "probe", "window", "warm-started")


def leaderboard_tables(board: Leaderboard) -> Iterator[Table]:
    boards = defaultdict(list)
    for entry in sorted(board.results, key=lambda entry: entry.feedback is None):
        boards[entry.board].append(entry)
    for entries in boards.values():
        yield _ranking(entries, seeded=len(board.seeds) > 1)
    if scored := [entry for entry in board.results if entry.metrics]:
        yield Table(
            name="metrics",
            title="The dataset's own metrics",
            columns=(METHOD, FEEDBACK, *numbers(*scored[0].metrics)),
            rows=tuple(
                (_name(e, e.run), e.feedback or "", *map(percent, e.metrics.values()))
                for e in scored
            ),
        )
    if board.averages:
        yield Table(
            name="averages",
            title="AppWorld: test_normal, then test_challenge, and their average",
            columns=(METHOD, FEEDBACK, *numbers("TGC", "SGC", "TGC", "SGC", "average")),
            rows=tuple(
                (
                    _name(each, " + ".join(each.runs)),
                    each.feedback or "",
                    *map(percent, (*each.metrics.values(), each.average)),
                )
                for each in board.averages
            ),
        )
    if board.outside:
        yield Table(
            name="outside",
            title="Outside figures: context only, neither verified nor comparable",
            columns=(Column("source", key=True), *numbers("score")),
            rows=tuple((name, percent(score)) for name, score in board.outside.items()),
        )


def _ranking(entries: Sequence[Entry], *, seeded: bool) -> Table:
    split, setting, feedback, window = entries[0].board
    title = f"{split} split, {entries[0].n:,} samples, {setting}, "
    title += f"feedback {feedback}" if feedback else "no adaptation"
    if window > 1:
        title += f", window {window}"
    spread = ["range"] if seeded else []
    return Table(
        name="ranking",
        title=title,
        columns=(METHOD, *numbers("score", *spread, "gain", "95% interval", "tokens", "dollars")),
        rows=tuple(_row(each, seeded=seeded) for each in entries),
        remarks=tuple(_close_ranks(entries)),
    )


def _close_ranks(entries: Sequence[Entry]) -> Iterator[str]:
    close = {e.rank for e in entries if e.rank and e.against_first == "no clear difference"}
    if ranks := sorted(close - {1}):
        yield f"No clear difference between rank 1 and rank {', '.join(map(str, ranks))}."


def _row(entry: Entry, *, seeded: bool) -> tuple[str, ...]:
    name = _name(entry, entry.run)
    if entry.rank:
        name = f"{entry.rank}. {name}"
    elif entry.feedback:
        name = f"unranked: {name}"
    spread = [f"{100 * entry.lowest:.1f}-{100 * entry.highest:.1f}"] if seeded else []
    at_least = "+" if entry.calls_without_usage else ""
    return (
        name,
        percent(entry.score),
        *spread,
        points(entry.gain),
        span(entry.gain_interval),
        "unknown" if at_least and not entry.tokens else f"{entry.tokens:,.0f}{at_least}",
        "unknown" if entry.dollars is None else f"{entry.dollars:,.4f}{at_least}",
    )


def _name(entry: Entry | Average, run: str) -> str:
    worse = isinstance(entry, Entry) and entry.verdict == "worse"
    marks = [mark for mark in entry.marks if mark not in _SHOWN_ELSEWHERE]
    return tagged(entry.label, run, *marks, "WORSE than its baseline" if worse else None)
