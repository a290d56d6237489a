"""The results table."""

from rich.console import Console
from rich.table import Table

from acebench.report.summary import Summary


def print_summary(summary: Summary) -> None:
    table = Table("method", "feedback", "seed", "score", "gain", "errors", "calls", box=None)
    for row in summary.results:
        gain = ""
        if row.gain_interval:
            gain = f"{row.gain:+.1%} ({row.gain_interval[0]:+.1%}, {row.gain_interval[1]:+.1%})"
        score = row.status if row.score is None else f"{row.score:.1%}"
        cells = row.label, row.feedback, row.seed, score, gain, row.errors, row.cost.calls
        table.add_row(*("" if each is None else str(each) for each in cells))
    Console(markup=False).print(table, f"Model: {summary.model}. Saved in {summary.out}")
