"""Verified runs as a leaderboard, and that as tables."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import click

from acebench.errors import UsageError
from acebench.report.table import Table, percent, points, span
from acebench.report.terminal import layout, wrapped
from acebench.results.cells import RunScores
from acebench.results.comparable import require_same_served, seeds_of
from acebench.results.gate import Gate
from acebench.results.leaderboard import Average, Entry, Leaderboard, averages, ranked
from acebench.results.summary import summary_of
from acebench.runlog.reader import Run

# The label says these, or else the heading does.
_SAID = ("mock", "probe", "window", "warm-started")


def compare_runs(
    runs: Sequence[Run],
    skipped: Mapping[str, Collection[tuple[str, str | None]]],
    gate: Gate,
    outside: Mapping[str, float],
) -> Leaderboard:
    """`skipped` has, by run, the rule and cell of each check that verify could not do."""
    if not all(0 <= score <= 1 for score in outside.values()):
        raise UsageError("An outside score is a share from 0 to 1: write 78.3% as 0.783.")
    require_same_served(runs)
    scored_runs, names = [RunScores(run) for run in runs], [str(run.folder) for run in runs]
    unreplayed = {
        name: {cell for rule, cell in skipped[name] if cell and rule == "REPLAY-1"}
        for name in names
    }
    entries, first = ranked(scored_runs, unreplayed), summary_of(scored_runs[0])
    regressions = gate.regressions(entries, names)
    shown = {(entry.run, cell) for entry in entries for cell in entry.cells}
    notes = [
        f"{name}: {', '.join(rules)} could not be checked in full. `acebench verify` says why."
        for name in names
        if (rules := sorted({r for r, cell in skipped[name] if not cell or (name, cell) in shown}))
    ]
    for name, run in zip(names, runs, strict=True):
        caveats = defaultdict(list)
        for cell in (cell for cell in run.config.cells if (name, cell.id) in shown):
            for caveat in cell.caveats:
                caveats[caveat].append(_tagged(cell.title, [cell.feedback]))
        notes += (f"{name}, {', '.join(dict.fromkeys(who))}: {c}" for c, who in caveats.items())
    if gate != Gate() and not regressions:
        notes.append(f"The gate passed: no regression from {names[0]}.")
    return Leaderboard(
        ok=not regressions,
        dataset=first.dataset,
        agent=first.agent,
        model=first.model,
        mock=first.mock,
        seeds=tuple(max(map(seeds_of, runs))),
        results=tuple(entries),
        averages=tuple(averages(entries, names)),
        outside=dict(outside),
        regressions=tuple(regressions),
        notes=tuple(notes),
    )


def print_leaderboard(board: Leaderboard) -> None:
    seeds = f"; seeds {', '.join(map(str, board.seeds))}" if board.seeds else ""
    lines = wrapped(f"{board.dataset}; agent {board.agent}; model {board.model}{seeds}")
    for table in _tables(board):
        title = wrapped(table.title + " (MOCK MODEL)" * (board.mock and table.name != "outside"))
        lines += ["", *(click.style(line, bold=True) for line in title), *layout(table)]
    notes = list(board.notes)
    if len(board.seeds) > 1:
        notes.insert(0, "Figures are means over seeds. An interval counts each sample once.")
    if board.mock:
        notes.insert(0, "The mock model shows wiring, never quality.")
    notes += (f"REGRESSION: {each}" for each in board.regressions)
    lines += [""] * bool(notes) + [line for note in notes for line in wrapped(note, "- ")]
    click.echo("\n".join(lines))


def _tables(board: Leaderboard) -> Iterator[Table]:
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
    return _tagged(entry.label, [run, *marks, "WORSE than its baseline" if worse else None])


def _tagged(name: str, tags: Sequence[str | None]) -> str:
    return f"{name} ({'; '.join(filter(None, tags))})" if any(tags) else name
