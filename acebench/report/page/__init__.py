"""`report.html`: one file that works offline. Only its step browser needs JavaScript."""

import base64
import hashlib

from acebench.report.charts.bars import row_charts
from acebench.report.charts.lines import plots
from acebench.report.names import heading, run_marks
from acebench.report.page.steps import packed_steps
from acebench.report.page.templates import read, render
from acebench.report.tables.summary import summary_tables
from acebench.results.cells import RunScores
from acebench.results.summary import Summary
from acebench.runlog.config import Config


def page(run_scores: RunScores, summary: Summary) -> str:
    script = read("page.js")
    failed = [row for row in summary.results if row.status == "failed"]
    return render(
        "page.html",
        title=f"{summary.model} on {summary.dataset}",
        heading=heading(summary),
        marks=run_marks(summary),
        tables={table.name: table for table in summary_tables(summary, detailed=True)},
        row_charts={chart.name: chart for chart in row_charts(summary)},
        plots=plots(run_scores),
        notes=summary.notes,
        failures=list(dict.fromkeys(row.reason for row in failed if row.reason)),
        setup=_setup(run_scores.run.config),
        steps=packed_steps(run_scores),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _setup(config: Config) -> dict[str, str]:
    experiment = config.experiment
    parts = {"Dataset": experiment.dataset, "Agent": experiment.agent, "Model": experiment.model}
    facts = {
        kind: " ".join([part.name, *(f"{k}={v}" for k, v in part.options.items() if v is not None)])
        for kind, part in parts.items()
    }
    return facts | {
        "Embedder": experiment.embedder or "none",
        "Splits": "; ".join(
            f"{info.name}: {info.n:,} samples, digest {info.digest}"
            for info in config.splits.values()
        ),
        "Protocol": experiment.spec,
        "Packages": ", ".join(f"{name} {version}" for name, version in config.packages.items()),
    }
