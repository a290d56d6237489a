"""Notes on where the model's server, or the gateway, did not do as it was asked."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from acebench.results.cells import Result
from acebench.results.notes.writer import Note, NoteWriter
from acebench.runlog.records import JUDGE, Answered, Refused
from acebench.text import counted

_MOST_REASONS = 5
_DROPPED = {
    "max_tokens": "A plugin's own token limit was lifted for {where}, since the model thinks "
    "before it answers, or cannot take that limit.",
    "reasoning": "The server would not take back the model's earlier reasoning in {where}, as "
    "happens when earlier turns have been edited.",
    "stop": "The server would not take stop, so the replies to {where} were cut here.",
    "tool_choice": "The server would not force a tool call, so {where} asked for it in words.",
}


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

    def unpriced_judge(self) -> Iterator[Note]:
        answers = (a for log in self.run_scores.run.logs.values() for a in log.of(Answered))
        if any(a.call.via == JUDGE and a.reply.usage and a.reply.dollars is None for a in answers):
            text = (
                "The judge has no price, so the run's dollars are unknown. In a new run, set "
                "judge.input_price and judge.output_price."
            )
            yield Note(kind="no-price", text=text)

    def dropped_fields(self) -> Iterator[Note]:
        dropped = {row.cell: self._dropped(row) for row in self.ran}
        for field, count in sorted(sum(dropped.values(), Counter[str]()).items()):
            rows = [row for row in self.ran if field in dropped[row.cell]]
            where = f"{counted(count, 'request')} in {self.named(rows)}"
            text = _DROPPED.get(field, "The server would not take {field}, so {where} had none.")
            yield self.note("dropped-field", rows, text.format(field=field, where=where))

    def _dropped(self, row: Result) -> Counter[str]:
        return Counter(field for answer in self._answers(row) for field in answer.reply.dropped)

    def _answers(self, row: Result) -> list[Answered]:
        return self.run_scores.run.logs[row.cell].of(Answered)

    def _count_sent_as(self, mode: str, row: Result) -> int:
        return sum(each.reply.json_mode == mode for each in self._answers(row))

    def _refused(self, row: Result) -> Counter[str]:
        """If a step was begun twice, the later record holds."""
        latest = {r.where: r.reasons for r in self.run_scores.run.logs[row.cell].of(Refused)}
        return sum(map(Counter, latest.values()), Counter[str]())
