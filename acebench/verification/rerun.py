"""Doing the dataset's work and the agent's again, outside the harness's process."""

import contextlib
import functools
import os
import socket
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acebench.canonical import converter
from acebench.errors import Crash, Hang
from acebench.execution.label_files import LabelFiles
from acebench.execution.sandbox import Trusted
from acebench.loading.audit import Watch
from acebench.loading.registry import Plugin, load_plugin
from acebench.results.given_answers import InputScanner
from acebench.runlog.reader import Run
from acebench.runlog.records import Rollout
from acebench.verification.agent import check_own_agent, check_third_partys_agent
from acebench.verification.dataset import check_dataset, unconfirmed_feedback
from acebench.verification.findings import Finding, failed, skipped
from acebench.verification.installed import (
    TROUBLE,
    InstalledPlugins,
    Unavailable,
    fetch_data,
    refusal,
)
from acebench.worker.channel import Channel

JOB_SECONDS = 3600  # and one more for each action that is taken again

Outcome = tuple[list[Finding], dict[str, str]]  # with the files to withhold from methods


class Reruns:
    def __init__(self, installed: InstalledPlugins, locations: Mapping[str, Any]) -> None:
        self.installed, self._locations = installed, locations
        self._dataset: Plugin | None = None

    @functools.cached_property
    def scanner(self) -> InputScanner:
        """For use once the dataset has been checked."""
        run = self.installed.run
        return InputScanner([*run.samples("test"), *run.samples("retest")], self._dataset)

    def check_dataset(self) -> list[Finding]:
        installed, part = self.installed, self.installed.run.config.experiment.dataset
        try:
            self._dataset = installed.plugin("dataset", part.name, part.options)
            fetch_data(self._dataset, installed.run.with_data_at(self._locations))
            is_trusted = installed.trust_code or _is_safe(self._dataset)
            found, withheld = self._ask(self._dataset, read_only=not is_trusted)
        except Unavailable as reason:
            unchecked = skipped("SCORE-1", f"Samples and scores were not checked: {reason}.")
            return [unchecked, *unconfirmed_feedback(installed.run, reason)]
        except Crash as crash:
            return [failed("SCORE-1", f"On being checked, the dataset {crash.story}")]
        installed.withheld |= withheld
        return found

    def check_agent(self) -> list[Finding]:
        try:
            plugin = self.installed.plugin("agent", self.installed.run.config.experiment.agent.name)
            if plugin.first_party:
                return self._ask(plugin, read_only=True)[0]
            return list(check_third_partys_agent(self.installed, plugin))
        except Unavailable as reason:
            return [skipped("AGENT-1", f"The agent was not run again: {reason}.")]
        except Crash as crash:
            return [failed("AGENT-1", f"On being run again, the agent {crash.story}")]

    def _ask(self, plugin: Plugin, *, read_only: bool) -> Outcome:
        rollouts = (r for log in self.installed.run.logs.values() for r in log.of(Rollout))
        seconds = JOB_SECONDS + sum(len(rollout.exchanges or ()) for rollout in rollouts)
        room = Trusted(submitted=self.installed.submitted, read_only=read_only, timeout=seconds)
        folder = str(self.installed.run.folder)
        with contextlib.closing(self.installed.processes.start(RerunProcess, room)) as process:
            try:
                answer = process.call("check", folder, self._locations, plugin.address, read_only)
            except Hang:
                raise Unavailable("it ran for over an hour") from None
        if isinstance(answer, str):
            raise Unavailable(answer)
        return converter.structure(answer, tuple[list[Finding], dict[str, str]])


def _is_safe(dataset: Plugin) -> bool:
    """One of acebench's may start its workers, if no option or logged action can choose code."""
    return dataset.first_party and getattr(dataset.factory, "safe_to_verify", False)


class RerunProcess:
    """Runs a dataset, or one of acebench's agents, with the options of a submitted folder."""

    def __init__(self, channel: Channel, gateway: socket.socket) -> None:
        os.environ["HF_HUB_OFFLINE"] = "1"
        sys.dont_write_bytecode = True
        tempfile.tempdir = os.environ.get("TMPDIR")

    def check(
        self, folder: str, locations: Any, address: list[Any], read_only: bool
    ) -> Outcome | str:
        """Or else why there is no outcome."""
        run = Run(folder, checksums=False).with_data_at(locations)
        refusals = _Refusals()
        try:
            with LabelFiles() as label_files:
                plugin = load_plugin(*address)
        except TROUBLE:
            return "it does not load where it can neither write nor use the network (--trust-code)"
        with refusals if read_only else contextlib.nullcontext():
            try:
                if plugin.kind == "dataset":
                    return check_dataset(run, plugin, label_files, refusals.refused)
                return list(check_own_agent(run, plugin, refusals.refused)), {}
            except Unavailable as reason:
                return refusal(plugin, refusals.refused) or str(reason)


class _Refusals(Watch):
    """Notes what a read-only process was kept from, and refuses it where there is no sandbox."""

    def __init__(self) -> None:
        super().__init__()
        self.refused: list[str] = []

    def changes(self, path: Path) -> None:
        if str(path) != os.devnull and not path.is_relative_to(os.environ["TMPDIR"]):
            self._refuse("write a file")

    def runs_a_program(self) -> None:
        self._refuse("run a program")

    def reaches(self, host: str, port: int | None) -> None:
        self._refuse("use the network")

    def _refuse(self, what: str) -> None:
        self.refused.append(what)
        raise PermissionError(f"acebench verify does not let a plugin {what}")
