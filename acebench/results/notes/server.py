"""Notes on where the model's server did not do as it was asked."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from acebench.models import truncation
from acebench.results.cells import Result
from acebench.results.notes.writer import Note, NoteWriter
from acebench.runlog.records import Answered


class ServerNotes(NoteWriter):
    def cut_prompts(self) -> Iterator[Note]:
        yield from self.count_note(
            "cut-prompts",
            self._count_cut,
            ("prompt", "prompts"),
            "The server counted too few tokens for about {count} in {cells}, so it seems to have "
            f"cut them. {truncation.REMEDY}",
        )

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

    def _count_cut(self, row: Result) -> int:
        by_role = defaultdict(list)
        for each in self._answers(row):
            if each.reply.prompt_bytes is not None and each.reply.usage:
                size = truncation.Size(each.reply.prompt_bytes, each.reply.usage.input_tokens)
                by_role[each.call.role].append(size)
        return sum(map(truncation.count_cut, by_role.values()))
