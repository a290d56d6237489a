"""Loading, checking and limiting the splits that a run needs, before any paid call."""

import contextlib
import itertools
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from acebench.contracts import Sample
from acebench.errors import MissingSplit, PluginError, UsageError
from acebench.experiment.options import Options
from acebench.loading.traits import repeated_id, validate_samples
from acebench.protocol.order import Split, limited
from acebench.protocol.periods import checked_periods, retest_periods
from acebench.runlog.config import SCORED, SplitInfo, samples_digest

_OVER_THE_LIMIT = "The %s split has %d periods, and a limit keeps each, so %d samples are used."

logger = logging.getLogger("acebench")


class Splits:
    """`splits` and `infos` hold what has been loaded so far, by use."""

    def __init__(self, name: str, dataset: Any, options: Options) -> None:
        self._name, self._dataset, self._options = name, dataset, options
        self.splits: dict[str, Split] = {}
        self.infos: dict[str, SplitInfo] = {}
        self._load("test", options.split, options.limit)
        if self.splits["test"].periods and options.split == "test":
            with contextlib.suppress(MissingSplit):
                self._load("retest", "retest", options.limit)
        if options.transfer is not None:
            if options.transfer == options.split:
                raise UsageError(f"--transfer needs another split than {options.split!r}.")
            self._load("transfer", options.transfer, options.limit)

    def require(self, use: str) -> None:
        """Load train or dev, to learn from."""
        if use in (self._options.split, self._options.transfer):
            raise MissingSplit(f"The {use} split is being scored, so nothing may learn from it.")
        if use not in self.splits:
            self._load(use, use, self._options.train_limit)

    def has(self, use: str) -> bool:
        try:
            self.require(use)
        except MissingSplit:
            return False
        return True

    def _load(self, use: str, name: str, limit: int | None) -> None:
        samples = list(self._dataset.load(name))
        if not samples:
            raise MissingSplit(f"The {name} split of {self._name} has no samples.")
        validate_samples(self._name, samples)
        if repeated := repeated_id(samples):
            task, count = repeated
            raise PluginError(f"Dataset {self._name!r} has {count} {name} tasks with id {task!r}.")
        if use == "retest":
            periods = retest_periods(self._name, samples, self.splits["test"].periods)
            self._require_fresh(samples)
        else:
            periods = checked_periods(self._name, name, samples)
        used = limited(samples, limit)
        if limit is not None and len(periods) > limit:
            logger.warning(_OVER_THE_LIMIT, name, len(periods), len(used))
        self.splits[use] = Split(name=name, samples=tuple(used), periods=periods)
        whole = samples_digest(samples)
        part = whole if len(used) == len(samples) else samples_digest(used)
        self.infos[use] = SplitInfo(
            name=name, n=len(used), digest=part, whole=whole, periods=periods
        )

    def _require_fresh(self, retests: Sequence[Sample]) -> None:
        """A stray few that are also scored get a warning."""
        scored = {sample.task for sample in self.splits["test"].samples}
        if 2 * len(scored.intersection(sample.task for sample in retests)) > len(scored):
            raise UsageError(
                f"The retests of {self._name} are its scored samples again, which methods learn "
                "from. Give other samples, or raise acebench.MissingSplit for the split 'retest'."
            )


def overlaps(splits: Mapping[str, Split]) -> list[str]:
    """A warning for each split whose inputs recur in one that is used later."""
    warnings = []
    for seen, scored in itertools.combinations(("train", "dev", *SCORED), 2):
        if seen in splits and scored in splits and scored != "dev" and seen != "retest":
            inputs = {sample.task.input for sample in splits[seen].samples}
            samples = splits[scored].samples
            if shared := sum(sample.task.input in inputs for sample in samples):
                warnings.append(
                    f"{shared} of {len(samples)} {splits[scored].name} inputs are also in "
                    f"{splits[seen].name}. A method that copies examples gains from that."
                )
    return warnings
