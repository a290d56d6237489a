"""A leaderboard as tables of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from acebench.report.tables import Table, percent, points, span
from acebench.results.entries import Entry
from acebench.results.leaderboard import Average, Leaderboard
from acebench.text import tagged

# The label says these, or else the heading does.
_SAID = ("mock", "probe", "window", "warm-started")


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
            header=("method", "feedback", *scored[0].metrics),
            rows=tuple(
                (_name(e, e.run), e.feedback or "", *map(percent, e.metrics.values()))
                for e in scored
            ),
        )
    if board.averages:
        yield Table(
            name="averages",
            title="AppWorld: test_normal, then test_challenge, and their average",
            header=("method", "feedback", "TGC", "SGC", "TGC", "SGC", "average"),
            rows=tuple(
                (
                    *(_name(each, " + ".join(each.runs)), each.feedback or ""),
                    *map(percent, (*each.metrics.values(), each.average)),
                )
                for each in board.averages
            ),
        )
    if board.outside:
        yield Table(
            name="outside",
            title="Outside figures: context only, neither verified nor comparable",
            header=("source", "score"),
            rows=tuple((name, percent(score)) for name, score in board.outside.items()),
        )


def _ranking(entries: Sequence[Entry], *, seeded: bool) -> Table:
    split, setting, feedback, window = entries[0].board
    title = f"{split} split, {entries[0].n:,} samples, {setting}, "
    title += f"feedback {feedback}" if feedback else "no adaptation"
    close = {each.rank for each in entries if each.against_first == "no clear difference"}
    level = [str(rank) for rank in sorted(filter(None, close - {1}))]
    remarks = [f"No clear difference between rank 1 and rank {', '.join(level)}."]
    return Table(
        name="ranking",
        title=title + f", window {window}" * (window > 1),
        header=(
            "method",
            "score",
            *["range"] * seeded,
            "gain",
            "95% interval",
            "tokens",
            "dollars",
        ),
        rows=tuple(_row(each, seeded=seeded) for each in entries),
        remarks=tuple(remarks if level else ()),
    )


def _row(entry: Entry, *, seeded: bool) -> tuple[str, ...]:
    place = f"{entry.rank}. " if entry.rank else "unranked: " if entry.feedback else ""
    more = "+" if entry.calls_without_usage else ""
    return (
        place + _name(entry, entry.run),
        percent(entry.score),
        *[f"{100 * entry.lowest:.1f}-{100 * entry.highest:.1f}"] * seeded,
        points(entry.gain),
        span(entry.gain_interval),
        "unknown" if more and not entry.tokens else f"{entry.tokens:,.0f}{more}",
        "unknown" if entry.dollars is None else f"{entry.dollars:,.4f}{more}",
    )


def _name(entry: Entry | Average, run: str) -> str:
    worse = isinstance(entry, Entry) and entry.verdict == "worse"
    marks = [mark for mark in entry.marks if mark not in _SAID]
    return tagged(entry.label, run, *marks, "WORSE than its baseline" if worse else None)
