"""What may be ranked, and against what. No other module decides either."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import attrs

from acebench.results.marks import HEAD_START, MIXED_CODE, TAINTS, TUNED
from acebench.results.methods import MethodResult
from acebench.results.tasks import TaskResult

OTHER_SEEDS = "other seeds"
# With one of these marks, a score is no measure of the method.
_DISQUALIFYING = TAINTS | {
    "probe": "it is damaged on purpose",
    MIXED_CODE: "it ran with different code on different tasks",
}
# Among a user's own runs these are ranked apart. A public leaderboard has no place for them.
_NOT_ON_A_LEADERBOARD = {
    TUNED: "it was tuned on the test split",
    "warm-started": "it began from a saved state",
}

Start = Literal["cold", "warm-up", "warm start"]
Obstacles = dict[str, str]  # by mark, the reason why a method takes no rank


@attrs.frozen(kw_only=True)
class Board:
    """What methods must have in common to be ranked against each other, on the same setup."""

    tasks: tuple[str, ...]
    setting: str
    feedback: str | None
    window: int
    start: Start
    tuned: bool

    @property
    def conditions(self) -> list[str]:
        """Words for what sets it apart from the usual board of its setting and feedback level."""
        conditions = []
        if self.window > 1:
            conditions.append(f"window {self.window}")
        if self.start != "cold":
            conditions.append(f"after a {self.start}")
        if self.tuned:
            conditions.append("tuned on this split")
        return conditions


def board_of(method: MethodResult) -> Board:
    cells = [task.distinct_cell for task in method.by_task.values()]
    start: Start = "cold"
    if any(cell.warm_start for cell in cells) or HEAD_START in method.marks:
        start = "warm start"
    elif any(cell.warmup for cell in cells):
        start = "warm-up"
    return Board(
        tasks=method.tasks,
        setting=method.setting,
        feedback=method.feedback,
        window=max(cell.window for cell in cells),
        start=start,
        tuned=TUNED in method.marks,
    )


def disqualifying(method: MethodResult) -> Obstacles:
    return {mark: _DISQUALIFYING[mark] for mark in method.marks if mark in _DISQUALIFYING}


def obstacles(method: MethodResult) -> Obstacles:
    """All that keeps it from a rank, whatever its rivals. The gravest comes first."""
    reasons = disqualifying(method)
    for task in method.by_task.values():
        for row in task.rows:
            if reason := task.run.unreplayed.get(row.cell):
                reason = reason[0].lower() + reason[1:].removesuffix(".")
                reasons.setdefault("not replayed", reason)
    if method.is_ablation:
        reasons["ablation"] = "it is an ablation, run to show what a part adds"
    if len(method.tasks) > 1 and method.unfinished:
        reasons["unfinished"] = f"it has not finished {', '.join(method.unfinished)}"
    if seeds := {seed for task in method.by_task.values() for seed in _lacking_seeds(task)}:
        listed = ", ".join(map(str, sorted(seeds)))
        reasons[OTHER_SEEDS] = f"it has no finished cell for seed {listed}"
    return reasons


def with_obstacles(best_first: Iterable[MethodResult]) -> Iterator[tuple[MethodResult, Obstacles]]:
    """The methods of one board. Of one method's choices of options, only the best is ranked."""
    tuned = set()
    for method in best_first:
        reasons = obstacles(method)
        if TUNED in method.marks and not reasons:
            if (method.folder, method.method) in tuned:
                reasons[TUNED] = "only the best value of a sweep is ranked"
            tuned.add((method.folder, method.method))
        yield method, reasons


def may_be_compared(method: MethodResult, reasons: Obstacles) -> bool:
    """A pair uses only the seeds that both have, so a method that lacks some can be in one.

    The baseline and controls have no feedback level: they are what gains are measured from.
    """
    return bool(method.feedback) and method.score is not None and reasons.keys() <= {OTHER_SEEDS}


def leaderboard_obstacle(
    method: MethodResult, training: Mapping[str, tuple[int, bool]]
) -> str | None:
    """`training` has the epochs and warm-up that the suite gives it, on each task it must run."""
    if missing := [name for name in training if name not in method.finished]:
        return f"it has not finished {', '.join(missing)}"
    for name, task in method.by_task.items():
        if task.cell.learns and (task.cell.epochs, task.cell.warmup) != training[name]:
            return f"it had other epochs or warm-up than the suite gives it on {name}"
    marked = [_NOT_ON_A_LEADERBOARD[m] for m in method.marks if m in _NOT_ON_A_LEADERBOARD]
    return next(iter([*obstacles(method).values(), *marked]), None)


def _lacking_seeds(task: TaskResult) -> set[int]:
    """An earlier version's seeds count too, or a small edit would shed the unlucky ones."""
    first, run = task.rows[0], task.run
    if not first.feedback:
        return set()
    wanted = set(run.seeds)
    for row in run.scores.results.values():
        is_a_version = (row.label, row.feedback) == (first.label, first.feedback)
        is_begun = bool(run.scores.run.logs[row.cell].records)
        if is_a_version and is_begun and row.seed is not None and not run.as_entry:
            wanted.add(row.seed)
    wanted.update(row.seed for row in task.rows if row.seed is not None)
    return wanted - {row.seed for row in task.scored}
