"""What every run leaves in its folder besides the log."""

from acebench.report.result import Ledger
from acebench.report.summary import Summary, summary_of
from acebench.runlog.reader import Run
from acebench.runlog.writer import write_json


def publish(run: Run) -> Summary:
    """Write `results.json` for every cell; return the cells that the last command asked for."""
    ledger = Ledger(run)
    write_json(run.folder / "results.json", summary_of(ledger))
    return summary_of(ledger, current_only=True)
