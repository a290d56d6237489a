"""What a run tells the check that comes before it, and what it hears back."""

from collections.abc import Sequence
from typing import Literal, Self

import attrs

from acebench.execution.cell import Shared
from acebench.execution.guard import Policy
from acebench.execution.hosts import Placement
from acebench.runlog.config import Cell


@attrs.frozen(kw_only=True)
class Conditions:
    """What a method will meet: sizes only, never a sample. The defaults are a demanding run's.

    `stream` is the most samples that it learns from in a pass.
    """

    placement: Placement
    policy: Policy = attrs.Factory(Policy)
    stream: int = 110
    input_chars: int = 2000
    epochs: int = 2
    window: int = 3
    embedder: bool = True

    @classmethod
    def of_runs(cls, cells: Sequence[Cell], placement: Placement, runs: Sequence[Shared]) -> Self:
        splits = [split.samples for shared in runs for split in shared.splits.values()]
        return cls(
            placement=placement,
            policy=runs[0].policy,
            stream=max(map(len, splits)),
            input_chars=max(len(sample.task.input) for split in splits for sample in split),
            epochs=max(cell.epochs for cell in cells),
            window=max(cell.window for cell in cells),
            embedder=runs[0].models.embedder is not None,
        )


@attrs.frozen(kw_only=True)
class Prechecked:
    """A stateful method that is not `repeatable` still runs, and its results are marked."""

    status: Literal["passed", "inconclusive"]
    repeatable: bool = True
