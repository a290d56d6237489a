"""Notes on how far the gains can be trusted."""

from collections import Counter
from collections.abc import Iterator, Sequence

from acebench.results.baseline import cut_off, missed, off_format
from acebench.results.cells import Result, RunScores
from acebench.results.methods import Spread
from acebench.results.notes.writer import Note, NoteWriter
from acebench.results.stats import MIN_GROUPS, MIN_SEEDS
from acebench.runlog.config import BASELINE
from acebench.text import counted, one_line

_FEWEST_MISSES = 3  # fewer say nothing of why a baseline fails
_CUT_OFF_SHARE = 0.05


class GainNotes(NoteWriter):
    """Where a method has a verdict over seeds, the notes use that, and not each seed's."""

    def __init__(
        self, run_scores: RunScores, rows: Sequence[Result], spreads: Sequence[Spread]
    ) -> None:
        super().__init__(run_scores, rows)
        self.methods = [each for each in spreads if each.verdict]
        self.method_of = {cell: each for each in self.methods for cell in each.cells}

    def leading(self, row: Result) -> Spread | Result:
        return self.method_of.get(row.cell, row)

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
        if constant := self.run_scores.judges["test"].constant:
            yield from self.note_if(
                "constant",
                lambda row: self.leading(row).verdict_cause == "constant answer",
                "Above the baseline, but not clearly above the best constant answer "
                f"({constant.score:.1%}): {{cells}}. The method may have learned only the format.",
            )
        yield from self.note_if(
            "repeats",
            lambda row: self.leading(row).verdict_cause == "repeated inputs",
            "The gain is not clear without the inputs that repeat: {cells}. The method may only "
            "be copying earlier answers.",
        )

    def baseline(self) -> Iterator[Note]:
        rows = [row for row in self.ran if row.method == BASELINE and row.status == "done"]
        logs = [self.run_scores.run.logs[row.cell] for row in rows]
        misses, cut = sum(len(missed(log)) for log in logs), sum(map(cut_off, logs))
        if cut and cut >= _CUT_OFF_SHARE * sum(row.n for row in rows):
            text = (
                f"The token limit cut off the baseline in {cut:,} of its "
                f"{counted(misses, 'miss', 'misses')}, so a method can gain just by making replies "
                "shorter. Raise model.max_tokens."
            )
            yield self.note("baseline-cut-off", rows, text)
        if self.run_scores.interactive:
            return
        samples = self.run_scores.splits.samples("test")
        answers = Counter(answer for log in logs for answer in off_format(log, samples))
        if answers.total() >= _FEWEST_MISSES and cut < answers.total() > misses / 2:
            example = one_line(answers.most_common(1)[0][0])[:60]
            text = (
                f"The baseline fails mostly on format: {answers.total():,} of its {misses:,} "
                f"misses are not the kind of answer asked for, such as {example!r}. A method "
                "can gain just by showing the format."
            )
            yield self.note("baseline-format", rows, text)

    def evidence(self) -> Iterator[Note]:
        groups = len(set(self.run_scores.groups["test"].values()))
        if groups < MIN_GROUPS and any(row.verdict for row in self.ran):
            text = f"A clear difference needs {MIN_GROUPS} independent samples or groups, and "
            yield Note(kind="few-samples", text=f"{text}this run has {groups}.")
        yield from self.note_if(
            "few-seeds",
            lambda row: bool(row.verdict and row.feedback) and row.cell not in self.method_of,
            f"Fewer than {MIN_SEEDS} seeds: {{cells}}. One run is partly luck, so this is not "
            "yet a verdict on the method.",
        )
        if len(self.methods) > 1:
            text = (
                f"{len(self.methods)} comparisons were made with the baseline. Each is tested at "
                "the 5% level, with no correction for multiple comparisons."
            )
            yield Note(kind="comparisons", text=text)
