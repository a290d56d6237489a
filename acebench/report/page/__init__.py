"""`report.html`: one file that works offline. Only contexts and steps need JavaScript."""

import base64
import hashlib
import shlex
from collections.abc import Mapping

from acebench.report.charts.bars import row_charts
from acebench.report.charts.lines import plots
from acebench.report.lead import endings, headlines, small_print, warnings
from acebench.report.names import heading, run_marks
from acebench.report.page.steps import MAX_CHARS, packed_steps
from acebench.report.page.templates import read, render
from acebench.report.tables.summary import summary_tables
from acebench.results.cells import RunScores
from acebench.results.summary import Summary
from acebench.runlog.config import Config

# In the order in which they build on one another. They share one scope.
_SCRIPTS = ("data.js", "parts.js", "context.js", "step.js", "page.js")


def page(run_scores: RunScores, summary: Summary) -> str:
    script, packed = "\n".join(map(read, _SCRIPTS)), packed_steps(run_scores)
    return render(
        "page.html",
        title=f"{summary.model} on {summary.dataset}",
        heading=heading(summary),
        marks=run_marks(summary),
        headlines=headlines(run_scores, summary),
        endings=endings(run_scores),
        warnings=warnings(summary),
        notes=small_print(summary),
        tables={table.name: table for table in summary_tables(summary, detailed=True)},
        row_charts={chart.name: chart for chart in row_charts(summary)},
        plots=plots(run_scores),
        setup=_setup(run_scores.run.config),
        folder=shlex.quote(summary.out),
        steps=packed.data,
        left_out=_left_out(packed.left_out),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _left_out(counts: Mapping[str, int]) -> str:
    if not counts:
        return ""
    listed = "; ".join(f"{kind}: {count:,}" for kind, count in counts.items())
    return (
        f"A page holds about {MAX_CHARS:,} characters, so some texts are left out ({listed}). "
        "The run folder has them all: use acebench show, or acebench.load in Python."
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
