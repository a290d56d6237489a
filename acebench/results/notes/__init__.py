"""What a reader must know before trusting the numbers. Each thing is said once."""

from collections.abc import Sequence

from acebench.results.cells import Result
from acebench.results.methods import MethodResult
from acebench.results.notes.controls import ControlNotes
from acebench.results.notes.gains import GainNotes
from acebench.results.notes.run import RunNotes
from acebench.results.notes.server import ServerNotes
from acebench.results.notes.writer import MOCK_NOTE as MOCK_NOTE
from acebench.results.notes.writer import Note as Note
from acebench.results.run_scores import RunScores


def run_notes(
    run_scores: RunScores, rows: Sequence[Result], methods: Sequence[MethodResult]
) -> tuple[Note, ...]:
    """The most serious first. Superseded cells get their mark, and no other note."""
    run, gains = RunNotes(run_scores, rows), GainNotes(run_scores, rows, methods)
    server = ServerNotes(run_scores, rows)
    controls = ControlNotes(run_scores, rows)
    parts = [run.status, server.refusals, gains.verdicts, run.findings]
    parts += [controls.tools, controls.votes]
    parts += [run.failures, run.replies, server.json_modes, server.dropped_fields]
    parts += [server.unpriced_judge]
    parts += [run.scoring, run.libraries, run.data]
    parts += [gains.evidence]
    return tuple(note for part in parts for note in part())
