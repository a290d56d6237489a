"""The JSON of a suite, of several folders, and of a leaderboard."""

from typing import Any, Self

import attrs

from acebench.canonical import plain
from acebench.results.equal_cost import AgainstVote
from acebench.results.methods import MethodResult
from acebench.results.mixes import MixedPart
from acebench.results.paper import Quoted
from acebench.results.ranking import Place
from acebench.results.standings import Standings
from acebench.results.summary import Results
from acebench.results.views.common import Comparison, MethodRow, View, method_fields
from acebench.results.views.run import Summary
from acebench.runlog.cost import Cost


@attrs.frozen(kw_only=True)
class Overall(MethodRow):
    """A `MethodRow` over all the tasks of its setting, with the datasets' own `metrics` by task.

    It has no score until all have finished. A verdict needs three seeds or more in each.
    """

    metrics: dict[str, dict[str, float]]
    against_vote: AgainstVote | None
    p_value: float | None
    p_adjusted: float | None

    @classmethod
    def of(cls, place: Place, results: Results) -> Self:
        method = place.method
        fields = method_fields(place, method.judgement)
        fields |= attrs.asdict(results.significance[method])
        return cls(**fields, metrics=method.metrics, against_vote=method.against_vote)


@attrs.frozen(kw_only=True)
class SuiteSummary(View):
    """The results of a suite. Scores and gains are fractions, and what is unknown is None.

    - `overall`: an `Overall` for each method, setting and feedback level, the baseline included.
    - `comparisons`: each pair of methods, against each other.
    - `mixes`: each method on each part of a mix, beside the same task run alone.
    - `paper`: the published scores that the suite quotes, if any, and the run's beside them.
    - `tasks`: each task's own `Summary`, by name.
    - `trial`: how this run departs from the suite, as with fewer samples. Empty if it does not.
    - `constants`: by task, the best score that one fixed answer gets.
    - `ceilings`: by model and task, the score of the baseline when it is given the hidden rules.
    - `notes`: what to know before trusting the numbers.
    - `cost`: the calls, tokens and dollars of the whole folder.
    - `out`, `suite`, `version`, `models`, `mock`, `finished`: the folder, and what ran.
    """

    out: str
    suite: str | None
    version: int | None
    models: tuple[str, ...]
    mock: bool
    finished: bool
    trial: tuple[str, ...]
    overall: tuple[Overall, ...]
    comparisons: tuple[Comparison, ...]
    constants: dict[str, float]
    ceilings: dict[str, dict[str, float]]
    mixes: tuple[MixedPart, ...]
    paper: Quoted | None
    tasks: dict[str, Summary]
    notes: tuple[str, ...]
    cost: Cost


def suite_summary(results: Results, tasks: dict[str, Summary]) -> SuiteSummary:
    return SuiteSummary(
        out=results.out,
        suite=results.suite.name if results.suite else None,
        version=results.suite.version if results.suite else None,
        models=results.models,
        mock=results.mock,
        finished=results.finished,
        trial=results.trial,
        overall=tuple(Overall.of(results.places[method], results) for method in results.overall),
        comparisons=tuple(map(Comparison.of, results.contrasts)),
        constants={task: constant.score for task, constant in results.constants.items()},
        ceilings=results.ceilings,
        mixes=tuple(results.mixes),
        paper=results.paper,
        tasks=tasks,
        notes=tuple(note.text for note in results.notes),
        cost=results.cost,
    )


def leaderboard_json(standings: Standings) -> dict[str, Any]:
    """What `acebench leaderboard --json` prints."""

    def row(place: Place) -> dict[str, Any]:
        entry = standings.entry_of(place.method)
        return {**plain(Overall.of(place, entry.results)), "entry": entry.name, "file": entry.file}

    def baseline(method: MethodResult) -> dict[str, Any]:
        return row(standings.entry_of(method).results.places[method])

    rankings = [
        {
            "setup": division.setup,
            "differs": list(division.differs),
            **plain(ranking.board),
            "places": [row(place) for place in ranking.places],
            "baseline": baseline(standings.baseline(ranking)),
        }
        for division in standings.divisions
        for ranking in division.rankings
    ]
    return {
        "suite": standings.suite,
        "version": standings.version,
        "rankings": rankings,
        "admitted": [entry.file for entry in standings.admitted],
        "refused": plain(standings.refused),
    }
