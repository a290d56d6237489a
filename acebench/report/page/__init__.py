"""`report.html`: one file that works offline. Only contexts and steps need JavaScript."""

import base64
import hashlib
import shlex
from collections.abc import Mapping

import attrs

from acebench.report.charts.bars import row_charts
from acebench.report.charts.lines import plots
from acebench.report.lead import endings, headlines, small_print, warnings
from acebench.report.names import heading, marks_of
from acebench.report.page.steps import MAX_CHARS, packed_steps
from acebench.report.page.templates import read, render
from acebench.report.tables.results import results_tables
from acebench.results.summary import Results, dataset_of
from acebench.runlog.config import Config

# In the order in which they build on one another. They share one scope.
_SCRIPTS = ("data.js", "parts.js", "context.js", "step.js", "page.js")


@attrs.frozen(kw_only=True)
class Back:
    """The page that leads to a run's, and has it as one `task`."""

    task: str
    title: str
    address: str


def run_page(results: Results, back: Back | None = None) -> str:
    """The page of a plain run."""
    run_scores = results.runs[0].scores
    script = "\n".join(map(read, _SCRIPTS))
    packed = packed_steps(run_scores)
    return render(
        "page.html",
        title=f"{results.models[0]} on {back.task if back else dataset_of(run_scores.run)}",
        back=back,
        heading=heading(results),
        marks=marks_of(results),
        headlines=headlines(results),
        endings=endings(results),
        warnings=warnings(results),
        notes=small_print(results),
        tables={table.name: table for table in results_tables(results, detailed=True)},
        row_charts={chart.name: chart for chart in row_charts(results)},
        plots=plots(run_scores),
        setup=_setup(run_scores.run.config),
        folder=shlex.quote(results.out),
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
    if experiment.judge:
        parts["Judge"] = experiment.judge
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
