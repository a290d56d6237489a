"""A leaderboard as tables of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from acebench.report.tables import (
    FEEDBACK,
    METHOD,
    VERDICT,
    Column,
    Table,
    about_constant,
    methods,
    numbers,
    percent,
    points,
    span,
    spent,
    worded,
)
from acebench.results.entries import Entry, ranking_key
from acebench.results.leaderboard import Average, Leaderboard
from acebench.results.marks import TUNED
from acebench.results.stats import MIN_SEEDS
from acebench.results.verdicts import Constant
from acebench.text import tagged

# The label says these, or else the heading does.
_SHOWN_ELSEWHERE = ("mock", "probe", "window", "warm-up", "warm-started")


def leaderboard_tables(board: Leaderboard) -> Iterator[Table]:
    boards = defaultdict(list)
    for entry in sorted(board.results, key=lambda entry: entry.feedback is None):
        boards[ranking_key(entry)].append(entry)
    if board.changes:
        yield methods.changes_table(board.changes)
    for entries in boards.values():
        yield _ranking(entries, board.constants.get(entries[0].split))
    measured = [(_name(e, e.run), e.feedback, e.measures) for e in board.results if e.measures]
    others = [methods.pairs_table(board.comparisons), methods.repeats_table(measured)]
    others += [methods.measures_table(measured), _costs(board.results)]
    yield from (table for table in others if table.rows)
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


def _ranking(entries: Sequence[Entry], constant: Constant | None) -> Table:
    first = entries[0]
    title = f"{first.split} split, {first.n:,} samples, {first.setting}, "
    title += f"feedback {first.feedback}" if first.feedback else "no adaptation"
    apart = {
        f"window {first.window}": first.window > 1,
        f"after a {first.start}": first.start != "cold",
        "tuned on this split": TUNED in first.marks,
    }
    title = ", ".join([title, *(words for words, applies in apart.items() if applies)])
    rows, remarks = list(map(_row, entries)), list(_close_ranks(entries))
    remarks += [f"Unranked: {tagged(e.label, e.run)}: {e.unranked}." for e in entries if e.unranked]
    if constant and not first.feedback:
        rows.append(("constant", "", percent(constant.score), "", "", ""))
        remarks.append(about_constant(constant))
    return Table(
        name="ranking",
        title=title,
        columns=(METHOD, *numbers("seeds", "score", "gain", "95% interval"), VERDICT),
        rows=tuple(rows),
        remarks=tuple(remarks),
    )


def _close_ranks(entries: Sequence[Entry]) -> Iterator[str]:
    rivals = [each for each in entries if each.rank]
    close = {each.rank or 0 for each in rivals if each.against_first == "no clear difference"}
    if ranks := sorted(close - {1}):
        yield f"No clear difference between rank 1 and rank {', '.join(map(str, ranks))}."
    if len(rivals) > 1 and min(each.seeds for each in rivals) < MIN_SEEDS:
        yield f"With fewer than {MIN_SEEDS} seeds, this ranks these runs and not the methods."


def _row(entry: Entry) -> tuple[str, ...]:
    name = _name(entry, entry.run)
    if entry.rank:
        name = f"{entry.rank}. {name}"
    elif entry.feedback:
        name = f"unranked: {name}"
    return (
        name,
        str(entry.seeds),
        percent(entry.score),
        points(entry.gain),
        span(entry.gain_interval),
        worded(entry.verdict, entry.verdict_cause, one_run=entry.seeds < MIN_SEEDS),
    )


def _costs(entries: Sequence[Entry]) -> Table:
    def row(entry: Entry) -> tuple[str, ...]:
        return (
            _name(entry, entry.run),
            entry.feedback or "",
            f"{100 * entry.lowest:.1f}-{100 * entry.highest:.1f}",
            f"{entry.rollouts:,.0f}",
            *spent(entry.tokens, entry.dollars, entry.calls_without_usage),
        )

    return Table(
        name="cost",
        title="The range of scores over seeds, and the mean cost of a seed",
        columns=(METHOD, FEEDBACK, *numbers("range", "rollouts", "tokens", "dollars")),
        rows=tuple(map(row, entries)),
    )


def _name(entry: Entry | Average, run: str) -> str:
    return tagged(entry.label, run, *(each for each in entry.marks if each not in _SHOWN_ELSEWHERE))
