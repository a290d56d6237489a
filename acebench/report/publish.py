"""The files that show a run: those that every run leaves, and those of `acebench report`."""

from collections.abc import Sequence
from pathlib import Path

from acebench.report.charts.bars import row_charts
from acebench.report.charts.lines import plots
from acebench.report.exports import table_files
from acebench.report.names import run_marks
from acebench.report.page import page
from acebench.results.cells import RunScores
from acebench.results.summary import Summary, summary_of
from acebench.runlog.files import write_file, write_json
from acebench.runlog.reader import Run


def publish(run: Run) -> Summary:
    """Write the results and page of every cell; return those that the last command asked for."""
    run_scores = RunScores(run)
    summary = summary_of(run_scores)
    write_json(run.folder / "results.json", summary)
    write_file(run.folder / "report.html", page(run_scores, summary))
    return summary_of(run_scores, current_only=True)


def export(run: Run, out: Path | None, figures: Sequence[str]) -> tuple[Summary, Path]:
    """Write the page, tables and figures of every cell. Return the tables' folder."""
    run_scores = RunScores(run)
    summary, folder = summary_of(run_scores), out or run.folder / "report"
    write_file((out or run.folder) / "report.html", page(run_scores, summary))
    for name, text in table_files(summary).items():
        write_file(folder / name, text)
    if figures:
        from acebench.report.charts.mpl import figure_files

        charts = row_charts(summary) + plots(run_scores)
        for name, content in figure_files(charts, run_marks(summary), figures):
            write_file(folder / "figures" / name, content)
    return summary, folder
