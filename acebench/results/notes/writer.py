"""A note, and the naming of the cells that it is about."""

from collections.abc import Callable, Iterator, Sequence

import attrs

from acebench.results.cells import Result
from acebench.results.run_scores import RunScores
from acebench.runlog.config import Cell
from acebench.text import counted

MAX_NAMED = 3
MOCK_NOTE = "Mock model: its replies are made up, so these scores say nothing of quality."


@attrs.frozen(kw_only=True)
class Note:
    """`kind` is stable and `text` is for people. A note about the whole run names no cells."""

    kind: str
    text: str
    cells: tuple[str, ...] = ()


def uncorrected(verdicts: int) -> Note:
    text = (
        f"{verdicts} comparisons were made with the baseline. Each is tested at the 5% level, with "
        "no correction for multiple comparisons."
    )
    return Note(kind="comparisons", text=text)


class NoteWriter:
    def __init__(self, run_scores: RunScores, rows: Sequence[Result]) -> None:
        self.run_scores, self.config, self.all_rows = run_scores, run_scores.run.config, rows
        self.rows = [row for row in rows if "superseded" not in row.marks]
        self.ran = [row for row in self.rows if row.status != "not applicable"]

    def note_if(self, kind: str, applies: Callable[[Result], bool], text: str) -> Iterator[Note]:
        if rows := list(filter(applies, self.ran)):
            yield self.note(kind, rows, text.format(cells=self.named(rows)))

    def count_note(
        self, kind: str, count: Callable[[Result], int], nouns: tuple[str, str], text: str
    ) -> Iterator[Note]:
        if rows := list(filter(count, self.ran)):
            total = counted(sum(map(count, rows)), *nouns)
            yield self.note(kind, rows, text.format(count=total, cells=self.named(rows)))

    def note(self, kind: str, rows: Sequence[Result], text: str) -> Note:
        return Note(kind=kind, text=text, cells=tuple(row.cell for row in rows))

    def cell(self, row: Result) -> Cell:
        return self.run_scores.run.logs[row.cell].cell

    def named(self, rows: Sequence[Result]) -> str:
        """A variant's label stands for all its cells; feedback and seed single out only some."""
        chosen = {row.cell for row in rows}
        others = [row for row in self.ran if row.cell not in chosen]
        labels, levels = {r.label for r in others}, {(r.label, r.feedback) for r in others}

        def name(row: Result) -> str:
            if row.label not in labels or "superseded" in row.marks:
                return row.name
            seed = f"seed {row.seed}" if (row.label, row.feedback) in levels else None
            return f"{row.name} ({', '.join(filter(None, [row.feedback, seed]))})"

        names = list(dict.fromkeys(map(name, rows)))
        more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
        return ", ".join(names[:MAX_NAMED]) + more
