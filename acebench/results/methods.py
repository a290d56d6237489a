"""What may be said of a method: its cells taken together, over every seed in the folder."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import attrs

from acebench.results.cells import Result, RunScores
from acebench.results.comparisons import Comparison, Contender, comparison, every_pair
from acebench.results.marks import DISQUALIFYING, TUNED, ablated, start_of, variant
from acebench.results.measures import Measures
from acebench.results.stats import MIN_SEEDS, Interval, Verdict
from acebench.results.verdicts import Cause, Judgement


@attrs.frozen(kw_only=True)
class Spread:
    """One variant at one feedback level, over its seeds. Under three there is no verdict."""

    label: str
    feedback: str | None
    cells: tuple[str, ...]
    mean: float
    sd: float
    lowest: float
    highest: float
    mean_gain: float | None
    gain_interval: Interval | None
    verdict: Verdict | None
    verdict_cause: Cause | None
    measures: Measures | None
    marks: tuple[str, ...]


def is_scored(row: Result) -> bool:
    return row.score is not None and "superseded" not in row.marks


def over_seeds(run_scores: RunScores, shown: Collection[str]) -> list[list[Result]]:
    """Lists of scored cells that differ only in their seed. Each has one of those `shown`."""
    together: defaultdict[object, list[Result]] = defaultdict(list)
    for row in filter(is_scored, run_scores.results.values()):
        together[variant(run_scores.run.logs[row.cell].cell), row.feedback].append(row)
    return [rows for rows in together.values() if any(row.cell in shown for row in rows)]


def spreads(run_scores: RunScores, shown: Collection[str]) -> tuple[Spread, ...]:
    return tuple(_spread(run_scores, each) for each in over_seeds(run_scores, shown) if each[1:])


def comparisons(run_scores: RunScores, shown: Collection[str]) -> Iterator[Comparison]:
    """Every pair of methods that ran under the same conditions. Studies have their own results."""
    rivals, studied = defaultdict(list), ablated(run_scores.run.config)
    for rows in sorted(over_seeds(run_scores, shown), key=mean_score, reverse=True):
        cell = run_scores.run.logs[rows[0].cell].cell
        is_excluded = cell.id in studied or {TUNED, *DISQUALIFYING} & set(marks_of_any(rows))
        if cell.feedback and not is_excluded:
            rivals[cell.feedback, start_of(cell)].append(contender(run_scores, rows))
    for (feedback, _), best_first in rivals.items():
        pairs = every_pair(run_scores.judges["test"], best_first)
        yield from (comparison(*each, feedback, len(pairs)) for each in pairs.items())


def against_baseline(run_scores: RunScores, rows: Sequence[Result]) -> Judgement:
    cells = [row.cell for row in rows]
    return run_scores.difference(cells, [run_scores.baseline(cell) for cell in cells])


def contender(run_scores: RunScores, rows: Sequence[Result]) -> Contender:
    scores = {row.seed: run_scores.to_judge(row.cell) for row in rows}
    return Contender(label=rows[0].name, run=str(run_scores.run.folder), scores=scores)


def mean_score(rows: Sequence[Result]) -> float:
    return statistics.fmean(row.score or 0.0 for row in rows)


def marks_of_any(rows: Sequence[Result]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(mark for row in rows for mark in row.marks))


def _spread(run_scores: RunScores, rows: Sequence[Result]) -> Spread:
    scores, cells = [row.score or 0.0 for row in rows], [row.cell for row in rows]
    gains = [row.gain for row in rows if row.gain is not None]
    found = against_baseline(run_scores, rows) if len(rows) >= MIN_SEEDS else Judgement()
    return Spread(
        label=rows[0].label,
        feedback=rows[0].feedback,
        cells=tuple(cells),
        mean=mean_score(rows),
        sd=statistics.stdev(scores),
        lowest=min(scores),
        highest=max(scores),
        mean_gain=statistics.fmean(gains) if len(gains) == len(rows) else None,
        gain_interval=found.interval,
        verdict=found.verdict,
        verdict_cause=found.cause,
        measures=run_scores.measures(cells),
        marks=marks_of_any(rows),
    )
