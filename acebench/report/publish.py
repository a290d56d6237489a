"""The files that show a run: those that every run leaves, and those of `acebench report`."""

from collections.abc import Sequence
from pathlib import Path

from acebench.report.charts.bars import RowChart, row_charts
from acebench.report.charts.lines import Plot, plots
from acebench.report.exports import as_csv, suite_files, table_files
from acebench.report.names import run_marks
from acebench.report.page import page
from acebench.report.page.plain import suite_page, suite_plots
from acebench.report.rows import step_rows, task_step_rows
from acebench.report.tables.suite import suite_marks
from acebench.results.cells import RunScores
from acebench.results.stops import stops
from acebench.results.suite import Together
from acebench.results.summary import Summary, summary_of
from acebench.runlog.commands import forget_commands
from acebench.runlog.files import write_file, write_json
from acebench.runlog.reader import Run


def publish(run_scores: RunScores, summary: Summary) -> None:
    """Write the results and page of every cell."""
    run = run_scores.run
    write_json(run.folder / "results.json", summary)
    forget_commands(run.folder, {stop.cell for stop in stops(run_scores)})
    write_file(run.folder / "report.html", page(run_scores, summary))


def publish_suite(whole: Together) -> None:
    """Write the results and the page, which leads to each task's."""
    summary = whole.summary
    write_json(Path(summary.out, "results.json"), summary)
    write_file(Path(summary.out, "report.html"), suite_page(summary, whole.runs))


def export_suite(whole: Together, out: Path, figures: Sequence[str], *, steps: bool) -> None:
    """Write the page, tables and figures. A suite's tasks each get their own page too."""
    summary = whole.summary
    runs = whole.runs if summary.suite else ()
    write_file(out / "report.html", suite_page(summary, runs))
    for name, text in suite_files(summary).items():
        write_file(out / name, text)
    if steps:
        write_file(out / "steps.csv", as_csv(task_step_rows(whole.runs)))
    for run in runs:
        write_file(out / run.task / "report.html", page(run.scores, summary.tasks[run.task]))
    _write_figures(out, suite_plots(summary), suite_marks(summary), figures)


def export(
    run: Run, out: Path | None, figures: Sequence[str], *, steps: bool
) -> tuple[Summary, Path]:
    """Write the page, tables and figures of every cell. Return the tables' folder."""
    run_scores = RunScores(run)
    summary, folder = summary_of(run_scores), out or run.folder / "report"
    write_file((out or run.folder) / "report.html", page(run_scores, summary))
    for name, text in table_files(summary).items():
        write_file(folder / name, text)
    if steps:
        write_file(folder / "steps.csv", as_csv(step_rows(run_scores)))
    if figures:
        charts: list[RowChart | Plot] = [*row_charts(summary), *plots(run_scores)]
        _write_figures(folder, charts, run_marks(summary), figures)
    return summary, folder


def _write_figures(
    folder: Path, charts: Sequence[RowChart | Plot], marks: Sequence[str], formats: Sequence[str]
) -> None:
    if formats and charts:
        from acebench.report.charts.mpl import figure_files

        for name, content in figure_files(charts, marks, formats):
            write_file(folder / "figures" / name, content)
