"""A leaderboard: the admitted entries of one suite, ranked within each setup."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import digest
from acebench.results.comparable import Terms, agent_terms, alike, differing, model_terms
from acebench.results.methods import MethodResult
from acebench.results.ranking import Ranking, rankings
from acebench.results.summary import Results
from acebench.runlog.config import BASELINE


@attrs.frozen(kw_only=True, eq=False)
class Admitted:
    """`rivals` are its methods that take a rank, and `unranked` says why the others do not.

    It lies at `path`. With `has_code`, it brings methods or an agent of its own.
    """

    path: Path
    name: str
    notes: str
    results: Results
    rivals: Sequence[MethodResult]
    unranked: Sequence[str]
    has_code: bool = False

    @property
    def file(self) -> str:
        return self.path.name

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
    """The rankings of the entries that share a `setup`.

    It `differs` in some of its terms from the other divisions of the same model.
    """

    setup: Terms
    differs: Sequence[str]
    rankings: Sequence[Ranking]


@attrs.frozen(kw_only=True, eq=False)
class Standings:
    """`licences` are the datasets' caveats that keep the entries' texts off the site."""

    suite: str
    version: int
    admitted: Sequence[Admitted]
    refused: Sequence[Refused]
    licences: Sequence[str] = ()

    @functools.cached_property
    def divisions(self) -> list[Division]:
        """An entry is in each one that it fits: with no embedder, it meets those with any."""
        setups = {entry: _flat(entry.terms) for entry in self.admitted}
        groups = [alike({e: setups[e] for e in group} | setups)[0] for group in alike(setups)]
        divisions = []
        for entries in groups:
            boards = rankings(method for entry in entries for method in entry.rivals)
            boards.sort(key=lambda ranking: (ranking.board.setting, str(ranking.board.feedback)))
            setup = setup_of(entries)
            others = [e for e in self.admitted if setup_of([e])["model"] == setup["model"]]
            differs = _differing(entries, others)
            divisions.append(Division(setup=setup, differs=differs, rankings=boards))
        return sorted(divisions, key=lambda division: str(division.setup["model"]))

    def entry_of(self, method: MethodResult) -> Admitted:
        return next(entry for entry in self.admitted if method in entry.results.methods)

    def baselines(self, ranking: Ranking) -> list[MethodResult]:
        """Each entry runs its own. The lowest comes first."""
        entries = dict.fromkeys(self.entry_of(place.method) for place in ranking.places)
        baselines = [
            method
            for entry in entries
            for method in entry.results.overall
            if (method.method, method.setting) == (BASELINE, ranking.board.setting)
        ]
        return sorted(baselines, key=lambda method: method.score or 0)

    def baseline(self, ranking: Ranking) -> MethodResult:
        """The median one."""
        baselines = self.baselines(ranking)
        return baselines[len(baselines) // 2]


def _differing(entries: Sequence[Admitted], others: Sequence[Admitted]) -> list[str]:
    names = (
        name
        for entry, other in itertools.product(entries, others)
        for task, terms in entry.terms.items()
        for name in differing(terms, other.terms.get(task, {}))
    )
    distinct = dict.fromkeys(names)
    return [n for n in distinct if not (n.startswith("served ") and n.split()[1] in distinct)]


def pack_name(file: str) -> str:
    """On the site. The digest keeps apart names that differ only in what an address cannot hold."""
    words = re.sub("[^a-z0-9]+", "-", Path(file).stem.lower())[:40].strip("-")
    return f"{words or 'entry'}-{digest(file)[:8]}.zip"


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
