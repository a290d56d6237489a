"""Pages of tables and charts, with no script."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from acebench.report.charts.lines import cost_plots
from acebench.report.charts.plot import Plot
from acebench.report.lead import Ending, Headline, endings, headlines, small_print, warnings
from acebench.report.names import cell_name, heading, marks_of, task_addresses, view
from acebench.report.page.templates import render
from acebench.report.tables import Table
from acebench.report.tables.results import results_tables
from acebench.results.notes import Note
from acebench.results.summary import Results
from acebench.text import counted

_TASKS_WIDTH = 90  # characters


@attrs.frozen(kw_only=True)
class Excerpt:
    """A text that is folded away under its `title`, with links to more."""

    title: str
    text: str
    links: Mapping[str, str]


@attrs.frozen(kw_only=True)
class Section:
    title: str
    remark: str = ""
    facts: Mapping[str, str] = attrs.Factory(dict)
    links: Mapping[str, str] = attrs.Factory(dict)
    tables: Sequence[Table] = ()
    plots: Sequence[Plot] = ()
    text: str = ""
    excerpts: Sequence[Excerpt] = ()
    notes: Sequence[Note | str] = ()


@attrs.frozen(kw_only=True)
class Page:
    """`links` go from a text to a relative address."""

    title: str
    lead: str
    marks: Sequence[str] = ()
    links: Mapping[str, str] = attrs.Factory(dict)
    headlines: Sequence[Headline] = ()
    endings: Sequence[Ending] = ()
    warnings: Sequence[Note] = ()
    sections: Sequence[Section]

    def html(self) -> str:
        return render("plain.html", page=self)


def tasks_page(results: Results) -> str:
    """The page of several tasks, which leads to the page of each."""
    links = task_addresses(results)
    sections = [scores_section(results, small_print(results))]
    if losses := dict(_losses(results, links)):
        sections.append(Section(title="Where a method lost to the baseline", links=losses))
    return Page(
        title=heading(results),
        lead="The score is the mean over tasks, and the gain is over the baseline.",
        marks=marks_of(results),
        links=links,
        headlines=headlines(results),
        endings=endings(results),
        warnings=warnings(results),
        sections=sections,
    ).html()


def _losses(results: Results, links: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """For each task and method, the seed that lost the most samples."""
    for task, address in links.items():
        for method in results.by_task[task].methods:
            row = max(method.rows, key=lambda row: row.measures.lost if row.measures else 0)
            if method.feedback and row.measures and row.measures.lost:
                name = cell_name(row.name, row.feedback, row.seed)
                text = f"{task}: {name} lost {row.measures.lost:,.0f} of {counted(row.n, 'sample')}"
                yield text, address + view(cell=row.cell, show="lost", phase="test")


def tasks_plots(results: Results) -> list[Plot]:
    if len(results.models) == 1:
        return cost_plots({method: method.label for method in results.overall}, "gain")
    return cost_plots({m: f"{m.label}, {m.model}" for m in results.overall}, "gain")


def scores_section(results: Results, notes: Sequence[Note]) -> Section:
    return Section(
        title="Scores",
        tables=results_tables(results, width=_TASKS_WIDTH),
        plots=tasks_plots(results),
        notes=notes,
    )
