"""Notes on where the model's server, or the gateway, did not do as it was asked."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from acebench.results.cells import Result
from acebench.results.notes.writer import Note, NoteWriter
from acebench.runlog.records import Answered, Refused
from acebench.text import counted

_MOST_REASONS = 5


class ServerNotes(NoteWriter):
    def refusals(self) -> Iterator[Note]:
        """A library may have hidden them, and so have learned nothing."""
        refused = {row.cell: self._refused(row) for row in self.ran}
        total = sum(refused.values(), Counter[str]())
        for reason, count in total.most_common(_MOST_REASONS):
            rows = [row for row in self.ran if reason in refused[row.cell]]
            text = (
                f"The gateway refused {counted(count, 'request')} in {self.named(rows)}: {reason}"
            )
            yield self.note("gateway-refused", rows, text)

    def json_modes(self) -> Iterator[Note]:
        for mode in ("object", "prompt"):
            yield from self.count_note(
                "json-mode",
                partial(self._count_sent_as, mode),
                ("request", "requests"),
                "The server rejected the JSON format of {count} in {cells}, so "
                f"model.json_mode={mode} was used instead.",
            )

    def _answers(self, row: Result) -> list[Answered]:
        return self.run_scores.run.logs[row.cell].of(Answered)

    def _count_sent_as(self, mode: str, row: Result) -> int:
        return sum(each.reply.json_mode == mode for each in self._answers(row))

    def _refused(self, row: Result) -> Counter[str]:
        """If a step was begun twice, the later record holds."""
        latest = {r.where: r.reasons for r in self.run_scores.run.logs[row.cell].of(Refused)}
        return sum(map(Counter, latest.values()), Counter[str]())
