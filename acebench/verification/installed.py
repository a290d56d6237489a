"""The plugins of this machine, standing in for those that made the run."""

import contextlib
import importlib.metadata
import os
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs

from acebench.contracts import Sample
from acebench.errors import Halt, UsageError
from acebench.execution.discovery import discovered
from acebench.execution.label_files import run_files
from acebench.execution.process import Processes
from acebench.execution.sandbox import CAN_FORK, NO_FORK, Sandbox, sandbox_for, why_no_sandbox
from acebench.loading.facts import Kind
from acebench.loading.inputs import OTHER_TASK
from acebench.loading.options import build
from acebench.loading.parts import MIX, of_part, part_components, parts_in, scored_split
from acebench.loading.registry import Plugin, PluginFile
from acebench.loading.sandbox_options import SandboxOptions
from acebench.loading.traits import dataset_traits
from acebench.models.backends.mock import Mock
from acebench.models.budget import Budget
from acebench.models.handle import requests_digest
from acebench.models.meter import Meter
from acebench.models.request import ModelOptions
from acebench.rules import Violation
from acebench.runlog.config import SCORED, Component
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import JUDGE, Answered, Began, Rollout, StepKey
from acebench.verification.findings import Finding, skipped

# All that plugin code can end in, short of Ctrl-C.
TROUBLE = (Exception, SystemExit, Halt)

_MODULES = {"mem0ai": "mem0"}  # where a package's module has another name


class Unavailable(Exception):
    """A check cannot be done here. The message says why."""


class InstalledPlugins:
    """`withheld` is what no method or agent may read. Checking the dataset adds its files."""

    def __init__(
        self,
        run: Run,
        files: Sequence[PluginFile],
        options: SandboxOptions,
        processes: Processes,
        *,
        trust_code: bool,
    ) -> None:
        self.run, self.processes, self.trust_code = run, processes, trust_code
        self.submitted = str(run.folder.resolve())
        self.withheld = _files_of_other_tasks(run) | run_files(run.folder)
        self._passed = options.pass_env
        with contextlib.redirect_stdout(sys.stderr):
            self._registry = discovered(files, attrs.evolve(options, submitted=self.submitted))

    def sandbox(self, plugin: Plugin, options: Mapping[str, Any]) -> Sandbox:
        try:
            return sandbox_for(plugin, options, self.withheld)
        except UsageError as error:
            raise Unavailable(str(error).removesuffix(".")) from None

    def unpassed(self, name: str) -> str | None:
        """Words for the variables that a method, or the `agent`, had in the run and lacks here."""
        source = self.run.config.sources.get(name)
        names = [n for n in (source.variables if source else ()) if n not in self._passed]
        return f"the run had --pass-env {' --pass-env '.join(names):.200}" if names else None

    def plugin(self, kind: Kind, name: str, options: Mapping[str, Any] | None = None) -> Plugin:
        if not CAN_FORK:
            raise Unavailable(NO_FORK)
        try:
            found = self._registry.get(kind, name)
            if (kind, name) == ("dataset", MIX):  # a part that is missing is named
                for part in part_components(options or {}).values():
                    self.plugin(kind, part.name, part.options)
            else:
                kind, name = "scorer", str((options or {}).get("scorer"))  # it may be missing too
            return self._registry.with_scorer(found, options or {})
        except UsageError:
            if self._registry.broken:
                reasons = "; ".join(f"{k}: {v}" for k, v in self._registry.broken.items())
                raise Unavailable(f"no {kind} {name!r} has loaded ({reasons})") from None
            raise Unavailable(
                f"the {kind} {name!r} is not installed. If you trust its code, install it or "
                "name it with --plugin"
            ) from None


def _files_of_other_tasks(run: Run) -> dict[str, str]:
    paths = (
        run.folder / name for source in run.config.sources.values() for name in source.withheld
    )
    return {os.path.realpath(path): OTHER_TASK for path in paths if os.path.isfile(path)}


def build_as_in_run(plugin: Plugin, part: Component, refused: Sequence[str]) -> tuple[Any, str]:
    """An agent or a dataset, and the digest of its code."""
    given = plugin.given_in(part.options)
    try:
        return plugin.build(given), plugin.choose(given).code
    except TROUBLE:
        raise Unavailable(refusal(plugin, refused) or unfit(plugin)) from None


def unfit(plugin: Plugin) -> str:
    return f"the {plugin.kind} here does not take the run's options"


def fetch_data(plugin: Plugin, run: Run) -> None:
    """Download the run's splits, which a confined process cannot.

    It is not confined, so this is only for acebench's own datasets, whose addresses are fixed.
    """
    options = run.config.experiment.dataset.options
    splits = [info.name for info in run.config.splits.values()]
    if not plugin.parts:
        _fetch(plugin, options, splits)
        return
    parts = parts_in(options)
    for name, part in parts.items():
        its_splits = [part.split if split == scored_split(parts) else split for split in splits]
        _fetch(plugin.parts[name], of_part(name, options), its_splits)


def _fetch(plugin: Plugin, options: Mapping[str, Any], splits: Sequence[str]) -> None:
    if not plugin.first_party or plugin.scorer or not hasattr(plugin.factory, "fetch"):
        return
    try:
        dataset = plugin.build(plugin.given_in(options))
    except TROUBLE:
        return  # the confined process says so
    try:
        for split in splits:
            dataset_traits(plugin.name, dataset).fetch(split)
    except UsageError as error:
        raise Unavailable(str(error).removesuffix(".")) from None


def refusal(plugin: Plugin, refused: Sequence[str]) -> str | None:
    if not refused:
        return None
    who = "verify forbids without --trust-code" if plugin.kind == "dataset" else "it may not here"
    return f"the {plugin.kind} {plugin.name!r} would {refused[-1]:.200}, which {who}"


def changed_since(run: Run, plugin: Plugin, part: Component) -> str | None:
    """Words for a built-in agent, dataset or scorer whose version is not the run's."""
    for name, inner in plugin.parts.items():
        if change := changed_since(run, inner, part_components(part.options)[name]):
            return change
    today = attrs.evolve(part, version=plugin.version, scorer_version=plugin.scorer_version)
    change = part.version_change(today)
    return change and f"{run.made_by} made the run, when {change}"


def reason_may_differ(
    plugin: Plugin, logs: Sequence[CellLog], *, same_code: bool, modules: Collection[str]
) -> str | None:
    """Why an honest run might come out differently here, where these `modules` were imported."""
    if not same_code:
        edited = plugin.scorer if plugin.scorer and plugin.first_party else plugin
        reason = f"the code of the {edited.kind} {edited.name!r} has changed since the run"
        if logs and logs[0].release != importlib.metadata.version("acebench"):
            reason += f", which acebench {logs[0].release} made"
        return reason
    if plugin.kind == "method" and logs[0].cell.outdated:
        return f"acebench {logs[0].release} made the run, and ran methods in another way"
    used = {pair for log in logs for began in log.of(Began) for pair in began.packages.items()}
    for name, version in sorted(used):
        is_used = name == plugin.origin or _MODULES.get(name, name.replace("-", "_")) in modules
        if is_used and name != "acebench":  # its own plugins have versions and digests
            with contextlib.suppress(importlib.metadata.PackageNotFoundError, ValueError):
                if (here := importlib.metadata.version(name)) != version:
                    return f"the run used {name} {version}, and this is {here}"
    return None


def without_a_sandbox(plugin: Plugin) -> Iterator[Finding]:
    if not plugin.first_party and (reason := why_no_sandbox()):
        message = f"Nothing shows what the {plugin.kind} read or reached, as {reason}."
        yield skipped("LABEL-1", message)


def self_contained(plugin: Plugin, options: dict[str, object]) -> bool:
    """Whether it is known to read no file that could differ between machines."""
    return plugin.is_all_first_party and not any(isinstance(each, str) for each in options.values())


def samples_by_step(run: Run) -> dict[tuple[str, str], Sample]:
    """By phase and task. As in a trainer, a task that is in both train and dev is train's."""
    phases = {"dev": "train", "train": "train", **{use: use for use in SCORED}}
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
        raise Unavailable(f"the journal lacks the agent's actions, which {run.made_by} did not log")


def stopped_meter(run: Run) -> Meter:
    """One whose budget has stopped, so that a request which the log lacks goes nowhere."""
    budget = Budget()
    budget.stop(Violation("REPLAY-1", "the replay makes a request that is not in the journal."))
    vias = ["model", JUDGE, *(["embedder"] if run.config.experiment.embedder else [])]
    window = run.config.experiment.model.options.get("context_window")
    options = build(ModelOptions, "model.", {"patience": 0, "context_window": window})
    return Meter(dict.fromkeys(vias, Mock()), budget, options=options)
