"""From a method and its variations to cells."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, Self

import attrs

from acebench.canonical import digest, plain
from acebench.contracts import Feedback
from acebench.errors import Halt, UsageError
from acebench.execution.cell import CellSpec
from acebench.execution.guard import Policy
from acebench.execution.hosts import Host, InProcessHost, Placement, ProcessHost
from acebench.execution.process import Processes
from acebench.experiment.options import Options
from acebench.experiment.warm_start import SavedStart
from acebench.loading.options import REQUIRED, convert, defaults_of
from acebench.loading.registry import Plugin
from acebench.loading.traits import DatasetTraits, MethodTraits, is_stateful
from acebench.protocol.feedback import allows
from acebench.protocol.learner import Learner
from acebench.protocol.state import Snapshot
from acebench.runlog.config import BASELINE, Cell, Probe


@attrs.frozen(kw_only=True)
class MethodConfig:
    """All of a cell except its feedback level and seed. `values` are the method's options."""

    plugin: Plugin
    values: Mapping[str, Any]
    placement: Placement
    epochs: int = 1
    warmup: bool = False
    control: bool = False
    probe: Probe = attrs.Factory(Probe)
    warm: SavedStart | None = None


@attrs.frozen(kw_only=True)
class Job:
    """A planned cell. `first` is the state that it starts from."""

    cell: Cell
    method: MethodConfig
    traits: MethodTraits
    first: Snapshot

    def spec(self, recorded: Cell, *, elsewhere: bool) -> CellSpec:
        """`recorded` is the cell as the run folder has it, which keeps how it began.

        `elsewhere`, the file that `start` reads may be missing, and the options' classes too.
        """
        return CellSpec(
            cell=recorded,
            values=recorded.options if elsewhere else self.method.values,
            first=self.first if self.method.warm or elsewhere else None,
            in_process=self.method.placement != "own process",
        )


class JobMaker:
    """Builds each cell's method to find its traits and first state.

    A method that runs in a process of its own is built there too. `clock` is the run's start.
    """

    def __init__(
        self,
        options: Options,
        dataset: DatasetTraits,
        processes: Processes,
        policy: Policy,
        clock: int,
    ) -> None:
        self._options, self._dataset, self._clock = options, dataset, clock
        self._processes, self._policy = processes, policy
        self._hosts: dict[str, Host] = {}
        self._code = functools.cache(Plugin.code_digest)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for host in self._hosts.values():
            host.close()

    def traits(self, method: MethodConfig) -> MethodTraits:
        with self._learner(method, self._draft(method, None, None)) as learner:
            return learner.traits

    def job(self, method: MethodConfig, feedback: Feedback | None, seed: int | None) -> Job:
        cell = self._draft(method, feedback, seed)
        with self._learner(method, cell) as learner:
            traits, first = learner.traits, _first_state(method, learner)
        learns = traits.learns and not method.control
        cell = attrs.evolve(
            cell,
            start=digest(first.text),
            start_types=first.types,
            epochs=method.epochs if learns else 1,
            warmup=method.warmup and learns,
            window=self._options.window if learns else 1,
            learns=learns,
            not_applicable=None if cell.method == BASELINE else _obstacle(cell, traits),
            caveats=tuple(self._dataset.caveats(self._options.split, cell.setting, feedback)),
        )
        return Job(cell=with_id(cell), method=method, traits=traits, first=first)

    def _draft(self, method: MethodConfig, feedback: Feedback | None, seed: int | None) -> Cell:
        """All that is known of the cell before its method is built."""
        plugin = method.plugin
        defaults = defaults_of(plugin.factory)
        values = plain(convert(plugin.factory, f"{plugin.name}.", method.values))
        # A seed that the user gives overrides the cell's, so it is kept even at its default.
        changed = {k: v for k, v in values.items() if k == "seed" or v != defaults.get(k, REQUIRED)}
        return Cell(
            id="",
            method=plugin.name,
            options=dict(sorted(changed.items())),
            defaults=defaults,
            code=self._code(plugin),
            setting=self._options.setting,
            feedback=feedback,
            seed=seed,
            control=method.control,
            probe=None if method.probe == Probe() else method.probe,
            warm_start=method.warm.origin if method.warm else None,
            check="first party" if plugin.first_party else "skipped",
            in_process=method.placement != "own process",
            clock=None if method.placement == "unpinned" else self._clock,
            stateful=is_stateful(plugin.factory),
            checkpoints=True,
        )

    def _learner(
        self, method: MethodConfig, cell: Cell
    ) -> contextlib.AbstractContextManager[Learner]:
        plugin = method.plugin
        if plugin.name not in self._hosts:
            if method.placement == "own process":
                self._hosts[plugin.name] = ProcessHost(self._processes, plugin, self._policy)
            else:
                self._hosts[plugin.name] = InProcessHost(plugin)
        return self._hosts[plugin.name].learner(CellSpec(cell=cell, values=method.values).setup)


def with_id(cell: Cell) -> Cell:
    parts = [
        cell.method,
        "control" if cell.control else cell.feedback,
        cell.seed,
        cell.identity[:8],
    ]
    return attrs.evolve(cell, id="-".join(str(part) for part in parts if part is not None))


def _first_state(method: MethodConfig, learner: Learner) -> Snapshot:
    if learner.traits.stateful:
        return Snapshot("null")  # its `start` is called only in its cell's own folder
    first = learner.start(None)  # also under a warm start: it is where a method checks its set-up
    if method.warm is None:
        return first
    try:
        return learner.start(method.warm.state)
    except Halt as halt:
        path, name = method.warm.origin.path, method.plugin.name
        raise UsageError(f"{path} does not fit the state of {name!r}. {halt.error}") from None


def _obstacle(cell: Cell, traits: MethodTraits) -> str | None:
    if cell.setting not in traits.settings:
        return f"does not run {cell.setting}"
    if cell.feedback is not None and not allows(cell.feedback, traits.needs):
        return f"needs {traits.needs} feedback"
    return None
