"""The files that show results: those that every run leaves, and those of `acebench report`."""

from collections.abc import Sequence
from pathlib import Path

from acebench.report.charts.bars import RowChart, row_charts
from acebench.report.charts.lines import plots
from acebench.report.charts.plot import Plot
from acebench.report.exports import as_csv, table_files
from acebench.report.names import marks_of
from acebench.report.page import run_page
from acebench.report.page.plain import tasks_page, tasks_plots
from acebench.report.rows import step_rows
from acebench.results.stops import stops
from acebench.results.summary import Results
from acebench.results.views import summary_of
from acebench.runlog.commands import forget_commands
from acebench.runlog.files import write_file, write_json


def publish(results: Results) -> None:
    """Write `results.json` and the page, in the folder and in each of a suite's tasks."""
    folder = Path(results.out)
    for task in _linked_tasks(results).values():
        publish(task)
    write_json(folder / "results.json", summary_of(results))
    if results.is_plain:
        forget_commands(folder, {stop.cell for stop in stops(results.runs[0].scores)})
    write_file(folder / "report.html", _page(results))


def export(results: Results, out: Path, page: Path, figures: Sequence[str], *, steps: bool) -> None:
    """Write the `page`, and the tables and figures in `out`. A suite's tasks get pages too."""
    write_file(page, _page(results))
    for name, task in _linked_tasks(results).items():
        write_file(page.parent / name / "report.html", _page(task))
    for name, text in table_files(results).items():
        write_file(out / name, text)
    if steps:
        write_file(out / "steps.csv", as_csv(step_rows(results)))
    if figures and (charts := _charts(results)):
        from acebench.report.charts.mpl import figure_files

        for name, content in figure_files(charts, marks_of(results), figures):
            write_file(out / "figures" / name, content)


def _linked_tasks(results: Results) -> dict[str, Results]:
    return results.by_task if results.suite else {}


def _page(results: Results) -> str:
    return run_page(results) if results.is_plain else tasks_page(results)


def _charts(results: Results) -> Sequence[RowChart | Plot]:
    if results.is_plain:
        return [*row_charts(results), *plots(results.runs[0].scores)]
    return tasks_plots(results)
