"""The JSON of `acebench compare`."""

from statistics import fmean
from typing import Any, Self

import attrs

from acebench.results.compared import Compared
from acebench.results.eligibility import Start
from acebench.results.measures import Measures
from acebench.results.methods import MethodResult
from acebench.results.ranking import Place, Ranking
from acebench.results.stats import Verdict
from acebench.results.summary import dataset_of
from acebench.results.verdicts import Constant
from acebench.results.views.common import Comparison, MethodRow, View, method_fields

_REVERSED: dict[Verdict | None, Verdict] = {"better": "worse", "worse": "better"}


@attrs.frozen(kw_only=True)
class Entry(MethodRow):
    """A `MethodRow` of one folder. Its gain is over that folder's own baseline.

    With under three seeds, its verdicts speak only of these runs.

    - `rank`: its place among entries with the same `split`, `setting`, `feedback`, `window` and
      `start`. A suite's entry has the names of its tasks as its `split`.
    - `against_first`: its verdict against the first of those, corrected for the number of pairs.
    - `score`, `lowest`, `highest`: the mean, the worst and the best of its finished seeds.
    - `run`, `cells`: its folder, and its cells there. The rest are as in a `Result`.
    """

    against_first: Verdict | None
    run: str
    options: dict[str, Any]
    split: str
    window: int
    start: Start
    cells: tuple[str, ...]
    n: int
    lowest: float
    highest: float
    metrics: dict[str, float]
    measures: Measures | None

    @classmethod
    def of(cls, place: Place, ranking: Ranking) -> Self:
        method = place.method
        fields = method_fields(place, method.against_baseline)
        fields["score"] = fmean(method.seed_scores) if method.score is None else method.score
        fields["marks"] = tuple(dict.fromkeys([*method.marks, *place.obstacles]))
        pair = ranking.contrast(ranking.places[0].method, method) if place.rank else None
        verdict = pair.of_runs.verdict if pair else None
        return cls(
            **fields,
            against_first=_REVERSED.get(verdict, verdict),
            run=method.folder,
            options=method.first.distinct_cell.options,
            split=", ".join(method.tasks),
            window=place.board.window,
            start=place.board.start,
            cells=tuple(row.cell for row in method.rows if row.is_scored),
            n=sum(task.rows[0].n for task in method.by_task.values()),
            lowest=min(method.seed_scores),
            highest=max(method.seed_scores),
            metrics=_metrics(method),
            measures=method.measures,
        )


@attrs.frozen(kw_only=True)
class Average:
    """AppWorld's headline figure: the mean of TGC and SGC on both test splits."""

    runs: tuple[str, ...]
    label: str
    setting: str
    feedback: str | None
    marks: tuple[str, ...]
    metrics: dict[str, float]
    average: float

    @classmethod
    def of(cls, method: MethodResult) -> Self:
        return cls(
            runs=tuple(task.run.folder for task in method.by_task.values()),
            label=method.label,
            setting=method.setting,
            feedback=method.feedback,
            marks=method.marks,
            metrics=_metrics(method),
            average=method.mean_metric,
        )


@attrs.frozen(kw_only=True)
class Leaderboard(View):
    """Several runs or suites, verified and ranked.

    - `results`: an `Entry` for each method and feedback level of each folder, best first within
      each ranking.
    - `comparisons`: each pair of entries within a ranking, against each other.
    - `ok`, `regressions`: whether later runs kept within the limits, and each way they did not.
    - `changes`: if there is a limit, each later entry against its match in the first run.
    - `constants`: by split, or by a suite's task, the best score that one fixed answer gets.
    - `averages`: AppWorld's mean of TGC and SGC over both of its test splits.
    - `outside`: the scores from elsewhere that were given. They are never ranked.
    - `notes`: what to know before trusting the numbers.
    - `dataset`, `agent`, `model`, `mock`, `seeds`: what the runs share.
    """

    ok: bool
    dataset: str
    agent: str
    model: str
    mock: bool
    seeds: tuple[int, ...]
    results: tuple[Entry, ...]
    averages: tuple[Average, ...]
    outside: dict[str, float]
    regressions: tuple[str, ...]
    notes: tuple[str, ...]
    comparisons: tuple[Comparison, ...]
    changes: tuple[Comparison, ...]
    constants: dict[str, Constant]

    @classmethod
    def of(cls, compared: Compared) -> Self:
        first = compared.folders[0]
        runs = [task.scores.run for task in first.runs]
        return cls(
            ok=not compared.regressions,
            dataset=", ".join(dict.fromkeys(map(dataset_of, runs))),
            agent=", ".join(dict.fromkeys(run.config.experiment.agent.name for run in runs)),
            model=", ".join(first.models),
            mock=first.mock,
            seeds=compared.seeds,
            results=tuple(
                Entry.of(place, ranking)
                for ranking in compared.rankings
                for place in ranking.places
            ),
            averages=tuple(map(Average.of, compared.averages)),
            outside=dict(compared.outside),
            regressions=compared.regressions,
            notes=compared.notes,
            comparisons=tuple(map(Comparison.of, compared.contrasts)),
            changes=tuple(map(Comparison.of, compared.changes)),
            constants=compared.constants,
        )


def _metrics(method: MethodResult) -> dict[str, float]:
    """Over several tasks, each name begins with its task's."""
    if len(method.tasks) == 1:
        return method.first.metrics
    return {
        f"{task} {name}": value
        for task, metrics in method.metrics.items()
        for name, value in metrics.items()
    }
