"""The tables that speak of methods, which a run and a leaderboard share."""

from collections.abc import Sequence

from acebench.report.names import grouped, row_names, spread_name
from acebench.report.tables import (
    FEEDBACK,
    METHOD,
    VERDICT,
    Column,
    Table,
    numbers,
    percent,
    points,
    span,
    worded,
)
from acebench.results.comparisons import Comparison
from acebench.results.measures import Measures
from acebench.results.methods import is_scored, mean_score
from acebench.results.stats import MIN_SEEDS
from acebench.results.summary import Summary
from acebench.runlog.config import BASELINE
from acebench.text import counted, tagged

Measured = tuple[str, str | None, Measures]  # with the method's name and feedback level

SIGN = (
    "The column 'adds' is the score with the part minus the score without it, so a positive number "
    "means that the part helps."
)
_DIFFERENCE = (*numbers("difference", "95% interval"), VERDICT)


def methods_table(summary: Summary) -> Table:
    rows = [
        (
            spread_name(each, summary),
            each.feedback or "",
            str(len(each.cells)),
            percent(each.mean),
            points(each.mean_gain),
            span(each.gain_interval),
            worded(each.verdict, each.verdict_cause),
        )
        for each in summary.spreads
        if each.verdict
    ]
    return Table(
        name="methods",
        title="Methods, with intervals over samples and seeds",
        columns=(METHOD, FEEDBACK, *numbers("seeds", "score", "gain", "95% interval"), VERDICT),
        rows=(*_reference_rows(summary), *rows) if rows else (),
    )


def _reference_rows(summary: Summary) -> list[tuple[str, ...]]:
    """The baseline, and the best constant answer."""
    runs = [row for row in summary.results if row.method == BASELINE and is_scored(row)]
    scores = {BASELINE: mean_score(runs)} if runs else {}
    scores |= {each.label: each.mean for each in summary.spreads if each.label == BASELINE}
    if summary.constant:
        scores["constant"] = summary.constant.score
    return [(name, "", "", percent(score), "", "", "") for name, score in scores.items()]


def pairs_table(comparisons: Sequence[Comparison]) -> Table:
    """Only the pairs that have a verdict."""
    shown = [each for each in comparisons if each.verdict]
    by_run = len({run for each in comparisons for run in each.runs}) > 1
    rows = tuple(
        (_pair_name(each, by_run=by_run), each.feedback or "", *_difference(each)) for each in shown
    )
    remark = f"{counted(len(comparisons), 'comparison')} in all."
    if counts := sorted({each.count for each in shown} - {1}):
        remark += (
            f" Each verdict, but not its interval, is corrected for the "
            f"{' or '.join(map(str, counts))} made under the same conditions (Holm's method)."
        )
    return Table(
        name="pairs",
        title="Method against method",
        columns=(Column("pair", key=True), FEEDBACK, *_DIFFERENCE),
        rows=rows,
        remarks=(remark,),
    )


def changes_table(changes: Sequence[Comparison]) -> Table:
    rows = tuple(
        (tagged(each.first, each.runs[0]), each.feedback or "", *_difference(each))
        for each in changes
    )
    return Table(
        name="changes",
        title="The gate: each later run minus the first",
        columns=(METHOD, FEEDBACK, *_DIFFERENCE),
        rows=rows,
    )


def _pair_name(pair: Comparison, *, by_run: bool) -> str:
    names = [pair.first, pair.second]
    if by_run:
        names = [tagged(name, run) for name, run in zip(names, pair.runs, strict=True)]
    return " vs ".join(names)


def _difference(pair: Comparison) -> tuple[str, str, str]:
    said = worded(pair.verdict, pair.verdict_cause) or f"needs {MIN_SEEDS} seeds"
    return points(pair.difference), span(pair.difference_interval), said


def parts_table(summary: Summary) -> Table:
    rows = tuple(
        (
            f"{each.label}: {each.name}",
            each.feedback or "",
            points(each.effect),
            span(each.effect_interval),
            worded(each.verdict, each.verdict_cause),
        )
        for each in summary.study_spreads
    )
    return Table(
        name="parts",
        title="What each part adds, over samples and seeds",
        columns=(Column("part", key=True), FEEDBACK, *numbers("adds", "95% interval"), VERDICT),
        rows=rows,
        remarks=(SIGN,),
    )


def measured(summary: Summary) -> list[Measured]:
    """One for each method and feedback level: over its seeds, if it has several."""
    names, found = row_names(summary.results), {}
    spread_of = {cell: each for each in summary.spreads for cell in each.cells}
    for row in filter(is_scored, grouped(summary.results)):
        spread = spread_of.get(row.cell)
        name = spread_name(spread, summary) if spread else names[row.cell]
        if figures := (spread or row).measures:
            found[spread.cells if spread else (row.cell,)] = name, row.feedback, figures
    return list(found.values())


def repeats_table(methods: Sequence[Measured]) -> Table:
    rows = tuple(
        (name, feedback or "", _mean(m.repeats), points(m.gain_on_repeats), points(m.gain_on_fresh))
        for name, feedback, m in methods
        if m.repeats
    )
    return Table(
        name="repeats",
        title="Inputs that the method had met before, and fresh ones",
        columns=(METHOD, FEEDBACK, *numbers("repeats", "gain on repeats", "gain on fresh")),
        rows=rows,
    )


def measures_table(methods: Sequence[Measured]) -> Table:
    rows = tuple(
        (
            name,
            feedback or "",
            percent(m.last_third_score),
            _mean(m.won),
            _mean(m.lost),
            "" if m.extra_tokens_per_point is None else f"{m.extra_tokens_per_point:,.0f}",
            _mean(m.extra_rollouts_per_point),
        )
        for name, feedback, m in methods
    )
    figures = numbers("last third", "won", "lost", "tokens/point", "rollouts/point")
    return Table(
        name="measures",
        title="Late score, samples won and lost, and the extra cost of a point gained",
        columns=(METHOD, FEEDBACK, *figures),
        rows=rows,
    )


def _mean(count: float | None) -> str:
    return "" if count is None else f"{count:,.1f}".removesuffix(".0")
