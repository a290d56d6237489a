"""Admitted entries of one suite, ranked within each setup and feedback level."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from acebench.canonical import dumps, plain
from acebench.results.comparable import model_terms, served_terms
from acebench.results.comparisons import corrected
from acebench.results.overall import Line, Overall
from acebench.results.suite import Together


@attrs.frozen(kw_only=True, eq=False)
class Admitted:
    """`rivals` are its lines that may take a rank, and `unranked` says why the others may not."""

    file: str
    name: str
    notes: str
    results: Together
    rivals: Sequence[Line]
    unranked: Sequence[str]

    @property
    def setup(self) -> dict[str, Any]:
        """What entries must share to be ranked together. A model is known by its served name."""
        terms: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for each in self.results.runs:
            run = each.scores.run
            agent = run.config.experiment.agent
            own = dict(model_terms(run)) | {"agent": agent.name, "agent.code": agent.code}
            own |= {f"agent.{key}": value for key, value in agent.options.items()}
            served = dict(served_terms(run))
            own |= {kind.removeprefix("served "): name for kind, name in served.items()}
            for name, value in own.items():
                if value not in (None, "", {}):
                    terms[name][each.task] = value
        return {name: _one_or_each(by_task) for name, by_task in sorted(terms.items())}


@attrs.frozen(kw_only=True)
class Place(Overall):
    """An entry's method in a ranking. It is `tied` if it shares its rank."""

    entry: str
    file: str
    rank: int
    tied: bool


@attrs.frozen(kw_only=True)
class Ranking:
    """`places` are in the order of their scores."""

    setup: dict[str, Any]
    setting: str
    feedback: str
    tasks: tuple[str, ...]
    places: tuple[Place, ...]


@attrs.frozen(kw_only=True)
class Refused:
    file: str
    reasons: tuple[str, ...]


@attrs.frozen(kw_only=True)
class Standings:
    """What `acebench leaderboard` finds. `admitted` has the entries' file names."""

    suite: str
    version: int
    rankings: tuple[Ranking, ...]
    admitted: tuple[str, ...]
    refused: tuple[Refused, ...]

    def to_json(self) -> dict[str, Any]:
        return dict(plain(self))


def rankings(entries: Sequence[Admitted]) -> Iterator[Ranking]:
    boards: defaultdict[tuple[str, str, str], dict[Line, Admitted]] = defaultdict(dict)
    for entry in entries:
        setup = dumps(entry.setup)
        for line in entry.rivals:
            boards[setup, line.first.setting, str(line.first.feedback)][line] = entry
    for (_, setting, feedback), board in sorted(boards.items()):
        line, entry = next(iter(board.items()))
        yield Ranking(
            setup=entry.setup,
            setting=setting,
            feedback=feedback,
            tasks=line.tasks,
            places=tuple(_places(board)),
        )


def _places(board: Mapping[Line, Admitted]) -> Iterator[Place]:
    """A rank is one more than the number of rivals that are clearly better.

    It is never better than that of a higher score. Under three seeds, only equal scores tie.
    """
    rows = {line: line.overall() for line in board}
    scores = {line: round(row.score or 0.0, 12) for line, row in rows.items()}
    best_first = sorted(board, key=lambda line: -scores[line])
    pairs = [(a, b) for a, b in itertools.combinations(best_first, 2) if scores[a] > scores[b]]
    if best_first[0].has_seeds_for_a_verdict:
        judged = corrected(pairs, lambda pair, alpha: pair[0].minus(pair[1], alpha))
        pairs = [pair for pair in pairs if judged[pair].verdict == "better"]
    beaten = [sum(loser is line for _, loser in pairs) for line in best_first]
    ranks = [1 + count for count in itertools.accumulate(beaten, max)]
    for line, rank in zip(best_first, ranks, strict=True):
        yield Place(
            **attrs.asdict(rows[line], recurse=False),
            entry=board[line].name,
            file=board[line].file,
            rank=rank,
            tied=ranks.count(rank) > 1,
        )


def _one_or_each(by_task: Mapping[str, Any]) -> Any:
    values = list(by_task.values())
    return values[0] if all(each == values[0] for each in values) else dict(by_task)
