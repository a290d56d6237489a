"""Whether a cell's steps are the protocol's: each sample once, in order, predicted first."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from acebench.protocol.order import Split
from acebench.protocol.stream import Position, Stream
from acebench.runlog.config import Cell
from acebench.runlog.records import Prediction, Step, Update
from acebench.verification.findings import Finding, failed, name_step

Splits = Mapping[str, Split]
_Key = tuple[type[Step], str, int, str]  # the kind of step, its phase, epoch and task


@attrs.frozen
class _Due:
    """A step that the cell must make. Steps that share a `turn` may run side by side."""

    at: Position
    turn: int


def check_order(
    cell: Cell, steps: Sequence[Step], splits: Splits, *, finished: bool
) -> Iterator[Finding]:
    due = _due(Stream(cell, splits), fits=any(not step.task for step in steps))
    yield from _unexpected(due, steps)
    if finished:
        if cell.trains and not (splits.get("train") and splits["train"].samples):
            yield failed("SCORE-1", "the run holds no train samples.")
        yield from _missing(due, steps)
    yield from _sequence(due, steps)


def _due(stream: Stream, *, fits: bool) -> dict[_Key, _Due]:
    """A fit is one update, from no task."""
    turns: list[tuple[type[Step], list[Position]]] = []
    if fits and stream.cell.trains:
        turns += [(Update, [Position("train", epoch)]) for epoch in range(stream.cell.epochs)]
    for batch in stream.batches(train=stream.cell.trains and not fits):
        if batch.action == "update":
            turns += [(Update, [at]) for at, _ in batch.steps]
        else:
            turns.append((Prediction, [at for at, _ in batch.steps]))
    return {
        (kind, at.phase, at.epoch, at.task): _Due(at, turn)
        for turn, (kind, places) in enumerate(turns)
        for at in places
    }


def _key(step: Step) -> _Key:
    return type(step), step.phase, step.epoch, step.task


def _unexpected(due: Mapping[_Key, _Due], steps: Sequence[Step]) -> Iterator[Finding]:
    passes = {(phase, epoch) for _, phase, epoch, _ in due}
    learning = {phase for kind, phase, _, _ in due if kind is Update}
    seen = set()
    for step in steps:
        if (step.phase, step.epoch) not in passes:
            yield failed("FREEZE-1", "the cell's settings have no such phase or epoch.", step)
        elif isinstance(step, Update) and step.phase not in learning:
            yield failed("FREEZE-1", "an update was made while the state was frozen.", step)
        elif _key(step) not in due:
            rule = "FREEZE-1" if step.phase == "train" else "SCORE-1"
            yield failed(rule, f"the task is not one of the {step.phase} samples.", step)
        elif _key(step) in seen:
            verb = "scored" if isinstance(step, Prediction) else "learned from"
            yield failed("SCORE-1", f"the sample is {verb} twice.", step)
        seen.add(_key(step))


def _missing(due: Mapping[_Key, _Due], steps: Sequence[Step]) -> Iterator[Finding]:
    logged = set(map(_key, steps))
    for key, step in due.items():
        if key not in logged:
            name = name_step(*attrs.astuple(step.at))
            finding = failed("SCORE-1", f"{name} has no {key[0].__name__.lower()}.")
            yield attrs.evolve(finding, step=step.at.index)


def _sequence(due: Mapping[_Key, _Due], steps: Sequence[Step]) -> Iterator[Finding]:
    predicted, last = set(), None
    for step in steps:
        key, own = (step.phase, step.epoch, step.task), due[_key(step)]
        if isinstance(step, Prediction):
            predicted.add(key)
        if step.index != own.at.index:
            message = f"the seed's order has this task at step {own.at.index + 1}."
            yield failed("ORDER-2", message, step)
        elif step.task and key not in predicted:
            yield failed("ORDER-1", "the update comes before the prediction.", step)
        elif last is not None and own.turn < due[_key(last)].turn:
            rule = "ORDER-2" if step.phase == last.phase else "FREEZE-1"
            yield failed(rule, f"it comes after {last.phase} step {last.index + 1}.", step)
        last = step
