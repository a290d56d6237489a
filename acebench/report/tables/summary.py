"""A summary as tables of text, which the terminal, the page and the exports each lay out."""

from collections.abc import Iterable, Iterator, Sequence

from acebench.report.names import grouped, row_names, study_name
from acebench.report.tables import LOST, WORSE, Table, percent, points, span
from acebench.results.cells import Result
from acebench.results.stats import Interval
from acebench.results.studies import HOLDS, StudyResult
from acebench.results.summary import Summary
from acebench.runlog.cost import CODE_ROLE, Tally

_NAME = ("method", "feedback", "seed")
_GAIN = ("gain", "95% interval", "verdict")


def summary_tables(summary: Summary, *, detailed: bool) -> list[Table]:
    """The tables that have rows. `detailed` adds updates, and cost per phase, stage and role."""
    maker = _Maker(summary)
    made = [
        maker.results(),
        maker.metrics(),
        maker.seeds(),
        maker.effects("ablation", "Ablation: what each part adds"),
        maker.effects("control", "Control: what learning adds to the method's wording"),
        maker.sweeps(),
        maker.transfer(),
        maker.cost(),
        *([maker.updates(), maker.stages()] if detailed else []),
    ]
    return [table for table in made if table.rows]


def _dollars(tally: Tally) -> str:
    if tally.dollars is None:
        return "unknown"
    if 0 < tally.dollars < 0.0001:
        return "<0.0001"
    return f"{tally.dollars:,.{4 if 0 < tally.dollars < 1 else 2}f}{_at_least(tally)}"


def _at_least(tally: Tally) -> str:
    return "+" if tally.calls_without_usage else ""


def _spent(tally: Tally) -> tuple[str, ...]:
    known = not tally.calls or tally.calls > tally.calls_without_usage
    counts = tally.input_tokens, tally.output_tokens
    tokens = (f"{count:,}{_at_least(tally)}" if known else "unknown" for count in counts)
    return f"{tally.calls:,}", *tokens, _dollars(tally)


def _judged(gain: float | None, interval: Interval | None, verdict: str | None) -> tuple[str, ...]:
    return points(gain), span(interval), WORSE if verdict == "worse" else verdict or ""


def _outcome(row: Result) -> tuple[str, ...]:
    if row.score is None:
        return "", "", "", row.status
    return percent(row.score), *_judged(row.gain, row.gain_interval, row.verdict)


class _Maker:
    def __init__(self, summary: Summary) -> None:
        self.summary, self.names = summary, row_names(summary.results)
        self.by_cell = {row.cell: row for row in summary.results}
        self.rows = grouped(summary.results)
        self.ran = [row for row in self.rows if row.status != "not applicable"]
        self.seeded = len({row.seed for row in summary.results} - {None}) > 1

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
        return self.table("results", "Results", (*_NAME, "score", *_GAIN, "errors"), rows, reasons)

    def metrics(self) -> Table:
        scored = [row for row in self.ran if row.metrics]
        rows = [(*self.name(row), *map(percent, row.metrics.values())) for row in scored]
        header = (*_NAME, *(scored[0].metrics if scored else ()))
        return self.table("metrics", "The dataset's own metrics", header, rows)

    def seeds(self) -> Table:
        rows = [
            (
                *(self.names[each.cells[0]], each.feedback, len(each.cells), percent(each.mean)),
                *(f"{100 * each.sd:.1f}", percent(each.lowest), percent(each.highest)),
                points(each.mean_gain),
            )
            for each in self.summary.spreads
        ]
        header = "method", "feedback", "seeds", "mean", "sd", "lowest", "highest", "mean gain"
        return self.table("seeds", "Spread across seeds", header, rows)

    def effects(self, kind: str, title: str) -> Table:
        rows = [
            (
                *(self.part(each), each.feedback, each.seed),
                percent(self.by_cell[each.arms["without"]].score),
                *_judged(each.effect, each.effect_interval, each.verdict or self.obstacle(each)),
            )
            for each in self.studies(kind)
        ]
        header = "part", "feedback", "seed", "without", "adds", *_GAIN[1:]
        return self.table(kind, title, header, rows)

    def sweeps(self) -> Table:
        studies = self.studies("sweep")
        rows = [
            (f"{self.part(each)}={value}", each.feedback, each.seed, *_outcome(self.by_cell[cell]))
            for each in studies
            for value, cell in each.arms.items()
        ]
        header = "option", "feedback", "seed", "score", *_GAIN
        remarks = [self.conclusion(each) for each in studies if each.verdict]
        return self.table("sweep", "Sweep: the gain at each value", header, rows, remarks)

    def transfer(self) -> Table:
        moved = [(row, row.transfer) for row in self.ran if row.transfer]
        rows = [
            (
                *(*self.name(row), percent(each.score)),
                *_judged(each.gain, each.gain_interval, each.verdict)[:2],
                each.errors,
                {True: "yes", False: LOST, None: row.verdict and "no gain"}[each.carries_over],
            )
            for row, each in moved
        ]
        title = f"Transfer: the final context, frozen, on {moved[0][1].split}" if moved else ""
        header = (*_NAME, "score", *_GAIN[:2], "errors", "carries over")
        return self.table("transfer", title, header, rows)

    def cost(self) -> Table:
        rows = [
            (*self.name(r), *_spent(r.cost), f"{r.changed}/{r.updates}" if r.updates else "")
            for r in self.ran
        ]
        total = self.summary.cost
        earlier = total.calls > sum(row.cost.calls for row in self.ran)
        if len(rows) > 1 or earlier:
            rows.append(("whole folder" if earlier else "total", "", "", *_spent(total), ""))
        header = (*_NAME, "calls", "tokens in", "tokens out", "dollars", "changed")
        return self.table("cost", "Cost, and updates that changed the state", header, rows)

    def updates(self) -> Table:
        rows = [
            (
                *(*self.name(row), row.cost.rollouts, sum(row.skipped_updates.values())),
                *(row.unusable, row.context_chars, f"{row.cost.adaptation_seconds:,.1f}"),
            )
            for row in self.ran
        ]
        header = (*_NAME, "rollouts", "skipped", "unusable", "context", "seconds")
        remark = (
            "Skipped counts updates, and unusable counts replies. Context is the characters that "
            "the last scored sample saw. Seconds are all but those spent solving scored samples."
        )
        return self.table("adaptation", "Adaptation", header, rows, [remark])

    def stages(self) -> Table:
        rows = [
            (*self.name(row), f"{each.phase} {each.stage}", each.role, *_spent(each))
            for row in self.ran
            for each in sorted(row.cost.stages, key=lambda each: each.phase != "train")
            if each.calls and each.role != CODE_ROLE
        ]
        header = (*_NAME, "stage", "role", "calls", "tokens in", "tokens out", "dollars")
        return self.table("stages", "Cost per phase, stage and role", header, rows)

    def name(self, row: Result) -> tuple[object, ...]:
        return self.names[row.cell], row.feedback, row.seed

    def studies(self, kind: str) -> list[StudyResult]:
        return [each for each in self.summary.studies if each.kind == kind]

    def part(self, study: StudyResult) -> str:
        return study_name(study, self.summary)

    def obstacle(self, study: StudyResult) -> str:
        statuses = (self.by_cell[cell].status for cell in study.arms.values())
        return next(status for status in statuses if status != "done")

    def conclusion(self, study: StudyResult) -> str:
        good = [v for v, cell in study.arms.items() if self.by_cell[cell].verdict == "better"]
        said = "the gain holds at every value" if study.verdict == HOLDS else ""
        said = said or (f"the gain holds only at {', '.join(good)}" if good else "no clear gain")
        seed = f", seed {study.seed}" if self.seeded else ""
        return f"{self.part(study)} ({study.feedback}{seed}): {said}."

    def table(
        self,
        name: str,
        title: str,
        header: Sequence[str],
        rows: Iterable[Sequence[object]],
        remarks: Iterable[str] = (),
    ) -> Table:
        """With one seed, its column says nothing and is left out."""
        kept = [at for at, each in enumerate(header) if self.seeded or (at, each) != (2, "seed")]

        def texts(row: Sequence[object]) -> Iterator[str]:
            for at in kept:
                value, is_seed = row[at], header[at] == "seed"
                is_count = isinstance(value, int) and not is_seed
                yield "" if value is None else f"{value:,}" if is_count else str(value)

        return Table(
            name=name,
            title=title,
            header=tuple(header[at] for at in kept),
            rows=tuple(tuple(texts(row)) for row in rows),
            remarks=tuple(remarks),
        )
