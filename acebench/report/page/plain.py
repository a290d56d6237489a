"""Pages of tables and charts, with no script."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from acebench.report.charts.lines import Plot, gain_plots
from acebench.report.lead import Ending, Headline, endings, suite_headlines, suite_warnings
from acebench.report.names import cell_name, view
from acebench.report.page.templates import render
from acebench.report.tables import Table
from acebench.report.tables.suite import suite_heading, suite_marks, suite_tables
from acebench.results.cells import Result
from acebench.results.methods import is_scored
from acebench.results.overall import TaskRun
from acebench.results.suite import SuiteSummary
from acebench.text import counted

_TASKS_WIDTH = 90  # characters


@attrs.frozen(kw_only=True)
class Section:
    title: str
    facts: Mapping[str, str] = attrs.Factory(dict)
    links: Mapping[str, str] = attrs.Factory(dict)
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    text: str = ""
    notes: Sequence[str] = ()


@attrs.frozen(kw_only=True)
class Page:
    """`links` go from a text to a relative address. Each of the `endings` has its task."""

    title: str
    lead: str
    marks: Sequence[str] = ()
    links: Mapping[str, str] = attrs.Factory(dict)
    headlines: Sequence[Headline] = ()
    endings: Sequence[tuple[str, Ending]] = ()
    warnings: Sequence[str] = ()
    sections: Sequence[Section]

    def html(self) -> str:
        return render("plain.html", page=self)


def suite_page(summary: SuiteSummary, runs: Sequence[TaskRun]) -> str:
    """It leads to the page of each of the `runs`, in a folder named for its task."""
    links = {run.task: f"{run.task}/report.html" for run in runs}
    warnings = suite_warnings(summary)
    rest = [note for note in summary.notes if note not in warnings]
    sections = [attrs.evolve(scores_section(summary), notes=rest)]
    if losses := dict(_losses(summary, links)):
        sections.append(Section(title="Where a method lost to the baseline", links=losses))
    return Page(
        title=suite_heading(summary),
        lead="The score is the mean over tasks, and the gain is over the baseline.",
        marks=suite_marks(summary),
        links=links,
        headlines=suite_headlines(summary),
        endings=[(run.task, each) for run in runs for each in endings(run.scores)],
        warnings=warnings,
        sections=sections,
    ).html()


def _losses(summary: SuiteSummary, links: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """For each task and method, the seed that lost the most samples."""
    for task, address in links.items():
        worst: dict[tuple[str, str], tuple[float, Result]] = {}
        for row in filter(is_scored, summary.tasks[task].results):
            lost, key = row.measures.lost if row.measures else 0, (row.name, row.feedback or "")
            if row.feedback and lost > worst.get(key, (0, row))[0]:
                worst[key] = lost, row
        for lost, row in worst.values():
            name = cell_name(row.name, row.feedback, row.seed)
            text = f"{task}: {name} lost {lost:,.0f} of {counted(row.n, 'sample')}"
            yield text, address + view(cell=row.cell, show="lost", phase="test")


def suite_plots(summary: SuiteSummary) -> list[Plot]:
    if len(summary.models) == 1:
        return gain_plots([(row.label, row) for row in summary.overall])
    return gain_plots([(f"{row.label}, {row.model}", row) for row in summary.overall])


def scores_section(summary: SuiteSummary) -> Section:
    return Section(
        title="Scores",
        tables=list(suite_tables(summary, width=_TASKS_WIDTH)),
        plots=suite_plots(summary),
        notes=summary.notes,
    )
