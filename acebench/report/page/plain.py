"""Pages of tables and charts, with no script."""

from collections.abc import Mapping, Sequence

import attrs

from acebench.report.charts.lines import Plot, gain_plots
from acebench.report.page.templates import render
from acebench.report.tables import Table
from acebench.report.tables.suite import suite_heading, suite_marks, suite_tables
from acebench.results.suite import SuiteSummary

_TASKS_WIDTH = 90  # characters


@attrs.frozen(kw_only=True)
class Section:
    title: str
    facts: Mapping[str, str] = attrs.Factory(dict)
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    text: str = ""
    notes: Sequence[str] = ()


@attrs.frozen(kw_only=True)
class Page:
    """`links` go from a text to a relative address."""

    title: str
    lead: str
    marks: Sequence[str] = ()
    links: Mapping[str, str] = attrs.Factory(dict)
    sections: Sequence[Section]

    def html(self) -> str:
        return render("plain.html", page=self)


def suite_page(summary: SuiteSummary, links: Mapping[str, str]) -> str:
    return Page(
        title=suite_heading(summary),
        lead="The score is the mean over tasks, and the gain is over the baseline.",
        marks=suite_marks(summary),
        links=links,
        sections=[scores_section(summary)],
    ).html()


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
