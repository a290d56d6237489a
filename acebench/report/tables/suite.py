"""Methods by tasks, as tables of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from acebench.report.tables import (
    FEEDBACK,
    METHOD,
    VERDICT,
    Table,
    numbers,
    percent,
    points,
    span,
    spent,
    worded,
)
from acebench.results.marks import TAINTS, TUNED
from acebench.results.overall import MIXED_CODE, Overall
from acebench.results.suite import SuiteSummary
from acebench.text import counted, tagged

OVERALL = (*numbers("score", "gain", "95% interval"), VERDICT)
COST = numbers("calls", "tokens", "dollars")
_REFERENCES = (
    "The constant is the score of always giving the best single answer. The ceiling is the "
    "baseline with the task's hidden rules as its context."
)


def suite_heading(summary: SuiteSummary) -> str:
    what = f"Suite {summary.suite} {summary.version}" if summary.suite else "Runs"
    return f"{what}; model {', '.join(summary.models)}"


def suite_marks(summary: SuiteSummary) -> list[str]:
    is_partial = summary.finished and any(each.partial for each in summary.tasks.values())
    marks = {"mock model": summary.mock, "trial": summary.trial, "partial": is_partial}
    marks["unfinished"] = not summary.finished
    return [mark for mark, applies in marks.items() if applies]


def suite_tables(summary: SuiteSummary, *, width: int | None = None) -> Iterator[Table]:
    """For each model and setting, one table. Given a `width` for the tasks, several."""
    groups = defaultdict(list)
    for row in summary.overall:
        groups[row.model, row.setting].append(row)
    for number, ((model, setting), rows) in enumerate(groups.items()):
        labels = list(dict.fromkeys(row.label for row in rows))
        rows.sort(key=lambda row: labels.index(row.label))
        about = f"{model}, {setting}" if len(summary.models) > 1 else setting
        tables = _Tables(summary, rows, about, f"-{number + 1}" if number else "")
        yield from tables.narrow(width) if width else [tables.wide()]
        yield from tables.metrics()


def overall_texts(row: Overall) -> tuple[str, ...]:
    verdict = worded(row.verdict, row.verdict_cause)
    return percent(row.score), points(row.gain), span(row.gain_interval), verdict


def cost_texts(row: Overall) -> tuple[str, ...]:
    return f"{row.calls:,.0f}", *spent(row.tokens, row.dollars, row.calls_without_usage)


class _Tables:
    def __init__(
        self, summary: SuiteSummary, rows: Sequence[Overall], about: str, suffix: str
    ) -> None:
        self.rows, self.tasks, self.about, self.suffix = rows, rows[0].tasks, about, suffix
        references = {"constant": summary.constants, "ceiling": summary.ceilings.get(rows[0].model)}
        self.references = {k: v for k, v in references.items() if v}

    def wide(self) -> Table:
        blank = [""] * len((*OVERALL, *COST))
        rows = [
            (*_name(row), *_scores(row.scores, self.tasks), *overall_texts(row), *cost_texts(row))
            for row in self.rows
        ]
        rows += [(*row, *blank) for row in self._references(self.tasks)]
        return Table(
            name=f"suite{self.suffix}",
            title=f"Scores by task, and over {counted(len(self.tasks), 'task')}, {self.about}",
            columns=(METHOD, FEEDBACK, *numbers(*self.tasks), *OVERALL, *COST),
            rows=tuple(rows),
            remarks=("Costs are for one seed.", *[_REFERENCES] * bool(self.references)),
        )

    def narrow(self, width: int) -> Iterator[Table]:
        yield Table(
            name=f"suite{self.suffix}",
            title=f"Mean over {counted(len(self.tasks), 'task')}, {self.about}",
            columns=(METHOD, FEEDBACK, *OVERALL),
            rows=tuple((*_name(row), *overall_texts(row)) for row in self.rows),
        )
        groups = _fitting(self.tasks, width)
        for part, tasks in enumerate(groups, 1):
            rows = [(*_name(row), *_scores(row.scores, tasks)) for row in self.rows]
            yield Table(
                name=f"tasks{self.suffix}-part-{part}",
                title=f"By task, {self.about}",
                columns=(METHOD, FEEDBACK, *numbers(*tasks)),
                rows=(*rows, *self._references(tasks)),
                remarks=(_REFERENCES,) if self.references and part == len(groups) else (),
            )
        yield Table(
            name=f"cost{self.suffix}",
            title=f"Cost of one seed, {self.about}",
            columns=(METHOD, FEEDBACK, *COST),
            rows=tuple((*_name(row), *cost_texts(row)) for row in self.rows),
        )

    def metrics(self) -> Iterator[Table]:
        """Such as AppWorld's TGC and SGC, whose mean over both test splits is its headline."""
        rows = [row for row in self.rows if row.metrics and row.score is not None]
        if not rows:
            return
        keys = [(task, name) for task, own in rows[0].metrics.items() for name in own]
        figures = [[row.metrics[task][name] for task, name in keys] for row in rows]
        yield Table(
            name=f"metrics{self.suffix}",
            title=f"The datasets' own metrics, {self.about}: {', then '.join(rows[0].metrics)}",
            columns=(METHOD, FEEDBACK, *numbers(*(name for _, name in keys), "average")),
            rows=tuple(
                (*_name(row), *map(percent, (*own, fmean(own))))
                for row, own in zip(rows, figures, strict=True)
            ),
        )

    def _references(self, tasks: Sequence[str]) -> Iterator[tuple[str, ...]]:
        for name, scores in self.references.items():
            if scores.keys() & set(tasks):
                yield name, "", *_scores(scores, tasks)


def _name(row: Overall) -> tuple[str, str]:
    shown = [mark for mark in row.marks if mark in (TUNED, MIXED_CODE, *TAINTS)]
    return tagged(row.label, *shown), row.feedback or ""


def _scores(scores: dict[str, float], tasks: Sequence[str]) -> list[str]:
    return [percent(scores.get(task)) for task in tasks]


def _fitting(tasks: Sequence[str], width: int) -> list[list[str]]:
    """Groups of tasks whose columns take at most `width` together."""
    groups: list[list[str]] = []
    for task in tasks:
        if groups and sum(max(len(each), 6) + 1 for each in (*groups[-1], task)) <= width:
            groups[-1].append(task)
        else:
            groups.append([task])
    return groups
