"""Doing the dataset's work and the agent's again, each in a guarded process."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

import attrs

from acebench.canonical import converter
from acebench.errors import Crash
from acebench.execution.channel import Channel
from acebench.execution.guard import Guard, Policy
from acebench.loading.registry import Kind, load_plugin
from acebench.runlog.reader import Run
from acebench.verification.agent import check_agent
from acebench.verification.dataset import check_dataset
from acebench.verification.findings import Finding, failed, skipped
from acebench.verification.installed import InstalledPlugins, Unavailable, fetch_data, time_limit


class Reruns:
    """`policy` is what a replayed method is held to. Checking the dataset adds its files."""

    def __init__(self, installed: InstalledPlugins, locations: Mapping[str, Any]) -> None:
        self.installed, self.policy, self._locations = installed, installed.policy, locations

    def check_dataset(self) -> list[Finding]:
        policy = Policy() if self.installed.trust_code else self.installed.policy
        try:
            found, files = self._ask("dataset", policy)
        except Unavailable as reason:
            return [skipped("SCORE-1", f"Samples and scores were not checked: {reason}.")]
        except Crash as crash:
            return [failed("SCORE-1", f"On being checked, the dataset {crash.story}")]
        self.policy = attrs.evolve(self.policy, secret=files.secret, splits=files.splits)
        return found

    def check_agent(self) -> list[Finding]:
        try:
            return self._ask("agent", attrs.evolve(self.installed.policy, offline="COST-1"))[0]
        except Unavailable as reason:
            return [skipped("AGENT-1", f"The agent was not run again: {reason}.")]
        except Crash as crash:
            return [failed("AGENT-1", f"On being run again, the agent {crash.story}")]

    def _ask(self, kind: Kind, policy: Policy) -> tuple[list[Finding], Policy]:
        run = self.installed.run
        part = run.config.experiment.dataset if kind == "dataset" else run.config.experiment.agent
        plugin = self.installed.plugin(kind, part.name, part.options)
        if kind == "dataset":
            fetch_data(plugin, run.with_data_at(self._locations))
        process = self.installed.processes.start()
        with contextlib.closing(process), time_limit(process.kill):
            process.enter(RerunProcess, untrusted=self.installed.policy.submitted)
            where = str(run.folder), self._locations
            answer = process.call("check", *where, plugin.address, policy, process.scratch)
        if isinstance(answer, str):
            raise Unavailable(answer)
        return converter.structure(answer, tuple[list[Finding], Policy])


class RerunProcess:
    """What serves there."""

    def __init__(self, channel: Channel) -> None:
        os.environ["HF_HUB_OFFLINE"] = "1"
        sys.dont_write_bytecode = True

    def check(
        self, folder: str, locations: Any, address: list[Any], policy: Any, scratch: str
    ) -> tuple[list[Finding], Policy] | str:
        """The findings with the files that hold labels, or else why there are none."""
        run, plugin = Run(folder, checksums=False).with_data_at(locations), load_plugin(*address)
        tempfile.tempdir = scratch
        with Guard(
            f"{plugin.kind} {plugin.name!r}", converter.structure(policy, Policy), folder=scratch
        ) as guard:
            try:
                if plugin.kind == "dataset":
                    return check_dataset(run, plugin, guard)
                return list(check_agent(run, plugin, guard)), Policy()
            except Unavailable as reason:
                return str(reason)
