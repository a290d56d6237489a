"""A method against the vote: what its tokens would have earned, had they gone on sampling."""

from collections.abc import Sequence
from statistics import fmean

import attrs

from acebench.results.logged import samplings_of
from acebench.results.stats import Interval, Verdict
from acebench.results.verdicts import Cause, Matched, judge_together
from acebench.runlog.config import VOTE
from acebench.runlog.reader import Run

_LEEWAY = 1.25


@attrs.frozen(kw_only=True)
class BesideVote:
    """A method's cells and their votes, on one task. Tokens are one seed's."""

    matched: Matched
    samplings: int
    tokens: float
    vote_tokens: float

    @property
    def is_unequal(self) -> bool:
        """Samplings come whole, and vary in length, so no vote matches exactly."""
        return self.tokens > self.vote_tokens * max(_LEEWAY, 1 + 1 / self.samplings)


@attrs.frozen(kw_only=True)
class AgainstVote:
    """The method's score minus the vote's. Tokens are one seed's, without retests and transfer.

    It is `unequal`, and has no verdict, if the vote spent clearly less. Over several
    tasks, `samplings` is their mean.
    """

    vote_score: float
    difference: float | None
    difference_interval: Interval | None
    verdict: Verdict | None
    verdict_cause: Cause | None
    samplings: float
    tokens: float
    vote_tokens: float
    unequal: bool

    def without_verdict(self) -> "AgainstVote":
        return attrs.evolve(self, difference_interval=None, verdict=None, verdict_cause=None)


def largest_votes(run: Run) -> dict[int | None, str]:
    """By seed, the finished cells of the vote with the most samplings.

    A folder gets another vote whenever a costlier method is added to it.
    """
    votes = [log.cell for log in run.logs.values() if log.cell.method == VOTE and log.finished]
    largest = max(votes, key=samplings_of, default=None)
    return {cell.seed: cell.id for cell in votes if largest and cell.title == largest.title}


def against_vote(tasks: Sequence[BesideVote]) -> AgainstVote:
    """The vote stands where the baseline does, so a lead over it must survive the same doubts."""
    judgement = judge_together([task.matched for task in tasks])
    result = AgainstVote(
        vote_score=fmean(_vote_score(task.matched) for task in tasks),
        difference=judgement.gain,
        difference_interval=judgement.interval,
        verdict=judgement.verdict,
        verdict_cause=judgement.cause,
        samplings=fmean(task.samplings for task in tasks),
        tokens=sum(task.tokens for task in tasks),
        vote_tokens=sum(task.vote_tokens for task in tasks),
        unequal=any(task.is_unequal for task in tasks),
    )
    return result.without_verdict() if result.unequal else result


def _vote_score(matched: Matched) -> float:
    return fmean(score for vote in matched.theirs for score in vote.by_task.values())
