"""Charts with a row for each cell or study: gains with their intervals, and where tokens went."""

from collections import Counter
from collections.abc import Iterator, Sequence

import attrs

from acebench.report.charts import axis
from acebench.report.charts.plot import COLOURS, GREY
from acebench.report.names import cell_name, grouped, method_name, row_names, study_name, sweeps
from acebench.report.tables import worded
from acebench.results.cells import Result, Transfer
from acebench.results.stats import Interval, verdict
from acebench.results.summary import Results
from acebench.results.verdicts import Judgement
from acebench.text import tagged

MAX_ROWS = 60
VERDICT_COLOURS = {"better": "#009e73", "worse": "#e0412f", "no clear difference": GREY}
_STUDIES = {
    "ablation": "The score with each part, minus the score without it",
    "control": "What learning adds to the method's wording",
}


@attrs.frozen(kw_only=True)
class Span:
    """A bar, or an interval if it has a `dot`. `key` is its entry in the legend."""

    key: str
    low: float
    high: float
    dot: float | None = None


@attrs.frozen(kw_only=True)
class RowChart:
    name: str
    title: str
    x: axis.Axis
    rows: tuple[tuple[str, tuple[Span, ...]], ...]
    legend: dict[str, str]


Estimate = tuple[str, float | None, Interval | None, str | None]  # the last is any verdict_cause


def row_charts(results: Results) -> list[RowChart]:
    charts = [_intervals(name, title, estimates) for name, title, estimates in _estimates(results)]
    charts.append(_tokens(results))
    return [chart for chart in charts if chart.rows]


def _name(results: Results, name: str, feedback: str | None, seed: int | None) -> str:
    """The seed is left out unless the run has another."""
    several = any(row.seed not in (seed, None) for row in results.cells)
    return cell_name(name, feedback, seed if several else None)


def _estimates(results: Results) -> Iterator[tuple[str, str, list[Estimate]]]:
    names = row_names(results.cells)
    rows = [(_name(results, names[r.cell], r.feedback, r.seed), r) for r in grouped(results.cells)]
    methods = [
        _judged(cell_name(method_name(method), method.feedback, None), method.judgement)
        for method in results.methods
    ]
    scored_split = results.runs[0].scores.run.config.experiment.split
    yield "methods", "Each method's gain over the baseline, over seeds", methods
    yield "gains", "Each run's gain over the baseline", [_gain(name, row) for name, row in rows]
    for kind, title in _STUDIES.items():
        effects: list[Estimate] = []
        for study in results.studies:
            if study.kind == kind:
                name = _name(results, study_name(study, results), study.feedback, study.seed)
                effects.append((name, study.effect, study.effect_interval, study.verdict_cause))
        yield kind, title, effects
    swept = [
        _judged(cell_name(f"{name}={value}", feedback, None), method.against_baseline)
        for (name, feedback), by_value in sweeps(results).items()
        for value, method in by_value.items()
    ]
    yield "sweep", "Gain over the baseline at each value", swept
    moved: list[Estimate] = [
        _gain(f"{name}, on {split}", each)
        for name, row in rows
        if row.transfer
        for split, each in ((scored_split, row), (row.transfer.split, row.transfer))
    ]
    yield "transfer", "Gain over the baseline on each split", moved


def _judged(name: str, judgement: Judgement) -> Estimate:
    return name, judgement.gain, judgement.interval, judgement.cause


def _gain(name: str, row: Result | Transfer) -> Estimate:
    return name, row.gain, row.gain_interval, row.verdict_cause


def _intervals(name: str, title: str, estimates: Sequence[Estimate]) -> RowChart:
    rows = [
        (
            tagged(label, worded(None, cause)),
            (Span(key=key, low=interval[0], high=interval[1], dot=value),),
        )
        for label, value, interval, cause in estimates
        if interval is not None
        for key in ["no clear difference" if cause and interval[0] > 0 else verdict(interval)]
    ]
    ends = [end for _, (span,) in rows[:MAX_ROWS] for end in (span.low, span.high)]
    x = axis.gains("points, with the paired 95% interval", ends)
    return _chart(name, title, x, rows, VERDICT_COLOURS)


def _tokens(results: Results) -> RowChart:
    names, rows = row_names(results.cells), []
    totals: Counter[str] = Counter()
    for row in grouped(results.cells):
        spans, reached = [], 0
        for each in sorted(row.cost.stages, key=lambda each: each.phase != "train"):
            if tokens := each.input_tokens + each.output_tokens:
                key = f"{each.phase} {each.stage}: {each.role}"
                spans.append(Span(key=key, low=reached, high=reached + tokens))
                totals[key] += tokens
                reached += tokens
        if spans:
            rows.append((_name(results, names[row.cell], row.feedback, row.seed), tuple(spans)))
    largest = dict(totals.most_common(len(COLOURS)))
    legend = dict(zip((key for key in totals if key in largest), COLOURS, strict=False))
    rows = [
        (name, tuple(s if s.key in legend else attrs.evolve(s, key="other") for s in spans))
        for name, spans in rows
    ]
    bound = ", at least" if results.cost.calls_without_usage else ""
    x = axis.linear(f"tokens, in and out{bound}", (spans[-1].high for _, spans in rows))
    return _chart("stages", "Tokens per stage and role", x, rows, legend | {"other": GREY})


def _chart(
    name: str,
    title: str,
    x: axis.Axis,
    rows: Sequence[tuple[str, tuple[Span, ...]]],
    legend: dict[str, str],
) -> RowChart:
    used = {span.key for _, spans in rows[:MAX_ROWS] for span in spans}
    return RowChart(
        name=name,
        title=f"{title} (the first {MAX_ROWS} rows)" if len(rows) > MAX_ROWS else title,
        x=x,
        rows=tuple(rows[:MAX_ROWS]),
        legend={key: colour for key, colour in legend.items() if key in used},
    )
