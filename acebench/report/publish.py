"""What every run leaves in its folder besides the log."""

from acebench.report.summary import Summary, summarise
from acebench.runlog.reader import Run
from acebench.runlog.writer import write_json


def publish(run: Run) -> Summary:
    """Write `results.json` for every cell; return the cells that the last command asked for."""
    write_json(run.folder / "results.json", summarise(run))
    return summarise(run, current_only=True)
