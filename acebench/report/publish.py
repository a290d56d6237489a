"""The files that show results: those that every run leaves, and those of `acebench report`."""

from collections.abc import Sequence
from pathlib import Path

from acebench.report.charts.bars import RowChart, row_charts
from acebench.report.charts.lines import plots
from acebench.report.charts.plot import Plot
from acebench.report.exports import as_csv, latex_figures, table_files
from acebench.report.names import marks_of, task_addresses
from acebench.report.page import Back, run_page
from acebench.report.page.plain import tasks_page, tasks_plots
from acebench.report.rows import step_rows
from acebench.results.stops import stops
from acebench.results.summary import Results
from acebench.results.views import summary_of
from acebench.runlog.commands import forget_commands
from acebench.runlog.files import write_file, write_json
from acebench.runlog.folder import is_suite
from acebench.runlog.reader import is_run

_UP = "../report.html"


def publish(results: Results) -> None:
    """Write `results.json` and the page, in the folder and in each of a suite's tasks."""
    for part in [*results.by_task.values(), results] if results.suite else [results]:
        write_json(Path(part.out, "results.json"), summary_of(part))
        if part.is_plain:
            forget_commands(Path(part.out), {stop.cell for stop in stops(part.runs[0].scores)})
    _write_pages(results, Path(results.out, "report.html"))


def export(results: Results, out: Path, page: Path, figures: Sequence[str], *, steps: bool) -> None:
    """Write the `page` with those of any tasks, and the tables and figures in `out`."""
    _write_pages(results, page)
    for name, text in table_files(results).items():
        write_file(out / name, text)
    if steps:
        write_file(out / "steps.csv", as_csv(step_rows(results)))
    if figures and (charts := _charts(results)):
        from acebench.report.charts.mpl import figure_files

        marks = marks_of(results)
        write_file(out / "figures.tex", latex_figures({c.name: c.title for c in charts}, marks))
        for name, content in figure_files(charts, marks, figures):
            write_file(out / "figures" / name, content)


def _write_pages(results: Results, page: Path) -> None:
    if results.is_plain:
        folder = page.parent.resolve()
        is_a_task = is_suite(folder.parent) and is_run(folder)
        back = Back(task=folder.name, title="All tasks", address=_UP) if is_a_task else None
        write_file(page, run_page(results, back))
        return
    for name, address in task_addresses(results).items():
        back = Back(task=name, title="All tasks", address=_UP)
        write_file(page.parent / address, run_page(results.by_task[name], back))
    write_file(page, tasks_page(results))


def _charts(results: Results) -> Sequence[RowChart | Plot]:
    if results.is_plain:
        return [*row_charts(results), *plots(results.runs[0].scores)]
    return tasks_plots(results)
