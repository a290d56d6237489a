"""What a run is likely to cost: each cell's rehearsal, carried on to the cell's full length."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import attrs

from acebench.errors import Error
from acebench.experiment.cells import Job
from acebench.experiment.equal_cost import samplings_to_match
from acebench.experiment.plan import Plan
from acebench.experiment.rehearsal import ACTIONS, RIGHT, Rehearsal, Step, rehearse
from acebench.models.backends.models import ChosenModel
from acebench.models.backends.providers import thinks_unasked
from acebench.models.backends.typical import LESSON_TOKENS, REPLY_TOKENS
from acebench.runlog.config import BASELINE
from acebench.runlog.records import Answered, Usage, Via

_THINKING_TOKENS = 600
_HIT_RATE, _LEAST_CACHED = 0.9, 1024
_LARGEST_CONTEXT = 100_000  # tokens, for a method that has no option `max_tokens`
_PLAIN_CALL = Usage(input_tokens=1000, output_tokens=REPLY_TOKENS)
_MOST_PRICED = 200  # steps of a phase, or calls of a fit, that stand for all
ASSUMPTION = (
    f"The likely figures come from a rehearsal on a mock model. It gets {RIGHT:.0%} right, replies "
    f"in {REPLY_TOKENS} tokens, learns {LESSON_TOKENS} tokens a step, and takes {ACTIONS} actions "
    "in an environment that names no number of its own. A model that thinks is given "
    f"{_THINKING_TOKENS} more tokens a call. Long thinking costs several times as much, so cap "
    "the run with --max-cost."
)

_Weighted = tuple[Via, Usage | None, float]  # a call, and how many such there are


@attrs.frozen(kw_only=True)
class Likely:
    """Methods that are `unrehearsed` count as the baseline.

    `dollars` are None unless every call has a price, and `known_dollars` are for those that do.
    The figures include a vote of so many `vote_samplings`, if one was asked for.
    """

    calls: int
    dollars: float | None
    known_dollars: float
    unrehearsed: tuple[str, ...]
    vote_samplings: int


def likely_cost(plan: Plan, done: Mapping[str, int]) -> Likely:
    """`done` has, by cell, the predictions that the run folder holds already."""
    jobs = [job for job in plan.jobs if done.get(job.cell.id, 0) < plan.least_rollouts(job)]
    baseline = next(job for job in plan.jobs if job.cell.method == BASELINE)
    rehearsals: dict[tuple[str, str | None], Rehearsal | None] = {}

    def rehearsed(job: Job) -> Rehearsal | None:
        key = job.cell.title, job.cell.feedback
        if key not in rehearsals:
            try:
                rehearsals[key] = rehearse(plan, job)
            except Error:
                rehearsals[key] = None
        return rehearsals[key]

    def calls_of(job: Job, done: int) -> list[_Weighted]:
        left = plan.least_rollouts(job) - done
        if rehearsal := rehearsed(job):
            return list(_calls_of(plan, job, rehearsal, done))
        if plain := rehearsed(baseline):
            return list(_phase(plain.test, range(left), _Growth(), 0))
        return [("model", _PLAIN_CALL, left)]  # the agent itself cannot be played

    calls = [call for job in jobs for call in calls_of(job, done.get(job.cell.id, 0))]
    samplings = 0
    if plan.options.equal_cost and jobs:
        plain = calls_of(baseline, 0)
        costliest = max(
            _all_tokens(calls_of(job, 0)) for job in plan.jobs if plan.least_rollouts(job)
        )
        votes = sum(job.cell.method == BASELINE for job in plan.jobs)
        samplings = samplings_to_match(costliest, _all_tokens(plain))
        calls += [(via, usage, count * samplings * votes) for via, usage, count in plain]
    models = plan.shared.models.by_via
    prices = [(_dollars(models[via], usage), count) for via, usage, count in calls if usage]
    dollars = sum((price or 0) * count for price, count in prices)
    return Likely(
        calls=round(sum(count for _, _, count in calls)),
        dollars=None if any(price is None for price, _ in prices) else round(dollars, 4),
        known_dollars=round(dollars, 4),
        unrehearsed=tuple(dict.fromkeys(key[0] for key in rehearsals if not rehearsals[key])),
        vote_samplings=samplings,
    )


@attrs.frozen
class _Growth:
    """Tokens of context that an update adds, up to `most`.

    `slopes` has, by role, how many tokens of its prompt, shared start and reply each token adds.
    """

    a_step: float = 0.0
    most: float = 0.0
    slopes: Mapping[str, Sequence[int]] = attrs.Factory(dict)

    def usage(self, call: Answered, step: Step, more_updates: int) -> Usage | None:
        """The call's tokens, had so many more updates come before its step."""
        if (usage := _tokens(call)) is None:
            return None
        added = max(0.0, min(self.a_step * more_updates, self.most - step.context))
        slopes = self.slopes.get(call.call.role, (0, 0, 0))
        sent, shared, made = (
            round(n + added * k) for n, k in zip(_counts(usage), slopes, strict=True)
        )
        return Usage(input_tokens=sent, cached_tokens=min(sent, shared), output_tokens=made)


def _calls_of(plan: Plan, job: Job, rehearsal: Rehearsal, done: int) -> Iterator[_Weighted]:
    cell, sizes = job.cell, {use: len(s.samples) for use, s in plan.shared.splits.items()}
    is_online = cell.learns and cell.setting == "online"
    growth = _growth(plan, job, rehearsal.test if is_online else rehearsal.train)
    if not done:
        for fit, epochs in zip(rehearsal.fits, (1, cell.epochs - 1), strict=False):
            priced = fit[:: math.ceil(len(fit) / _MOST_PRICED)]
            weight = epochs * len(fit) / len(priced)
            yield from ((answer.call.via, _tokens(answer), weight) for answer in priced)
    train = cell.epochs * sizes["train"] if rehearsal.train else 0
    yield from _phase(rehearsal.train, range(done, train), growth, 0, learns=True)
    ahead = train - len(rehearsal.train)
    tested = range(max(0, done - train), sizes["test"])
    yield from _phase(rehearsal.test, tested, growth, ahead, learns=is_online)
    frozen = [
        attrs.evolve(step, calls=[c for c in step.calls if c.call.where.stage != "update"])
        for step in rehearsal.test[-1:]
    ]
    ahead += sizes["test"] - len(rehearsal.test) if is_online else 0
    retests = plan.least_rollouts(job) - train - sizes["test"]  # with the transfer split
    yield from _phase(frozen, range(max(0, done - train - sizes["test"]), retests), growth, ahead)


def _phase(
    steps: Sequence[Step], wanted: range, growth: _Growth, ahead: int, *, learns: bool = False
) -> Iterator[_Weighted]:
    """The `wanted` steps' calls. The real cell begins the phase `ahead` by so many updates."""
    picked = wanted[:: math.ceil(len(wanted) / _MOST_PRICED) or 1]
    later = itertools.cycle(range(len(steps) // 2, len(steps)))
    for index in picked:
        like = index if index < len(steps) else next(later)
        more_updates = ahead + (index - like if learns else 0)
        for call in steps[like].calls:
            usage = growth.usage(call, steps[like], more_updates)
            yield call.call.via, usage, len(wanted) / len(picked)


def _growth(plan: Plan, job: Job, steps: Sequence[Step]) -> _Growth:
    """A context that is picked anew for each task goes up and down, and a full one stays."""
    sizes = [step.context for step in steps[len(steps) // 2 :]]
    changes = [after - before for before, after in itertools.pairwise(sizes)]
    falls = sum(change < 0 for change in changes)
    if sum(changes[-6:]) <= 0 or falls > len(changes) / 8:
        return _Growth()
    points = defaultdict[str, list[tuple[float, ...]]](list)
    for step in steps:
        for call in step.calls:
            if usage := _tokens(call):
                points[call.call.role].append((step.context, *_counts(usage)))
    slopes = {}
    for role, rows in points.items():
        contexts, *columns = zip(*rows, strict=True)
        if len(set(contexts)) > 1:
            fits = (statistics.linear_regression(contexts, column) for column in columns)
            slopes[role] = [max(0, round(fit.slope)) for fit in fits]
    most = (job.cell.defaults | job.cell.options).get("max_tokens")
    window = plan.shared.models.main.options.context_window
    if not isinstance(most, int):  # one that has the option, unset, fills what window there is
        most = window if window and "max_tokens" in job.cell.defaults else _LARGEST_CONTEXT
    return _Growth(statistics.fmean(changes), min(most, window or most), slopes)


def _all_tokens(calls: Sequence[_Weighted]) -> float:
    return sum((u.input_tokens + u.output_tokens) * count for _, u, count in calls if u)


def _tokens(call: Answered) -> Usage | None:
    return None if call.call.via == "embedder" else call.reply.usage


def _counts(usage: Usage) -> tuple[int, int, int]:
    return usage.input_tokens, usage.cached_tokens, usage.output_tokens


def _dollars(model: ChosenModel, usage: Usage) -> float | None:
    """Of a shared start, most is read from the cache, and the rest is written to it."""
    shared = usage.cached_tokens if usage.cached_tokens >= _LEAST_CACHED else 0
    read = round(shared * _HIT_RATE)
    made = usage.output_tokens + (_THINKING_TOKENS if thinks_unasked(model.name) else 0)
    made = min(made, model.options.max_tokens or made)
    return model.dollars(
        attrs.evolve(
            usage, cached_tokens=read, cache_write_tokens=shared - read, output_tokens=made
        )
    )
