"""The rank rule. A run, a suite, `compare` and a leaderboard all rank by it."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from acebench.results import eligibility
from acebench.results.contrasts import Contrast, every_pair
from acebench.results.eligibility import Board, Obstacles
from acebench.results.methods import MethodResult

_DIGITS = 12  # scores that differ only further down are equal


@attrs.frozen(kw_only=True)
class Place:
    """A method on its board. It is `tied` if it shares its rank.

    One with no feedback level has no rank, and neither has one with `obstacles`.
    """

    method: MethodResult
    board: Board
    rank: int | None
    tied: bool
    obstacles: Obstacles

    @property
    def unranked(self) -> str | None:
        """Why it has no rank, if it is a rival at all."""
        return next(iter(self.obstacles.values()), None) if self.method.feedback else None


@attrs.frozen(kw_only=True)
class Ranking:
    """`places` has the ranked methods, best first, and then the others."""

    board: Board
    places: tuple[Place, ...]
    contrasts: tuple[Contrast, ...]

    @property
    def ranked(self) -> list[Place]:
        return [place for place in self.places if place.rank]

    def contrast(self, first: MethodResult, second: MethodResult) -> Contrast | None:
        return next((c for c in self.contrasts if c.first is first and c.second is second), None)


def rankings(methods: Iterable[MethodResult]) -> list[Ranking]:
    """One for each board. The methods must be of comparable runs."""
    by_board = defaultdict(list)
    for method in methods:
        by_board[eligibility.board_of(method)].append(method)
    return [_ranking(board, rivals) for board, rivals in by_board.items()]


def same_score(first: MethodResult, second: MethodResult) -> bool:
    return _rounded_score(first) == _rounded_score(second)


def _ranking(board: Board, methods: Sequence[MethodResult]) -> Ranking:
    best_first = sorted(methods, key=_rounded_score, reverse=True)
    obstacles = dict(eligibility.with_obstacles(best_first))
    compared = [m for m in best_first if eligibility.may_be_compared(m, obstacles[m])]
    contrasts = every_pair(compared)
    ranks = _ranks([method for method in compared if not obstacles[method]], contrasts)
    places = [
        Place(
            method=method,
            board=board,
            rank=ranks.get(method),
            tied=list(ranks.values()).count(ranks.get(method, 0)) > 1,
            obstacles=obstacles[method],
        )
        for method in sorted(best_first, key=lambda method: method not in ranks)
    ]
    return Ranking(board=board, places=tuple(places), contrasts=tuple(contrasts))


def _ranks(
    best_first: Sequence[MethodResult], contrasts: Iterable[Contrast]
) -> dict[MethodResult, int]:
    """A rank is one more than the number of rivals that are clearly better.

    It is never better than that of a higher score. Where two have too few seeds for a verdict, the
    higher score counts as better.
    """
    verdicts = {(pair.first, pair.second): pair.judgement.verdict for pair in contrasts}
    better_rivals = dict.fromkeys(best_first, 0)
    for higher, lower in itertools.combinations(best_first, 2):
        if not same_score(higher, lower) and verdicts.get((higher, lower)) in (None, "better"):
            better_rivals[lower] += 1
    ranks: dict[MethodResult, int] = {}
    rank = 1
    for _, group in itertools.groupby(best_first, key=_rounded_score):
        equals = list(group)
        rank = max(rank, *(1 + better_rivals[method] for method in equals))
        ranks |= dict.fromkeys(equals, rank)
    return ranks


def _rounded_score(method: MethodResult) -> float:
    return -1.0 if method.score is None else round(method.score, _DIGITS)
