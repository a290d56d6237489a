"""Reading cells together: what a part adds, and whether a gain holds."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import attrs

from acebench.results.cells import Result
from acebench.results.marks import variant
from acebench.results.run_scores import RunScores
from acebench.results.stats import MIN_SEEDS, Interval, Verdict
from acebench.results.verdicts import Cause, Judgement
from acebench.runlog.config import Study

HOLDS, HOLDS_IN_PART, NO_GAIN = "holds", "holds in part", "no clear gain"


@attrs.frozen(kw_only=True)
class StudyResult:
    """A study at one feedback level and seed. `arms` name its cells.

    `effect` is the arm `with` minus the arm `without`; a sweep has none. The verdict is None until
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
    verdict_cause: Cause | None


@attrs.frozen(kw_only=True)
class StudySpread:
    """An ablation or a control over three seeds or more, and so a statement about the method."""

    kind: str
    name: str
    label: str
    feedback: str | None
    seeds: int
    effect: float | None
    effect_interval: Interval | None
    verdict: Verdict | None
    verdict_cause: Cause | None


def study_result(run_scores: RunScores, study: Study) -> StudyResult:
    rows = [run_scores.results[cell] for cell in study.arms.values()]
    verdict: str | None
    if study.kind == "sweep":
        judged, verdict = Judgement(), _sweep_verdict(rows)
    else:
        judged = run_scores.difference([study.arms["with"]], [study.arms["without"]])
        verdict = judged.verdict
    return StudyResult(
        kind=study.kind,
        name=study.name,
        method=rows[-1].method,
        feedback=rows[-1].feedback,
        seed=rows[-1].seed,
        arms=study.arms,
        effect=judged.gain,
        effect_interval=judged.interval,
        verdict=verdict,
        verdict_cause=judged.cause,
    )


def study_spreads(run_scores: RunScores, shown: Collection[str]) -> Iterator[StudySpread]:
    """Over every seed in the folder, for the studies that have a cell among those `shown`."""
    alike = defaultdict(list)
    for study in run_scores.run.config.studies:
        rows = [run_scores.results[cell] for cell in study.arms.values()]
        if study.kind != "sweep" and all(row.is_scored for row in rows):
            last = run_scores.run.logs[study.arms["with"]].cell
            alike[study.kind, study.name, variant(last), last.feedback].append(study)
    for (kind, name, _, feedback), studies in alike.items():
        cells, references = ([s.arms[arm] for s in studies] for arm in ("with", "without"))
        if run_scores.distinct_runs(cells) >= MIN_SEEDS and any(cell in shown for cell in cells):
            judged = run_scores.difference(cells, references)
            yield StudySpread(
                kind=kind,
                name=name,
                label=run_scores.results[cells[0]].name,
                feedback=feedback,
                seeds=len(studies),
                effect=judged.gain,
                effect_interval=judged.interval,
                verdict=judged.verdict,
                verdict_cause=judged.cause,
            )


def _sweep_verdict(rows: list[Result]) -> str | None:
    verdicts = {row.verdict for row in rows if row.status != "not applicable"}
    if not verdicts or None in verdicts:
        return None
    if verdicts == {"better"}:
        return HOLDS
    return HOLDS_IN_PART if "better" in verdicts else NO_GAIN
