"""Tables for a terminal of 80 columns. A long name gets its own line; a number is never cut.

Only a headline, with the columns that stand aside, uses up to 100.
"""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs
import click
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from acebench.report.names import heading, marks_of
from acebench.report.site import ranking_table
from acebench.report.tables import BAD, GOOD, Column, Table
from acebench.report.tables.compared import compared_tables
from acebench.report.tables.results import results_tables
from acebench.results.compared import Compared
from acebench.results.notes import MOCK_NOTE
from acebench.results.standings import Standings
from acebench.results.summary import Results
from acebench.results.views.compare import Leaderboard
from acebench.text import escape_controls, one_line, tagged

WIDTH = 80
_WIDEST = 100
_HEADLINE_NAME_ROOM = 16  # a longer name may get its own line, to keep a headline in one block
_MARKED = ("methods", "results")  # the tables of a plain run that people copy
_MOST_FILES_OF_A_FOLDER = 8
_TASKS_WIDTH = 60  # the rest is for a method and its feedback level
NAME_ROOM = 9  # columns close up to keep a name this short on its row

Rows = Sequence[Sequence[str]]


def print_results(results: Results, page: Path, *, detailed: bool = False) -> None:
    lines = wrapped(heading(results))
    marks = ", ".join(marks_of(results)).upper()
    for table in results_tables(results, detailed=detailed, width=_TASKS_WIDTH):
        lines += _titled(table, marks if table.name in _MARKED or not results.is_plain else None)
    lines.append("")
    for note in results.notes:
        lines += wrapped(note.text, "- ")
    lines.append(escape_controls(f"Report: {page}" if page.exists() else f"Saved in {results.out}"))
    click.echo("\n".join(lines))


def print_compared(compared: Compared) -> None:
    board = Leaderboard.of(compared)
    seeds = f"; seeds {', '.join(map(str, board.seeds))}" if board.seeds else ""
    lines = wrapped(f"{board.dataset}; agent {board.agent}; model {board.model}{seeds}")
    for table in _remarked_once(compared_tables(compared)):
        lines += _titled(table, "MOCK MODEL" if board.mock and table.name != "outside" else None)
    notes = [MOCK_NOTE] if board.mock else []
    notes += board.notes
    notes += (f"REGRESSION: {each}" for each in board.regressions)
    if notes:
        lines.append("")
    for note in notes:
        lines += wrapped(note, "- ")
    click.echo("\n".join(lines))


def print_standings(standings: Standings) -> None:
    counts = f"{len(standings.admitted)} admitted, {len(standings.refused)} refused"
    lines = wrapped(f"Suite {standings.suite} {standings.version}: {counts}")
    tables = (ranking_table(standings, d, r) for d in standings.divisions for r in d.rankings)
    for table in _remarked_once(tables):
        lines += _titled(table, None)
    for each in standings.refused:
        lines += ["", *wrapped(f"Refused: {each.file}")]
        lines += (line for reason in each.reasons for line in wrapped(reason, "- "))
    click.echo("\n".join(lines))


def _remarked_once(tables: Iterable[Table]) -> Iterator[Table]:
    made: set[str] = set()
    for table in tables:
        yield attrs.evolve(table, remarks=tuple(r for r in table.remarks if r not in made))
        made.update(table.remarks)


def _titled(table: Table, marks: str | None) -> list[str]:
    title = wrapped(tagged(table.title, marks))
    return ["", *(click.style(line, bold=True) for line in title), *layout(table)]


def wrapped(text: str, bullet: str = "") -> list[str]:
    """Unlike `textwrap`, this knows that some characters take two columns."""
    first, *rest = Text(escape_controls(text)).wrap(Console(), WIDTH - len(bullet), overflow="fold")
    lines = [bullet + first.plain, *(" " * len(bullet) + each.plain for each in rest)]
    return [line.rstrip() for line in lines]


def layout(table: Table) -> Iterator[str]:
    """The header, the rows and the remarks, as lines."""
    columns = table.columns
    rows = [[one_line(text) for text in row] for row in (table.header, *table.rows)]
    if any(column.aside for column in columns):
        yield from _headline(columns, rows)
    else:
        yield from _block(columns, rows, WIDTH)
    for remark in table.remarks:
        yield from wrapped(remark)


def _headline(columns: Sequence[Column], rows: Rows) -> Iterator[str]:
    """One block if the terminal has room for it, and otherwise two, which both name each row."""
    width = min(max(shutil.get_terminal_size((_WIDEST, 0)).columns, WIDTH), _WIDEST)
    widths = _widths(rows)
    whole = columns, rows
    if _room_for_names(widths, 1, width) < widths[0] and columns[1].key:
        whole = _joined(columns, rows)
        widths = _widths(whole[1])
    if _room_for_names(widths, 1, width) >= min(widths[0], _HEADLINE_NAME_ROOM):
        yield from _block(*whole, width)
        return
    for aside in (False, True):
        kept = [at for at, column in enumerate(columns) if column.key or column.aside == aside]
        if aside:
            yield ""
        part = [[row[at] for at in kept] for row in rows]
        yield from _block([columns[at] for at in kept], part, width)


def _block(columns: Sequence[Column], rows: Rows, width: int) -> Iterator[str]:
    # Key columns join the name for as long as the figures need the room.
    while _room_for_names(_widths(rows), 1, width) < 0 and columns[1].key:
        columns, rows = _joined(columns, rows)
    widths = _widths(rows)
    name_room = widths[0] if width > WIDTH else min(widths[0], NAME_ROOM)
    gap = 2 if _room_for_names(widths, 2, width) >= name_room else 1
    room = _room_for_names(widths, gap, width)
    widths[0] = max((cell_len(row[0]) for row in rows if cell_len(row[0]) <= room), default=0)
    name_above = None
    for number, (name, *rest) in enumerate(rows):
        is_header, fits = number == 0, cell_len(name) <= widths[0]
        if not fits and not is_header and name != name_above:
            yield from wrapped(name)
        name_above = name
        texts = _padded([name if fits else "", *rest], widths, columns)
        line = (" " * gap).join(texts).rstrip()
        yield click.style(line, dim=True) if is_header else line


def _joined(columns: Sequence[Column], rows: Rows) -> tuple[Sequence[Column], Rows]:
    """With the first two columns as one."""
    joined = [[", ".join(filter(None, row[:2])), *row[2:]] for row in rows]
    return [columns[0], *columns[2:]], joined


def _room_for_names(widths: Sequence[int], gap: int, width: int) -> int:
    return width - sum(gap + other for other in widths[1:])


def _widths(rows: Rows) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _padded(row: Sequence[str], widths: Sequence[int], columns: Sequence[Column]) -> Iterator[str]:
    for text, width, column in zip(row, widths, columns, strict=True):
        padding = " " * (width - cell_len(text))
        if text in (*GOOD, *BAD):
            text = click.style(text, fg="red" if text in BAD else "green", bold=text in BAD)
        yield padding + text if column.numeric else text + padding


def listed_files(names: Sequence[str]) -> list[str]:
    """Indented lines. A folder with many of them takes one."""
    by_folder = defaultdict(list)
    for name in names:
        by_folder[os.path.dirname(name)].append(name)
    lines = []
    for folder, files in by_folder.items():
        is_crowded = folder and len(files) > _MOST_FILES_OF_A_FOLDER
        lines += [f"{folder}/ ({len(files):,} files)"] if is_crowded else files
    return [f"  {one_line(line)}" for line in lines]
