"""Finding what a third party's code registers, in a sandbox, so that the harness never runs it."""

import contextlib
import os
from collections.abc import Sequence

from acebench.canonical import converter
from acebench.errors import Crash, UsageError
from acebench.execution.hosts import PluginProcess
from acebench.execution.process import Processes
from acebench.execution.sandbox import CAN_FORK, Sandbox, sandbox_of
from acebench.loading.facts import Facts, Kind
from acebench.loading.inputs import source_file
from acebench.loading.registry import Broken, Described, PluginFile, Registry
from acebench.loading.sandbox_options import SandboxOptions
from acebench.worker.server import PluginServer

_known: dict[object, Described] = {}  # a command finds its plugins once for each task


def discovered(files: Sequence[PluginFile] = (), options: SandboxOptions | None = None) -> Registry:
    """The installed plugins, and those of the `files`."""
    return Registry(files, options, _described if CAN_FORK else None)


def _described(source: str, options: SandboxOptions) -> Described | None:
    if not options.packed and _is_only_for_data(source):
        return None
    try:
        sandbox = sandbox_of(source, options)
    except UsageError as error:
        if not options.packed and os.path.isabs(source):
            raise
        raise Broken(str(error)) from None
    variables = tuple(sandbox.variables.items())
    key = source, sandbox.needs, sandbox.inputs.work, variables, *sandbox.inputs.digests.items()
    if key not in _known:
        _known[key] = _ask(sandbox)
    return _known[key]


def _is_only_for_data(source: str) -> bool:
    """Datasets and scorers are trusted, and may need their data in order to be imported."""
    file = source_file(source)
    text = file.read_bytes() if file else b""
    has_data = b"acebench_datasets" in text or b"acebench_scorers" in text
    return has_data and b"acebench_methods" not in text and b"acebench_agents" not in text


def _ask(sandbox: Sandbox) -> Described:
    with Processes() as processes:
        try:
            process = PluginProcess(processes, PluginServer, sandbox, None)
            with contextlib.closing(process):
                answer = process.call("describe", process.source)
                process.compile_imports()
        except Crash as crash:
            raise Broken(f"It {crash.story}") from None
    answer = converter.loads(process.with_users_paths(converter.dumps(answer)), object)
    if isinstance(answer, str):
        raise Broken(answer)
    offers = converter.structure(answer, list[tuple[Kind, str, Facts]])
    return {(kind, name): facts for kind, name, facts in offers}
