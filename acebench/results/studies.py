"""Reading cells together: what a part adds, whether a gain holds, and the spread across seeds."""

import statistics
from collections import defaultdict
from collections.abc import Iterable

import attrs

from acebench.results.cells import Result, RunScores
from acebench.results.marks import variant
from acebench.results.stats import Interval
from acebench.runlog.config import Study

HOLDS, HOLDS_IN_PART, NO_GAIN = "holds", "holds in part", "no clear gain"


@attrs.frozen(kw_only=True)
class StudyResult:
    """A study at one feedback level and seed. `arms` name its cells.

    `effect` is the arm `with` less the arm `without`; a sweep has none. The verdict is None until
    every arm has finished.
    """

    kind: str
    name: str
    method: str
    feedback: str | None
    seed: int | None
    arms: dict[str, str]
    effect: float | None
    effect_interval: Interval | None
    verdict: str | None


@attrs.frozen(kw_only=True)
class Spread:
    """One variant's scores over seeds. They share their samples, so there is no interval."""

    label: str
    feedback: str | None
    cells: tuple[str, ...]
    mean: float
    sd: float
    lowest: float
    highest: float
    mean_gain: float | None


def study_result(run_scores: RunScores, study: Study) -> StudyResult:
    rows = [run_scores.results[cell] for cell in study.arms.values()]
    verdict: str | None
    if study.kind == "sweep":
        effect, interval, verdict = None, None, _sweep_verdict(rows)
    else:
        effect, interval, verdict = run_scores.difference(study.arms["with"], study.arms["without"])
    return StudyResult(
        kind=study.kind,
        name=study.name,
        method=rows[-1].method,
        feedback=rows[-1].feedback,
        seed=rows[-1].seed,
        arms=study.arms,
        effect=effect,
        effect_interval=interval,
        verdict=verdict,
    )


def over_seeds(run_scores: RunScores, rows: Iterable[Result]) -> list[list[Result]]:
    """The scored, current cells, in lists that differ only in their seed."""
    together: defaultdict[object, list[Result]] = defaultdict(list)
    for row in rows:
        if row.score is not None and "superseded" not in row.marks:
            together[variant(run_scores.run.logs[row.cell].cell), row.feedback].append(row)
    return list(together.values())


def spreads(run_scores: RunScores, rows: Iterable[Result]) -> tuple[Spread, ...]:
    return tuple(_spread(each) for each in over_seeds(run_scores, rows) if len(each) > 1)


def _spread(rows: list[Result]) -> Spread:
    scores = [row.score for row in rows if row.score is not None]
    gains = [row.gain for row in rows if row.gain is not None]
    return Spread(
        label=rows[0].label,
        feedback=rows[0].feedback,
        cells=tuple(row.cell for row in rows),
        mean=statistics.fmean(scores),
        sd=statistics.stdev(scores),
        lowest=min(scores),
        highest=max(scores),
        mean_gain=statistics.fmean(gains) if len(gains) == len(rows) else None,
    )


def _sweep_verdict(rows: list[Result]) -> str | None:
    verdicts = {row.verdict for row in rows if row.status != "not applicable"}
    if not verdicts or None in verdicts:
        return None
    if verdicts == {"better"}:
        return HOLDS
    return HOLDS_IN_PART if "better" in verdicts else NO_GAIN
