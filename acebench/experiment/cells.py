"""From a method and its variations to cells."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import attrs

from acebench.canonical import digest
from acebench.contracts import Feedback
from acebench.errors import Halt, UsageError
from acebench.execution.cell import CellSpec
from acebench.execution.hosts import Host, InProcessHost, Placement, ProcessHost, is_confined
from acebench.execution.process import Processes
from acebench.execution.sandbox import Sandbox, sandbox_for
from acebench.experiment.first_context import offers_context
from acebench.experiment.options import Options
from acebench.experiment.splits import Splits
from acebench.experiment.warm_start import SavedStart, WarmStarts
from acebench.keys import with_keys
from acebench.loading.inputs import Inputs, Places, Withheld, gather
from acebench.loading.options import REQUIRED
from acebench.loading.registry import Plugin
from acebench.loading.traits import DatasetTraits, MethodTraits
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
    warm: WarmStarts | None = None

    def frozen(self) -> "MethodConfig":
        """Its control."""
        return attrs.evolve(self, control=True, epochs=1, warmup=False, probe=Probe())


@attrs.frozen(kw_only=True)
class Job:
    """A planned cell. `first` is the state that it starts from.

    Under `--in-process`, its `sandbox` is only for the check.
    """

    cell: Cell
    method: MethodConfig
    traits: MethodTraits
    first: Snapshot
    inputs: Inputs
    sandbox: Sandbox | None

    def spec(self, recorded: Cell, *, elsewhere: bool) -> CellSpec:
        """`recorded` is the cell as the run folder has it, which keeps how it began.

        `elsewhere`, the file that `start` reads may be missing, and the options' classes too.
        """
        values = self.method.values
        return CellSpec(
            cell=recorded,
            values=with_keys(recorded.options, values) if elsewhere else values,
            first=self.first if self.method.warm or elsewhere else None,
            sandbox=self.sandbox if self.method.placement == "own process" else None,
            address=self.method.plugin.address,
        )


@attrs.frozen(kw_only=True)
class _Hosted:
    """A method with one choice of its options."""

    host: Host
    inputs: Inputs
    sandbox: Sandbox | None


class JobMaker:
    """Builds each cell's method to find its traits and first state.

    A method that runs in a process of its own is built there too. `clock` is the run's start.
    """

    def __init__(
        self,
        options: Options,
        dataset: DatasetTraits,
        processes: Processes,
        withheld: Withheld,
        clock: int,
        data: Splits,
    ) -> None:
        self._tasks = [sample.task for sample in data.splits["test"].samples]
        self._offers: dict[object, bool] = {}
        self._options, self._dataset, self._clock = options, dataset, clock
        self._processes, self._withheld = processes, withheld
        self._by_choice: dict[tuple[str, str], _Hosted] = {}
        self._hosts: dict[tuple[str, ...], Host] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for host in self._hosts.values():
            host.close()

    def traits(self, method: MethodConfig) -> MethodTraits:
        spec = CellSpec(cell=self._draft(method, None, None), values=method.values)
        with self._hosted(method).host.learner(spec.setup) as learner:
            return learner.traits

    def job(self, method: MethodConfig, feedback: Feedback | None, seed: int | None) -> Job:
        hosted, cell = self._hosted(method), self._draft(method, feedback, seed)
        warm = method.warm.of(feedback, seed) if method.warm else None
        cell = attrs.evolve(cell, warm_start=warm.origin if warm else None)
        with hosted.host.learner(CellSpec(cell=cell, values=method.values).setup) as learner:
            traits, first = learner.traits, _first_state(method.plugin.name, warm, learner)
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
        return Job(
            cell=with_id(cell),
            method=method,
            traits=traits,
            first=first,
            inputs=hosted.inputs,
            sandbox=hosted.sandbox,
        )

    def offers_context(self, job: Job) -> bool:
        """Before its first update. The process that finds out sees tasks, so it runs no cell."""
        method, cell = job.method, job.cell
        key = cell.method, repr(method.values), cell.start
        if key not in self._offers:
            spec = job.spec(cell, elsewhere=False)
            with contextlib.ExitStack() as stack:
                host = self._hosted(method).host
                if spec.sandbox is not None:
                    host = ProcessHost(self._processes, spec.sandbox, spec.address)
                    stack.callback(host.close)
                learner = stack.enter_context(host.learner(spec.setup))
                can_embed = self._options.embedder is not None
                self._offers[key] = offers_context(
                    learner, spec.first, self._tasks, can_embed=can_embed
                )
        return self._offers[key]

    def _draft(self, method: MethodConfig, feedback: Feedback | None, seed: int | None) -> Cell:
        """All that is known of the cell before its method is built."""
        plugin, facts, hosted = method.plugin, method.plugin.facts, self._hosted(method)
        given_to = hosted.sandbox or hosted.inputs
        cell = Cell(
            id="",
            method=plugin.name,
            defaults=facts.defaults,
            code=facts.code,
            inputs="" if plugin.first_party else given_to.digest(without=facts.code_files),
            setting=self._options.setting,
            feedback=feedback,
            seed=seed,
            control=method.control,
            probe=None if method.probe == Probe() else method.probe,
            check="first party" if plugin.first_party else "skipped",
            in_process=method.placement != "own process",
            unconfined=not is_confined(plugin, method.placement),
            clock=None if method.placement == "unpinned" else self._clock,
            stateful=facts.stateful,
        )
        given = hosted.host.choose(method.values, CellSpec(cell=cell, values={}).setup.pins).given
        # A seed that the user gives overrides the cell's, so it is kept even at its default.
        changed = {
            name: value
            for name, value in sorted(given.items())
            if name == "seed" or value != facts.defaults.get(name, REQUIRED)
        }
        return attrs.evolve(cell, options=changed)

    def _hosted(self, method: MethodConfig) -> _Hosted:
        """Choices of options share a host, unless they name other files."""
        plugin, choice = method.plugin, (method.plugin.name, repr(method.values))
        if choice in self._by_choice:
            return self._by_choice[choice]
        sandbox = None
        if method.placement == "own process" or (plugin.source and not plugin.first_party):
            sandbox = sandbox_for(plugin, method.values, self._withheld)
            inputs = sandbox.inputs
        else:
            inputs = gather(None, Places(work=Path.cwd()), plugin.facts, method.values)
        if (key := (plugin.name, *inputs.digests)) not in self._hosts:
            if sandbox and method.placement == "own process":
                self._hosts[key] = ProcessHost(self._processes, sandbox, plugin.address)
            else:
                self._hosts[key] = InProcessHost(plugin)
        self._by_choice[choice] = _Hosted(host=self._hosts[key], inputs=inputs, sandbox=sandbox)
        return self._by_choice[choice]


def with_id(cell: Cell) -> Cell:
    parts = [
        cell.method,
        "control" if cell.control else cell.feedback,
        cell.seed,
        cell.identity[:8],
    ]
    return attrs.evolve(cell, id="-".join(str(part) for part in parts if part is not None))


def _first_state(name: str, warm: SavedStart | None, learner: Learner) -> Snapshot:
    if learner.traits.stateful:
        return Snapshot("null")
    first = learner.start(None)  # also under a warm start: it is where a method checks its set-up
    if warm is None:
        return first
    try:
        return learner.start(warm.state)
    except Halt as halt:
        raise UsageError(f"{warm.path} does not fit the state of {name!r}. {halt.error}") from None


def _obstacle(cell: Cell, traits: MethodTraits) -> str | None:
    if cell.setting not in traits.settings:
        return f"does not run {cell.setting}"
    if cell.feedback is not None and not allows(cell.feedback, traits.needs):
        return f"needs {traits.needs} feedback"
    if cell.feedback == "none" and cell.probe and cell.probe.noise:
        return "has no feedback for probe.noise to spoil"
    if traits.fits and cell.setting == "offline" and cell.probe and cell.probe.delay:
        return "learns by fit, which has no updates for probe.delay to hold back"
    return None
