"""The meters of one command, which share its limit on calls in flight."""

import functools
from collections.abc import Callable
from typing import cast

from acebench.canonical import dumps
from acebench.models.backends.models import Models
from acebench.models.budget import Spending
from acebench.models.meter import Meter, Slots
from acebench.runlog.records import JUDGE


class Meters:
    """Runs with the same models share a meter, so that a local model is loaded once."""

    def __init__(self, concurrency: int) -> None:
        self._slots = Slots(concurrency)
        self._made: dict[str, Callable[[Spending], Meter]] = {}

    def connect(self, models: Models) -> Callable[[Spending], Meter]:
        """From a budget to the meter. What is wrong with the models is refused at once."""
        if (key := dumps(models)) not in self._made:
            backends = models.backends()
            meter = functools.partial(
                Meter,
                backends,
                slots=self._slots,
                options=models.main.options,
                judge_options=models.by_via.get(JUDGE, models.main).options,
                settle=models.settle,
            )
            self._made[key] = cast(Callable[[Spending], Meter], functools.cache(meter))
        return self._made[key]
