"""The tables of one run's cells and studies."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from acebench.report.names import grouped, method_name, row_names, study_name, sweeps
from acebench.report.tables import (
    FEEDBACK,
    LOST,
    METHOD,
    SEED,
    VERDICT,
    Column,
    Table,
    about_constant,
    numbers,
    percent,
    points,
    span,
    worded,
)
from acebench.report.tables.methods import SEEDS, outcome
from acebench.results.cells import Result, Transfer
from acebench.results.methods import MethodResult
from acebench.results.stats import Interval
from acebench.results.studies import StudyResult
from acebench.results.summary import Results
from acebench.runlog.config import BASELINE
from acebench.runlog.cost import CODE_ROLE, Tally

_NAME = METHOD, FEEDBACK, SEED
_OUTCOME = (*numbers("score", "gain", "95% interval"), VERDICT)
_SPENT = numbers("calls", "tokens in", "tokens out", "dollars")
_SIGN = (
    "The column 'adds' is the score with the part minus the score without it, so a positive number "
    "means that the part helps."
)


def _dollars(tally: Tally) -> str:
    if tally.dollars is None:
        return "unknown"
    if 0 < tally.dollars < 0.0001:
        return "<0.0001"
    places = 4 if 0 < tally.dollars < 1 else 2
    return f"{tally.dollars:,.{places}f}{_at_least(tally)}"


def _at_least(tally: Tally) -> str:
    return "+" if tally.calls_without_usage else ""


def _changed(row: Result) -> str:
    if not row.updates:
        return ""
    return f"{'?' if row.stateful else row.changed}/{row.updates}"


def _spent(tally: Tally) -> tuple[str, ...]:
    known = not tally.calls or tally.calls > tally.calls_without_usage
    counts = tally.input_tokens, tally.output_tokens
    tokens = (f"{count:,}{_at_least(tally)}" if known else "unknown" for count in counts)
    return f"{tally.calls:,}", *tokens, _dollars(tally)


def _gain(
    gain: float | None, interval: Interval | None, verdict: str | None, cause: str | None
) -> tuple[str, ...]:
    return points(gain), span(interval), worded(verdict, cause, one_run=True)


def _outcome(row: Result) -> tuple[str, ...]:
    if row.score is None:
        return "", "", "", row.status
    return percent(row.score), *_gain(row.gain, row.gain_interval, row.verdict, row.verdict_cause)


def _carries_over(row: Result, transfer: Transfer) -> str:
    if transfer.carries_over is None:
        return "no gain" if row.verdict else ""
    return "yes" if transfer.carries_over else LOST


def _conclusion(by_value: Mapping[str, MethodResult]) -> str:
    good = [value for value, m in by_value.items() if m.against_baseline.verdict == "better"]
    text = f"the gain holds only at {', '.join(good)}" if good else "no clear gain"
    if len(good) == len(by_value):
        text = "the gain holds at every value"
    return text if all(m.has_seeds_enough for m in by_value.values()) else f"in this run, {text}"


def _text(value: object, column: Column) -> str:
    if value is None:
        return ""
    is_count = isinstance(value, int) and column != SEED
    return f"{value:,}" if is_count else str(value)


class CellTables:
    """Makes the tables of a plain run."""

    def __init__(self, source: Results) -> None:
        self.source = source
        self.names = row_names(source.cells)
        self.by_cell = {row.cell: row for row in source.cells}
        self.rows = grouped(source.cells)
        self.ran = [row for row in self.rows if row.status != "not applicable"]
        self.seeded = len({row.seed for row in source.cells} - {None}) > 1

    def results(self) -> Table:
        rows = [
            (*self.name(row), *_outcome(row), "" if row.status == "not applicable" else row.errors)
            for row in self.rows
        ]
        reasons = dict.fromkeys(
            f"Not applicable: {row.name} {row.reason}."
            for row in self.rows
            if row.status == "not applicable"
        )
        if constant := self.source.runs[0].test.constant:
            baselines = sum(row.method == BASELINE for row in self.rows)
            rows.insert(baselines, ("constant", "", "", percent(constant.score), "", "", "", ""))
            reasons[about_constant(constant)] = None
        columns = (*_NAME, *_OUTCOME, *numbers("errors"))
        title = "Results of each run" if self.seeded else "Results of one run"
        return self.table("results", title, columns, rows, reasons)

    def steps(self) -> Table:
        rows = [(*self.name(row), f"{row.steps:,.1f}") for row in self.ran if row.steps is not None]
        return self.table("steps", "Actions in an attempt", (*_NAME, *numbers("steps")), rows)

    def metrics(self) -> Table:
        scored = [row for row in self.ran if row.metrics]
        rows = [(*self.name(row), *map(percent, row.metrics.values())) for row in scored]
        metrics = scored[0].metrics if scored else {}
        columns = (*_NAME, *numbers(*metrics))
        return self.table("metrics", "The dataset's own metrics", columns, rows)

    def parts(self) -> Table:
        rows = [
            (
                f"{part.label}: {part.name}",
                part.feedback,
                points(part.effect),
                span(part.effect_interval),
                worded(part.verdict, part.verdict_cause),
            )
            for part in self.source.study_spreads
        ]
        columns = (Column("part", key=True), FEEDBACK, *numbers("adds", "95% interval"), VERDICT)
        title = "What each part adds, over samples and seeds"
        return self.table("parts", title, columns, rows, [_SIGN])

    def seeds(self, methods: Iterable[MethodResult]) -> Table:
        rows = [
            (
                method_name(method),
                method.feedback,
                len(scores),
                percent(method.first.score),
                f"{100 * statistics.stdev(scores):.1f}",
                percent(min(scores)),
                percent(max(scores)),
                points(method.first.gain),
            )
            for method in methods
            if len(scores := method.seed_scores) > 1
        ]
        figures = numbers("seeds", "mean", "sd", "lowest", "highest", "mean gain")
        columns = (METHOD, FEEDBACK, *figures)
        return self.table("seeds", "Spread across seeds", columns, rows)

    def effects(self, kind: str, title: str) -> Table:
        rows = [
            (
                self.part(each),
                each.feedback,
                each.seed,
                percent(self.by_cell[each.arms["without"]].score),
                percent(self.by_cell[each.arms["with"]].score),
                *_gain(
                    each.effect,
                    each.effect_interval,
                    each.verdict or self.unfinished_status(each),
                    each.verdict_cause,
                ),
            )
            for each in self.studies(kind)
        ]
        figures = numbers("without", "with", "adds", "95% interval")
        columns = (Column("part", key=True), FEEDBACK, SEED, *figures, VERDICT)
        return self.table(kind, title, columns, rows, [_SIGN])

    def sweeps(self) -> Table:
        """Each value over its seeds. Each seed's own row is among the results."""
        swept = sweeps(self.source)
        rows = []
        for (name, feedback), by_value in swept.items():
            for value, method in by_value.items():
                figures = [*SEEDS.texts(method)] if self.seeded else []
                figures += outcome(of_runs=True).texts(method)
                rows.append((f"{name}={value}", feedback, *figures))
        columns = (
            Column("option", key=True),
            FEEDBACK,
            *(SEEDS.columns if self.seeded else ()),
            *_OUTCOME,
        )
        remarks = [
            f"{name} ({feedback}): {_conclusion(by_value)}."
            for (name, feedback), by_value in swept.items()
            if all(method.against_baseline.verdict for method in by_value.values())
        ]
        return self.table("sweep", "Sweep: the gain at each value", columns, rows, remarks)

    def transfer(self) -> Table:
        moved = [(row, row.transfer) for row in self.ran if row.transfer]
        rows = [
            (
                *self.name(row),
                percent(each.score),
                points(each.gain),
                span(each.gain_interval),
                each.errors,
                _carries_over(row, each),
            )
            for row, each in moved
        ]
        title = f"Transfer: the final context, frozen, on {moved[0][1].split}" if moved else ""
        figures = numbers("score", "gain", "95% interval", "errors")
        columns = (*_NAME, *figures, Column("carries over"))
        return self.table("transfer", title, columns, rows)

    def cost(self) -> Table:
        rows = [(*self.name(r), *_spent(r.cost), r.cost.rollouts, _changed(r)) for r in self.ran]
        total = self.source.cost
        earlier = total.calls > sum(row.cost.calls for row in self.ran)
        if len(rows) > 1 or earlier:
            rows.append(
                ("whole folder" if earlier else "total", "", "", *_spent(total), total.rollouts, "")
            )
        columns = (*_NAME, *_SPENT, *numbers("rollouts", "changed"))
        return self.table("cost", "Cost, and updates that changed the state", columns, rows)

    def adaptation(self) -> Table:
        rows = [
            (
                *self.name(row),
                row.cost.rollouts,
                sum(row.skipped_updates.values()),
                row.unusable,
                row.context_chars,
                f"{row.cost.adaptation_seconds:,.1f}",
            )
            for row in self.ran
        ]
        columns = (*_NAME, *numbers("rollouts", "skipped", "unusable", "context", "seconds"))
        remark = (
            "Skipped counts updates, and unusable counts replies. Context is the last scored "
            "sample's, in characters. Seconds leave out the time spent solving scored samples."
        )
        return self.table("adaptation", "Adaptation", columns, rows, [remark])

    def stages(self) -> Table:
        rows = [
            (*self.name(row), f"{each.phase} {each.stage}", each.role, *_spent(each))
            for row in self.ran
            for each in sorted(row.cost.stages, key=lambda each: each.phase != "train")
            if each.calls and each.role != CODE_ROLE
        ]
        columns = (*_NAME, Column("stage", key=True), Column("role", key=True), *_SPENT)
        return self.table("stages", "Cost per phase, stage and role", columns, rows)

    def name(self, row: Result) -> tuple[object, ...]:
        return self.names[row.cell], row.feedback, row.seed

    def studies(self, kind: str) -> list[StudyResult]:
        return [each for each in self.source.studies if each.kind == kind]

    def part(self, study: StudyResult) -> str:
        return study_name(study, self.source)

    def unfinished_status(self, study: StudyResult) -> str:
        statuses = (self.by_cell[cell].status for cell in study.arms.values())
        return next(status for status in statuses if status != "done")

    def table(
        self,
        name: str,
        title: str,
        columns: Sequence[Column],
        rows: Iterable[Sequence[object]],
        remarks: Iterable[str] = (),
    ) -> Table:
        """With one seed, its column says nothing and is left out."""
        kept = [at for at, column in enumerate(columns) if self.seeded or column != SEED]
        return Table(
            name=name,
            title=title,
            columns=tuple(columns[at] for at in kept),
            rows=tuple(tuple(_text(row[at], columns[at]) for at in kept) for row in rows),
            remarks=tuple(remarks),
        )
