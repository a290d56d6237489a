"""Recording what each third party's method and agent was made of, for `acebench pack`."""

import os
from pathlib import Path

from acebench.execution.sandbox import Sandbox
from acebench.loading.registry import Plugin
from acebench.loading.requirements import pinned
from acebench.runlog.config import PluginSource


def source_of(plugin: Plugin, sandbox: Sandbox, folder: Path) -> PluginSource:
    """`folder` is the run's."""
    inputs, is_a_file = sandbox.inputs, os.path.isabs(sandbox.source)

    def from_the_run(path: str) -> str:
        try:
            return Path(os.path.relpath(path, folder.resolve())).as_posix()
        except ValueError:  # on Windows, another drive
            return path

    requirements = sandbox.needs.pins
    if sandbox.needs.python:
        requirements = pinned(inputs.copies, path=sandbox.environment().installed)
    return PluginSource(
        entry=from_the_run(sandbox.source) if is_a_file else sandbox.source,
        package=None if is_a_file else plugin.origin,
        files={from_the_run(path): digest for path, digest in inputs.digests.items()},
        work=from_the_run(inputs.work),
        roots=tuple(map(from_the_run, inputs.roots)),
        requirements=requirements,
        variables=tuple(sandbox.settings),
        withheld=tuple(map(from_the_run, inputs.of_other_tasks)),
    )
