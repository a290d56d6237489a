"""The plugins of this machine, standing in for those that made the run."""

import contextlib
import importlib.metadata
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acebench.contracts import Sample
from acebench.errors import Halt, UsageError
from acebench.execution.guard import Guard, Policy
from acebench.execution.process import CAN_FORK, NO_FORK, Processes
from acebench.loading.options import REQUIRED, defaults_of
from acebench.loading.registry import Kind, Plugin, Registry
from acebench.loading.traits import dataset_traits
from acebench.loading.versions import version_in
from acebench.models.backends.mock import Mock
from acebench.models.budget import Budget
from acebench.models.handle import requests_digest
from acebench.models.meter import Meter
from acebench.rules import Violation
from acebench.runlog.config import Component
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Began, Rollout, StepKey

# All that plugin code can end in, short of Ctrl-C.
TROUBLE = (Exception, SystemExit, Halt)
JOB_SECONDS = 3600

_MODULES = {"mem0ai": "mem0"}  # where a package's module has another name


class Unavailable(Exception):
    """A check cannot be done here. The message says why."""


class InstalledPlugins:
    """Whatever takes the folder's options runs under `policy`, except for `fetch_data`."""

    def __init__(
        self, run: Run, files: Sequence[str | Path], processes: Processes, *, trust_code: bool
    ) -> None:
        self.run, self.processes, self.trust_code = run, processes, trust_code
        with contextlib.redirect_stdout(sys.stderr):
            self._registry = Registry(files)
        submitted = run.folder.resolve()
        # A plugin file imports its neighbours, and a run folder may hold a whole environment.
        homes = [*(Path(each).resolve().parent for each in files), Path(sys.prefix).resolve()]
        trusted = tuple(str(home) for home in homes if home.is_relative_to(submitted))
        self.policy = Policy(submitted=str(submitted), trusted=trusted)

    def plugin(self, kind: Kind, name: str, options: Mapping[str, Any] | None = None) -> Plugin:
        if not CAN_FORK:
            raise Unavailable(NO_FORK)
        try:
            found = self._registry.get(kind, name)
            kind, name = "scorer", str((options or {}).get("scorer"))  # what may be missing next
            return self._registry.with_scorer(found, options or {})
        except UsageError:
            if self._registry.broken:
                reasons = "; ".join(f"{k}: {v}" for k, v in self._registry.broken.items())
                raise Unavailable(f"no {kind} {name!r} has loaded ({reasons})") from None
            raise Unavailable(
                f"the {kind} {name!r} is not installed. If you trust its code, install it or "
                "name it with --plugin"
            ) from None


@contextlib.contextmanager
def time_limit(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on a process that runs too long. What comes of that says nothing of the run."""
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        stop()

    timer = threading.Timer(JOB_SECONDS, expire)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if expired.is_set():
            raise Unavailable("it ran for over an hour")


def build_as_in_run(plugin: Plugin, part: Component, guard: Guard) -> tuple[Any, str]:
    """An agent or a dataset, and the digest of its code."""
    given = _given_options(plugin, part)
    try:
        return plugin.build(given), plugin.class_digest(given, part.code)
    except TROUBLE:
        unfit = f"the {plugin.kind} here does not take the run's options"
        raise Unavailable(refusal(plugin, guard.refused) or unfit) from None


def fetch_data(plugin: Plugin, run: Run) -> None:
    """Download the run's splits, which a guarded process cannot.

    No guard is up, so this is only for acebench's own datasets, whose addresses are fixed.
    """
    if not plugin.first_party or plugin.scorer or not hasattr(plugin.factory, "fetch"):
        return
    try:
        dataset = plugin.build(_given_options(plugin, run.config.experiment.dataset))
    except TROUBLE:
        return  # the guarded process says so
    try:
        for info in run.config.splits.values():
            dataset_traits(plugin.name, dataset).fetch(info.name)
    except UsageError as error:
        raise Unavailable(str(error).removesuffix(".")) from None


def _given_options(plugin: Plugin, part: Component) -> dict[str, Any]:
    """Defaults are left to the plugin, since they need not have survived as JSON."""
    defaults = defaults_of(plugin.factory)
    given = {k: v for k, v in part.options.items() if v != defaults.get(k, REQUIRED)}
    return given | version_in(part, plugin)


def refusal(plugin: Plugin, refused: Sequence[str]) -> str | None:
    if not refused:
        return None
    unless = " without --trust-code" if plugin.kind == "dataset" else ""
    return f"the {plugin.kind} {plugin.name!r} would {refused[-1]}, which verify forbids{unless}"


def reason_may_differ(
    plugin: Plugin, logs: Iterable[CellLog], *, same_code: bool, modules: Collection[str]
) -> str | None:
    """Why an honest run might come out differently here, where these `modules` were imported.

    Another release of acebench is a reason only for its own agents and datasets, which have no
    digest of their code.
    """
    if not same_code:
        edited = plugin.scorer if plugin.scorer and plugin.first_party else plugin
        return f"the code of the {edited.kind} {edited.name!r} has changed since the run"
    used = {pair for log in logs for each in log.of(Began) for pair in each.packages.items()}
    for name, version in sorted(used):
        if name == "acebench":
            matters = plugin.first_party and plugin.kind != "method"
        else:
            matters = name == plugin.origin or _MODULES.get(name, name.replace("-", "_")) in modules
        with contextlib.suppress(importlib.metadata.PackageNotFoundError, ValueError):
            if matters and (here := importlib.metadata.version(name)) != version:
                return f"the run used {name} {version}, and this is {here}"
    return None


def self_contained(plugin: Plugin, options: dict[str, object]) -> bool:
    """Whether it is known to read no file that could differ between machines."""
    return plugin.first_party and not any(isinstance(each, str) for each in options.values())


def samples_by_step(run: Run) -> dict[tuple[str, str], Sample]:
    """By phase and task. As in a trainer, a task that is in both train and dev is train's."""
    phases = {"dev": "train", "train": "train", "test": "test", "transfer": "transfer"}
    return {(phases[use], each.task.id): each for use in phases for each in run.samples(use)}


def cut_off_replies(log: CellLog) -> defaultdict[StepKey, list[str]]:
    replies = defaultdict(list)
    for each in log.of(Answered):
        if each.reply.cut_off:
            replies[each.call.where].append(each.reply.text)
    return replies


def was_attempted(rollout: Rollout) -> bool:
    """Not if it failed before any call or action, as when its environment did not open."""
    return not rollout.error or bool(rollout.exchanges) or rollout.requests != requests_digest([])


def require_exchanges(run: Run) -> None:
    """An interactive attempt can be checked only from its actions and observations."""
    rollouts = (each for log in run.logs.values() if log.finished for each in log.of(Rollout))
    if any(each.exchanges is None for each in filter(was_attempted, rollouts)):
        raise Unavailable("the journal lacks the agent's actions, which release 0.1.0 did not log")


def stopped_meter(run: Run) -> Meter:
    """One whose budget has stopped, so that a request which the log lacks goes nowhere."""
    budget = Budget()
    budget.stop(Violation("REPLAY-1", "the replay makes a request that is not in the journal."))
    vias = ["model", "embedder"] if run.config.experiment.embedder else ["model"]
    return Meter(dict.fromkeys(vias, Mock()), budget)
