"""Tables for a terminal of 80 columns. A long name gets its own line; a number is never cut."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from acebench.report.names import heading, standing
from acebench.report.tables import BAD, GOOD, Table
from acebench.report.tables.leaderboard import leaderboard_tables
from acebench.report.tables.summary import summary_tables
from acebench.results.leaderboard import Leaderboard
from acebench.results.summary import Summary
from acebench.text import escape_controls, tagged

WIDTH = 80
NAME_ROOM = 9  # columns close up to keep a name this short on its row
_NAMING = ("feedback", "seed", "stage", "role")  # these join the name if the figures need the room


def print_summary(summary: Summary, *, detailed: bool = False) -> None:
    lines = wrapped(heading(summary))
    for table in summary_tables(summary, detailed=detailed):
        marks = ", ".join(standing(summary)).upper() if table.name == "results" else None
        lines += _titled(table, marks)
    lines.append("")
    for note in summary.notes:
        lines += wrapped(note.text, "- ")
    page = Path(summary.out, "report.html")
    lines.append(escape_controls(f"Report: {page}" if page.exists() else f"Saved in {summary.out}"))
    click.echo("\n".join(lines))


def print_leaderboard(board: Leaderboard) -> None:
    seeds = f"; seeds {', '.join(map(str, board.seeds))}" if board.seeds else ""
    lines = wrapped(f"{board.dataset}; agent {board.agent}; model {board.model}{seeds}")
    for table in leaderboard_tables(board):
        lines += _titled(table, "MOCK MODEL" if board.mock and table.name != "outside" else None)
    notes = []
    if board.mock:
        notes.append("The mock model shows wiring, never quality.")
    if len(board.seeds) > 1:
        notes.append("Figures are means over seeds. An interval counts each sample once.")
    notes += board.notes
    notes += (f"REGRESSION: {each}" for each in board.regressions)
    if notes:
        lines.append("")
    for note in notes:
        lines += wrapped(note, "- ")
    click.echo("\n".join(lines))


def _titled(table: Table, marks: str | None) -> list[str]:
    title = wrapped(tagged(table.title, marks))
    return ["", *(click.style(line, bold=True) for line in title), *layout(table)]


def wrapped(text: str, bullet: str = "") -> list[str]:
    """Unlike `textwrap`, this knows that some characters take two columns."""
    first, *rest = Text(escape_controls(text)).wrap(Console(), WIDTH - len(bullet), overflow="fold")
    lines = [bullet + first.plain, *(" " * len(bullet) + each.plain for each in rest)]
    return [line.rstrip() for line in lines]


def layout(table: Table) -> Iterator[str]:
    rows = [
        [" ".join(escape_controls(text).split()) for text in row]
        for row in (table.header, *table.rows)
    ]
    numeric = table.numeric
    while sum(_widths(rows)[1:]) + len(numeric) - 1 > WIDTH and rows[0][1] in _NAMING:
        rows = [[", ".join(filter(None, row[:2])), *row[2:]] for row in rows]
        del numeric[1]
    widths = _widths(rows)
    figures, gaps = sum(widths[1:]), len(widths) - 1
    gap = 2 if min(widths[0], NAME_ROOM) + figures + 2 * gaps <= WIDTH else 1
    room = max(0, WIDTH - figures - gap * gaps)
    widths[0] = max((cell_len(row[0]) for row in rows if cell_len(row[0]) <= room), default=0)
    above = None
    for number, row in enumerate(rows):
        name = row[0]
        if cell_len(name) > widths[0]:
            yield from wrapped(name) if number and name != above else ()
            row[0] = ""
        above = name
        line = (" " * gap).join(_padded(row, widths, numeric)).rstrip()
        yield line if number else click.style(line, dim=True)
    for remark in table.remarks:
        yield from wrapped(remark)


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _padded(row: Sequence[str], widths: Sequence[int], numeric: Sequence[bool]) -> Iterator[str]:
    for text, width, right in zip(row, widths, numeric, strict=True):
        padding = " " * (width - cell_len(text))
        if text in (*GOOD, *BAD):
            text = click.style(text, fg="red" if text in BAD else "green", bold=text in BAD)
        yield padding + text if right else text + padding
