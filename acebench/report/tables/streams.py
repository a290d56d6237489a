"""The tables of a stream with periods: the score in each, retention, and changes of the rules."""

from collections.abc import Iterator, Sequence

import attrs

from acebench.report.names import method_name
from acebench.report.tables import (
    FEEDBACK,
    METHOD,
    VERDICT,
    Column,
    Table,
    mean_count,
    numbers,
    percent,
    points,
    span,
)
from acebench.report.tables.methods import Columns, method_table, named, verdict_over_seeds
from acebench.results.measures import Measures
from acebench.results.methods import MethodResult
from acebench.results.revision import IN_A_ROW
from acebench.text import counted

_MOST_PERIODS = 12


def stream_tables(methods: Sequence[MethodResult]) -> Iterator[Table]:
    """Of the methods of one task."""
    measured = {method: measures for method in methods if (measures := _measures(method))}
    yield _periods_table(methods)
    yield _retention_table({m: own for m, own in measured.items() if own.retention is not None})
    yield _changes_table({m: own for m, own in measured.items() if own.changed_samples})


def _measures(method: MethodResult) -> Measures | None:
    """A single cell's have its own interval and verdict."""
    return method.rows[0].measures if len(method.rows) == 1 else method.measures


def _periods_table(methods: Sequence[MethodResult]) -> Table:
    rows = []
    remarks = []
    for method in methods:
        periods = method.first.periods
        if len(periods) > _MOST_PERIODS:
            remarks.append(
                f"These are the first and last of {len(periods):,} periods. `acebench report` "
                "writes them all to periods.csv."
            )
            periods = periods[: _MOST_PERIODS // 2] + periods[-_MOST_PERIODS // 2 :]
        for result in periods:
            figures = f"{result.n:,}", percent(result.score), points(result.gain)
            rows.append((method_name(method), method.feedback or "", result.period, *figures))
    return Table(
        name="periods",
        title="Scores by period",
        columns=(METHOD, FEEDBACK, Column("period", key=True), *numbers("n", "score", "gain")),
        rows=tuple(rows),
        remarks=tuple(remarks[:1]),
    )


def _retention_table(measured: dict[MethodResult, Measures]) -> Table:
    def texts(method: MethodResult) -> tuple[str, ...]:
        measures = measured[method]
        return (
            points(measures.retest_first_gain),
            points(measures.retention),
            span(measures.retention_interval),
            verdict_over_seeds(method, measures.retention_verdict, measures.retention_cause),
        )

    retests = max((measures.retests or 0 for measures in measured.values()), default=0)
    remark = (
        f"Retention is the score on {counted(retests, 'retest')} of earlier periods at the end, "
        "less that just after their own period. Forgetting is negative. A method with no first "
        "gain on them had nothing to forget."
    )
    columns = (*numbers("first gain", "retention", "95% interval"), VERDICT)
    title = "Retention of what earlier periods taught"
    table = method_table("retention", title, measured, [named(), Columns(columns, texts)])
    return attrs.evolve(table, remarks=(remark,))


def _changes_table(measured: dict[MethodResult, Measures]) -> Table:
    def texts(method: MethodResult) -> tuple[str, ...]:
        measures = measured[method]
        return (
            percent(measures.unchanged_score),
            percent(measures.changed_score),
            percent(measures.stale) or "unknown",
            _recovery(measures, len(method.first.scored)),
        )

    changed = max((measures.changed_samples or 0 for measures in measured.values()), default=0)
    remark = (
        f"The first two are scores. Stale is the share of the {counted(changed, 'changed sample')} "
        "that got their former label. Recovery counts those met, after a change, before "
        f"{IN_A_ROW} in a row are right."
    )
    columns = numbers("unchanged", "changed", "stale", "recovery")
    title = "After the rules change"
    table = method_table("revision", title, measured, [named(), Columns(columns, texts)])
    return attrs.evolve(table, remarks=(remark,))


def _recovery(measures: Measures, seeds: int) -> str:
    if measures.recovery_never is None:
        return "too few to tell"
    median = mean_count(measures.recovery) or "never"
    if measures.recovery_never in (0, seeds):
        return median
    return f"{median} ({measures.recovery_never} of {seeds} never)"
