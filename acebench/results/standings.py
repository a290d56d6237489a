"""A leaderboard: the admitted entries of one suite, ranked within each setup."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from acebench.results.comparable import Terms, agent_terms, alike, model_terms
from acebench.results.methods import MethodResult
from acebench.results.ranking import Ranking, rankings
from acebench.results.summary import Results


@attrs.frozen(kw_only=True, eq=False)
class Admitted:
    """`rivals` are its methods that take a rank, and `unranked` says why the others do not."""

    file: str
    name: str
    notes: str
    results: Results
    rivals: Sequence[MethodResult]
    unranked: Sequence[str]

    @functools.cached_property
    def terms(self) -> dict[str, Terms]:
        """By task, what the suite leaves to the entrant: the model and the agent."""
        runs = {run.name: run.scores.run for run in self.results.runs}
        return {task: model_terms(run) | agent_terms(run) for task, run in runs.items()}


@attrs.frozen(kw_only=True)
class Refused:
    file: str
    reasons: tuple[str, ...]


@attrs.frozen(kw_only=True)
class Division:
    """The rankings of the entries that share a `setup`."""

    setup: Terms
    rankings: Sequence[Ranking]


@attrs.frozen(kw_only=True, eq=False)
class Standings:
    suite: str
    version: int
    admitted: Sequence[Admitted]
    refused: Sequence[Refused]

    @functools.cached_property
    def divisions(self) -> list[Division]:
        divisions = []
        for entries in alike({entry: _flat(entry.terms) for entry in self.admitted}):
            boards = rankings(method for entry in entries for method in entry.rivals)
            boards.sort(key=lambda ranking: (ranking.board.setting, str(ranking.board.feedback)))
            divisions.append(Division(setup=setup_of(entries), rankings=boards))
        return sorted(divisions, key=lambda division: str(division.setup["model"]))

    def entry_of(self, method: MethodResult) -> Admitted:
        return next(entry for entry in self.admitted if method in entry.rivals)


def setup_of(entries: Sequence[Admitted]) -> Terms:
    """For people: each term that is set, with one value, or else with one for each task."""
    by_term: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for entry in entries:
        for task, terms in entry.terms.items():
            for name, value in terms.items():
                is_repeat = name.startswith("served ") and terms.get(name.split()[1]) == value
                if value not in (None, "", {}) and not is_repeat:
                    by_term[name][task] = value
    return {name: _one_or_all(by_task) for name, by_task in sorted(by_term.items())}


def _flat(by_task: Mapping[str, Terms]) -> Terms:
    return {f"{task}/{name}": v for task, terms in by_task.items() for name, v in terms.items()}


def _one_or_all(by_task: Mapping[str, Any]) -> Any:
    first, *others = by_task.values()
    return first if all(value == first for value in others) else dict(by_task)
