"""What a cell's records say, before anything is added up."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import get_args

from acebench.models.health_checks import HEALTH_ROLE
from acebench.protocol.feedback import GRADER_FAILURE
from acebench.protocol.order import stored_splits
from acebench.protocol.stream import Batch, Position, Stream
from acebench.runlog.config import VOTE, Cell
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Phase, Prediction, Rollout, Step, StepKey

StepId = tuple[str, int, str]  # a step's phase, epoch and task
_PHASES = get_args(Phase)


def step_id(step: Step | StepKey | Position) -> StepId:
    """What the records of one step share."""
    return step.phase, step.epoch, step.task


def batches_of(run: Run, cell: Cell, *, train: bool) -> Iterator[Batch]:
    return Stream(cell, stored_splits(run)).batches(train=train)


def predictions_in_order(run: Run, log: CellLog) -> list[Prediction]:
    """In the protocol's order. The journal's may differ, since samples are solved side by side."""
    made = sorted(log.of(Prediction), key=lambda p: (_PHASES.index(p.phase), p.epoch, p.index))
    if "retest" not in run.config.splits:
        return made
    batches = (b for b in batches_of(run, log.cell, train=False) if b.action != "update")
    steps = (position for batch in batches for position, _ in batch.steps)
    places = {step_id(position): place for place, position in enumerate(steps)}
    return sorted(made, key=lambda prediction: places.get(step_id(prediction), -1))


def models_asked(run: Run) -> dict[str, str]:
    """Each model name that a library asked the gateway for, with the one that answered."""
    experiment = run.config.experiment
    served = defaultdict(set)
    for answer in (answer for log in run.logs.values() for answer in log.of(Answered)):
        if answer.call.asked and answer.reply.failure is None:
            named = experiment.embedder if answer.call.via == "embedder" else experiment.model.name
            served[answer.call.asked].add(answer.reply.served or str(named))
    return {name: " and ".join(sorted(served[name])) for name in sorted(served)}


def rollouts_of(log: CellLog) -> list[Rollout]:
    """Each attempt by the agent, once. If one was logged twice, the later record holds."""
    return list({rollout.where: rollout for rollout in log.of(Rollout)}.values())


def is_scored(rollout: Rollout) -> bool:
    """A retry is not, and neither is one of a vote's samplings."""
    return rollout.where.stage == "solve" and not rollout.where.attempt


def scored_rollouts(log: CellLog, phase: str) -> dict[str, Rollout]:
    """By task id. The phase must be one that asks each sample once."""
    rollouts = filter(is_scored, log.of(Rollout))
    return {rollout.where.task: rollout for rollout in rollouts if rollout.where.phase == phase}


def scores_of(log: CellLog, phase: str, epoch: int = 0) -> dict[str, float]:
    return {p.task: p.score for p in log.of(Prediction) if (p.phase, p.epoch) == (phase, epoch)}


def samplings_of(cell: Cell) -> int:
    """How often it answers each sample."""
    return int((cell.defaults | cell.options)["samples"]) if cell.method == VOTE else 1


def failures_of(log: CellLog, phase: str, epoch: int = 0) -> tuple[frozenset[str], frozenset[str]]:
    """The tasks that failed or were cut off, and those that may be the server's fault alone.

    A vote is cut off if most of its samplings are.
    """
    made = (p for p in log.of(Prediction) if (p.phase, p.epoch) == (phase, epoch))
    errors = {prediction.task: prediction.error for prediction in made if prediction.error}
    settled = {task for task, error in errors.items() if error in ("server", GRADER_FAILURE)}
    cut_off = set()
    for answered in log.of(Answered):
        where = answered.call.where
        reply = answered.reply
        if (where.phase, where.epoch) != (phase, epoch) or answered.call.role == HEALTH_ROLE:
            continue
        if where.stage == "solve" and reply.cut_off:
            cut_off.add(where)
        elif where.stage == "recall" and reply.failure == "empty" and not reply.cut_off:
            settled.add(where.task)
    counts = Counter(where.task for where in cut_off)
    mostly_cut_off = (task for task, count in counts.items() if 2 * count > samplings_of(log.cell))
    return frozenset([*errors, *mostly_cut_off]), frozenset(settled)
