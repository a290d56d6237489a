"""Running one cell. `run`, `check`, `verify` and the cluster all come through `run_cell`."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from acebench.canonical import digest, dumps
from acebench.errors import Halt
from acebench.execution.agents import AgentSpec
from acebench.execution.hosts import Host, InProcessHost, ProcessHost
from acebench.execution.meters import Meters
from acebench.execution.process import Processes
from acebench.execution.sandbox import Sandbox
from acebench.loading.registry import Plugin
from acebench.loading.traits import DatasetTraits
from acebench.models.backends.models import Models
from acebench.models.budget import Spending
from acebench.protocol.grading import Judge
from acebench.protocol.learner import Learner
from acebench.protocol.loop import CellLoop
from acebench.protocol.order import Split
from acebench.protocol.pool import Pool
from acebench.protocol.rollout import Harness
from acebench.protocol.state import Snapshot
from acebench.rules import Violation
from acebench.runlog.config import Cell, Experiment
from acebench.runlog.journal import Journal, Sink, Texts
from acebench.runlog.records import Record
from acebench.worker.method import Setup
from acebench.worker.repeatable import Pins


@attrs.frozen(kw_only=True)
class CellSpec:
    """A cell, with all that its method needs to be built and started.

    `values` are the method's options. `first` is the first state: a warm start's, or else the one
    to use if `start` does not give it here, as when its file is on another machine. `updates`
    counts those that came before it. Without a `sandbox`, it runs in the harness's process.
    """

    cell: Cell
    values: Mapping[str, Any]
    first: Snapshot | None = None
    sandbox: Sandbox | None = None
    address: list[Any] = attrs.Factory(list)
    updates: int = 0

    @property
    def setup(self) -> Setup:
        cell, pins = self.cell, None
        if cell.clock is not None:
            name = dumps([cell.method, cell.options, cell.feedback])
            pins = Pins(seed=cell.seed or 0, cell=name, clock=cell.clock, updates=self.updates)
        return Setup(values=dict(self.values), seed=cell.seed, pins=pins)


def run_cell(harness: Harness, spec: CellSpec, learner: Learner, journal: Journal) -> bool:
    """Run a new `learner` through the cell. Return whether it began from its own first state."""
    own = _own_start(spec, learner)
    first = own if own is not None and spec.cell.warm_start is None else learner.start(spec.first)
    CellLoop(harness, spec.cell, learner, journal).run(first.text)
    return first is own


def _own_start(spec: CellSpec, learner: Learner) -> Snapshot | None:
    """What `start` gives, unless the spec has a first state that it should have given."""
    if spec.first is None or learner.traits.stateful:
        return learner.start(None)
    try:
        own = learner.start(None)
    except Halt as halt:
        if isinstance(halt.error, Violation):
            raise
    except (Exception, SystemExit):
        pass
    else:
        if digest(own.text) == spec.cell.start:
            return own
    return None


Keep = Callable[[dict[str, str]], None]  # takes the files that a method has left, in base64
# Runs a cell, given its past records and texts. Only a method with no sandbox needs its plugin.
Runner = Callable[[Plugin | None, CellSpec, Sequence[Record], Texts, Sink, Keep], None]
Executor = Callable[[Spending], Runner]  # made before the folder is touched, so it may refuse


@attrs.frozen(kw_only=True)
class Shared:
    """What all cells of a run share, apart from the agent and the dataset themselves.

    `agent` is None if it runs in the harness's process.
    """

    experiment: Experiment
    splits: Mapping[str, Split]
    models: Models
    concurrency: int
    agent: AgentSpec | None

    def executor(
        self, agent: Any, dataset: Any, traits: DatasetTraits, processes: Processes, meters: Meters
    ) -> Executor:
        """Runs loops on the caller's threads."""
        meter_for = meters.connect(self.models)

        def within(budget: Spending) -> Runner:
            meter, scope = meter_for(budget), dumps(self.experiment.dataset)
            harness = Harness(
                agent=agent,
                dataset=dataset,
                traits=traits,
                splits=self.splits,
                meter=meter,
                judge=Judge(traits.judge, meter, scope) if traits.judge else None,
                pool=Pool(self.concurrency),
                provenance=self.experiment.provenance,
            )

            def run(
                plugin: Plugin | None,
                spec: CellSpec,
                past: Sequence[Record],
                texts: Texts,
                write: Sink,
                keep: Keep,
            ) -> None:
                with contextlib.closing(host_for(plugin, spec, processes)) as host:
                    try:
                        with host.learner(spec.setup) as learner:
                            run_cell(harness, spec, learner, Journal(write, past, texts))
                    finally:
                        keep(host.left())

            return run

        return within


def host_for(plugin: Plugin | None, spec: CellSpec, processes: Processes) -> Host:
    if spec.sandbox is not None:
        return ProcessHost(processes, spec.sandbox, spec.address, name=spec.cell.id)
    assert plugin is not None
    return InProcessHost(plugin)
