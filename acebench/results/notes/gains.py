"""Notes on how far the gains can be trusted."""

from collections.abc import Iterator, Sequence

from acebench.results.cells import Result
from acebench.results.measures import Measures
from acebench.results.methods import MethodResult
from acebench.results.notes.writer import Note, NoteWriter, uncorrected
from acebench.results.run_scores import RunScores
from acebench.results.stats import MIN_GROUPS, MIN_SEEDS
from acebench.results.verdicts import Judgement


class GainNotes(NoteWriter):
    """Where a method has a verdict over seeds, the notes use that, and not each seed's."""

    def __init__(
        self, run_scores: RunScores, rows: Sequence[Result], methods: Sequence[MethodResult]
    ) -> None:
        super().__init__(run_scores, rows)
        self.methods = [method for method in methods if method.judgement.verdict]
        self.method_of = {row.cell: method for method in self.methods for row in method.rows}
        alike = (method for method in methods if method.seeds < min(len(method.rows), MIN_SEEDS))
        self.alike = {row.cell for method in alike for row in method.rows}
        held_up = (method for method in methods if method.unfinished and method.seeds > 1)
        self.held_up = {row.cell for method in held_up for row in method.first.scored}

    def leading(self, row: Result) -> Judgement:
        if row.cell in self.method_of:
            return self.method_of[row.cell].judgement
        return Judgement(verdict=row.verdict, cause=row.verdict_cause)

    def verdicts(self) -> Iterator[Note]:
        yield from self.note_if(
            "regression",
            lambda row: row.cell in self.method_of and self.leading(row).verdict == "worse",
            "Worse than the baseline: {cells}.",
        )
        yield from self.note_if(
            "regression",
            lambda row: row.cell not in self.method_of and row.verdict == "worse",
            "Worse than the baseline in this run: {cells}.",
        )
        yield from self.note_if(
            "forgetting",
            lambda row: row.cell in self.method_of and _forgets(self.method_of[row.cell].measures),
            "Forgetting: {cells}. Retests of earlier periods scored clearly lower at the end.",
        )
        yield from self.note_if(
            "forgetting",
            lambda row: (
                bool(row.updates) and row.cell not in self.method_of and _forgets(row.measures)
            ),
            "Retests of earlier periods scored clearly lower at the end of this run: {cells}.",
        )
        yield from self.note_if(
            "head-start-unchecked",
            lambda row: row.is_scored and self.run_scores.lacks_control(row.cell),
            "It was not checked whether the first context explains the gain: {cells}. Repeating "
            "the run's command adds the frozen control that shows it.",
        )
        yield from self.note_if(
            "held-back",
            lambda row: row.cell in self.run_scores.held_back,
            "Text from the first state is shown only after an update: {cells}. No control can "
            "measure that, so no gain counts. Have `recall` show the text from the first sample.",
        )

    def evidence(self) -> Iterator[Note]:
        groups = len(set(self.run_scores.groups["test"].values()))
        if groups < MIN_GROUPS and any(row.verdict for row in self.ran):
            text = f"A clear difference needs {MIN_GROUPS} independent samples or groups, and "
            yield Note(kind="few-samples", text=f"{text}this run has {groups}.")
        yield from self.note_if(
            "unfinished-seeds",
            lambda row: row.cell in self.held_up,
            "Other seeds were begun and have not finished: {cells}. A method has no verdict until "
            "they do, since those that are left may be the unlucky ones.",
        )
        yield from self.note_if(
            "one-state",
            lambda row: row.cell in self.alike,
            "Seeds that share one learned state and never update count as one: {cells}. Give "
            "--warm-start a run folder, for a state from each seed.",
        )
        explained = self.held_up | self.alike | self.method_of.keys()
        yield from self.note_if(
            "few-seeds",
            lambda row: bool(row.verdict and row.feedback) and row.cell not in explained,
            f"Fewer than {MIN_SEEDS} seeds: {{cells}}. One run is partly luck, so this is not "
            "yet a verdict on the method.",
        )
        if len(self.methods) > 1:
            yield uncorrected(len(self.methods))


def _forgets(measures: Measures | None) -> bool:
    return measures is not None and measures.retention_verdict == "worse"
