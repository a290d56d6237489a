"""Notes on files and tools that were of no use, and on a vote that could not match a method."""

from collections.abc import Iterator

from acebench.loading.vote import MAX_SAMPLES
from acebench.results.cells import Result
from acebench.results.notes.writer import Note, NoteWriter


class ControlNotes(NoteWriter):
    def tools(self) -> Iterator[Note]:
        yield from self.note_if(
            "tools-unused",
            lambda row: row.is_scored and row.tool_use is not None and not row.tool_use.calls,
            "Files or tools were offered and never used: {cells}. So the score says nothing of "
            "what they hold. The model or its server may not do function calling, the agent may "
            "not pass the tools on, or the context may not say when to use them.",
        )
        yield from self.note_if(
            "tools-failed",
            _mostly_failed,
            "Most calls of files and tools failed: {cells}. The model may have the paths or the "
            "arguments wrong, or a tool may raise an error. `acebench show --step N` has each "
            "call with its result.",
        )

    def votes(self) -> Iterator[Note]:
        yield from self.note_if(
            "vote-unequal",
            lambda row: row.against_vote is not None and row.against_vote.unequal,
            "The vote spent clearly fewer tokens than {cells}, so that comparison has no verdict. "
            f"--equal-cost adds a larger one, of up to {MAX_SAMPLES} samplings.",
        )


def _mostly_failed(row: Result) -> bool:
    return row.tool_use is not None and row.tool_use.errors > row.tool_use.calls / 2
