"""The table of a paper's scores, with the run's under each row that it matches."""

from collections.abc import Sequence

from acebench.report.tables import FEEDBACK, METHOD, Column, Table, numbers, percent
from acebench.results.paper import Figures, Quoted, QuotedRow
from acebench.runlog.folder import SCORE

_SOURCE = Column("source", key=True)


def paper_table(paper: Quoted, model: str, setting: str) -> Table:
    """`model` is the run's."""
    quoted = [row for row in paper.rows if row.setting == setting]
    places = list(
        dict.fromkeys(
            (task, metric)
            for row in quoted
            for task, figures in row.paper_scores.items()
            for metric in figures
        )
    )
    tasks = list(dict.fromkeys(task for task, _ in places))
    titles = [task if metric == SCORE else metric for task, metric in places]
    has_means = any(row.paper_mean is not None for row in quoted)

    def line(row: QuotedRow, source: str, scores: Figures, mean: float | None) -> tuple[str, ...]:
        figures = [scores.get(task, {}).get(metric) for task, metric in places]
        if has_means:
            figures.append(mean)
        return _name(row), row.feedback or "", source, *map(percent, figures)

    rows = []
    for row in quoted:
        rows.append(line(row, "paper", row.paper_scores, row.paper_mean))
        if row.run_scores:
            rows.append(line(row, "this run", row.run_scores, row.run_mean))
    title = f"The paper ({paper.model})"
    if any(row.run_scores for row in quoted):
        title += f" beside this run ({model})"
    title += f", {setting}"
    if titles != tasks:
        title += f": {', then '.join(tasks)}"
    if has_means:
        titles.append("mean")
    return Table(
        name="paper",
        title=title,
        columns=(METHOD, FEEDBACK, _SOURCE, *numbers(*titles)),
        rows=tuple(rows),
        remarks=(_remark(paper, tasks),),
    )


def _name(row: QuotedRow) -> str:
    words = [row.method]
    if row.warmup:
        words.append("warm-up")
    if row.epochs != 1:
        words.append(f"epochs={row.epochs}")
    return " ".join(words)


def _remark(paper: Quoted, tasks: Sequence[str]) -> str:
    remark = (
        f"Rows marked 'paper' are quoted from {paper.title}, and were not measured here. A row of "
        "this run follows only where it has the suite's samples, agent and options."
    )
    if departed := [task for task in tasks if task in paper.departures]:
        changes = dict.fromkeys(change for task in departed for change in paper.departures[task])
        remark += f" This run changes {', '.join(changes)} in {', '.join(departed)}."
    return remark
