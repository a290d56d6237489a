"""`report.html`: one file that works offline. Only its step browser needs JavaScript."""

import base64
import hashlib
import string
from collections.abc import Iterable
from pathlib import Path

from acebench.report.charts.bars import row_charts
from acebench.report.charts.lines import plots
from acebench.report.charts.svg import draw_plot, draw_rows, escaped
from acebench.report.names import heading, standing
from acebench.report.page.steps import packed_steps
from acebench.report.tables import BAD, GOOD, Table
from acebench.report.tables.summary import summary_tables
from acebench.results.cells import RunScores
from acebench.results.summary import Summary
from acebench.runlog.config import Config

# Each section's tables and charts, in order.
_SECTIONS = {
    "Scores": "table:results table:metrics notes chart:gains table:seeds",
    "Learning": "chart:learning chart:training chart:context",
    "Studies": "table:ablation chart:ablation table:control chart:control table:sweep chart:sweep "
    "table:transfer chart:transfer",
    "Cost": "table:cost chart:score-cost chart:stages table:stages table:adaptation",
}


def page(run_scores: RunScores, summary: Summary) -> str:
    marks = "".join(f' <span class="mark">{mark}</span>' for mark in standing(summary))
    blocks = {f"table:{t.name}": _table(t, marks) for t in summary_tables(summary, detailed=True)}
    blocks |= {f"chart:{chart.name}": draw_rows(chart, marks) for chart in row_charts(summary)}
    drawn = plots(run_scores)
    for topic in dict.fromkeys(plot.topic for plot in drawn):
        facets = "".join(draw_plot(plot, marks) for plot in drawn if plot.topic == topic)
        blocks[f"chart:{topic}"] = f'<div class="facets">{facets}</div>'
    if summary.notes:
        items = (f'<li class="{note.kind}">{escaped(note.text)}</li>' for note in summary.notes)
        causes = dict.fromkeys(row.reason for row in summary.results if row.status == "failed")
        blocks["notes"] = f'<ul class="notes">{"".join(items)}</ul>' + "".join(
            f'<pre class="text">{escaped(cause)}</pre>' for cause in causes if cause
        )
    sections = {
        title: body
        for title, names in _SECTIONS.items()
        if (body := "".join(blocks.get(name, "") for name in names.split()))
    }
    script = _read("page.js")
    return string.Template(_read("page.html")).substitute(
        title=escaped(f"{summary.model} on {summary.dataset}"),
        heading=escaped(heading(summary)),
        marks=marks,
        links=_links([*sections, "Steps", "Setup"]),
        sections="".join(
            f'<section id="{title.lower()}"><h2>{title}</h2>\n{body}</section>\n'
            for title, body in sections.items()
        ),
        setup=_setup(run_scores.run.config),
        style=_read("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        steps=packed_steps(run_scores),
    )


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _links(titles: Iterable[str]) -> str:
    return "".join(f'<a href="#{title.lower()}">{title}</a>' for title in titles)


def _table(table: Table, marks: str) -> str:
    sides = ["number" if numeric else "" for numeric in table.numeric]

    def line(tag: str, row: Iterable[str]) -> str:
        cells = []
        for text, side in zip(row, sides, strict=True):
            kind = "good" if text in GOOD else "bad" if text in BAD else side
            cells.append(f'<{tag} class="{kind}">{escaped(text)}</{tag}>')
        return f"<tr>{''.join(cells)}</tr>\n"

    body = "".join(line("td", row) for row in table.rows)
    remarks = "".join(f'<p class="remark">{escaped(each)}</p>' for each in table.remarks)
    return (
        f'<h3>{escaped(table.title)}{marks}</h3><div class="scroll"><table id="table-{table.name}">'
        f"<thead>{line('th', table.header)}</thead><tbody>{body}</tbody></table></div>{remarks}\n"
    )


def _setup(config: Config) -> str:
    experiment = config.experiment
    parts = {"Dataset": experiment.dataset, "Agent": experiment.agent, "Model": experiment.model}
    facts = {
        kind: " ".join([part.name, *(f"{k}={v}" for k, v in part.options.items() if v is not None)])
        for kind, part in parts.items()
    }
    facts |= {
        "Embedder": experiment.embedder or "none",
        "Splits": "; ".join(
            f"{info.name}: {info.n:,} samples, digest {info.digest}"
            for info in config.splits.values()
        ),
        "Protocol": experiment.spec,
        "Packages": ", ".join(f"{name} {version}" for name, version in config.packages.items()),
    }
    return "".join(f"<dt>{name}</dt><dd>{escaped(text)}</dd>" for name, text in facts.items())
