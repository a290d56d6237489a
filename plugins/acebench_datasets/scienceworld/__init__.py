"""ScienceWorld's tasks, on its own simulator."""

import contextlib
import functools
import logging
import os
import tomllib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs

import acebench
from acebench_datasets.scienceworld import world
from acebench_datasets.scienceworld.jvms import JVMs, package_folder
from acebench_datasets.shared import packaged
from acebench_datasets.shared.splits import opaque, require_split
from acebench_datasets.shared.world import persist

SPLITS = ("train", "dev", "test")

_PLACES = ["kitchen", "bathroom", "workshop", "art studio", "greenhouse", "living room"]
_PLACES += ["bedroom", "hallway", "foundry", "outside"]

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class ScienceWorld:
    """Do science experiments in a simulated house, by text commands. Needs its extra, and Java.

    A split has up to `per_type` variations of each type. `types` is `short`, `all`, or names.
    """

    per_type: int = attrs.field(default=4, validator=attrs.validators.ge(1))
    types: str = attrs.field(default="short")
    _jvms: JVMs = attrs.field(init=False, factory=JVMs, eq=False, repr=False)

    agent = "react"
    metrics = {"success": "samples", "progress": "mean"}
    safe_to_verify = True
    typical_actions = 25

    @types.validator
    def _are_known(self, _: object, types: str) -> None:
        _named(types)

    def load(self, split: str) -> list[acebench.Sample]:
        require_split(split, SPLITS)
        chosen = []
        for kind in _named(self.types):
            variations = persist(world.ENGINE, functools.partial(self._variations, kind, split))
            variations.sort(key=lambda variation: opaque(f"{kind} {variation}"))
            chosen += [(kind, variation) for variation in variations[: self.per_type]]
        logger.warning(
            "Reading %d of ScienceWorld's %s tasks from its simulator.", len(chosen), split
        )
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda pair: self._sample(*pair), chosen))

    def open(self, sample: acebench.Sample) -> contextlib.AbstractContextManager[world.House]:
        chosen = sample.hidden["world"]
        return world.opened(self._jvms, chosen["type"], chosen["variation"])

    def constant_actions(self, samples: Sequence[acebench.Sample]) -> list[str]:
        """Most tasks give a few points for being in the right place."""
        return [f"teleport to {place}" for place in _PLACES]

    def split_files(self, split: str) -> list[Path]:
        """The simulator can work out any task's gold path."""
        return list(filter(None, [package_folder()]))

    def close(self) -> None:
        self._jvms.close()

    def _variations(self, kind: str, split: str) -> list[int]:
        with self._jvms.places:
            worker = self._jvms.take()
            variations: list[int] = worker.call("variations", kind, split)
            self._jvms.give_back(worker)
        return variations

    def _sample(self, kind: str, variation: int) -> acebench.Sample:
        """It has no label, since the gold path is never shown."""
        with world.opened(self._jvms, kind, variation) as house:
            text = f"{house.start['task']}\n\n{house.start['text']}"
        task = acebench.Task(
            id=opaque(f"{kind} {variation}"),
            input=text,
            instructions=packaged.read(__name__, "instructions.txt"),
        )
        chosen = {"type": kind, "variation": variation}
        return acebench.Sample(task=task, label="", hidden={"world": chosen})


def _named(types: str) -> list[str]:
    groups: dict[str, list[str]] = tomllib.loads(packaged.read(__name__, "types.toml"))
    groups["all"] = groups["short"] + groups["long"]
    names = [name.strip() for name in types.split(",")]
    for name in names:
        if name not in groups and name not in groups["all"]:
            raise acebench.UsageError(
                f"dataset.types: ScienceWorld has no type {name!r:.60}. Give all, short, long, or "
                f"some of these with commas between them: {', '.join(sorted(groups['all']))}."
            )
    return sorted({kind for name in names for kind in groups.get(name, [name])})


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"scienceworld": ScienceWorld}
