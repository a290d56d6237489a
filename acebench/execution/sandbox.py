"""All that a plugin's process is given: its inputs, its Python and a few variables."""

import contextlib
import importlib.util
import math
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import digest
from acebench.errors import Stopped
from acebench.execution.environments import Environment, Needs, environment_for, needs_of
from acebench.execution.grants import grants_for, model_cache, system_files
from acebench.keys import environment_without_key, is_key
from acebench.loading.facts import Facts
from acebench.loading.inputs import Inputs, Places, Withheld, gather
from acebench.loading.registry import Plugin
from acebench.loading.sandbox_options import SandboxOptions
from acebench.worker import confinement
from acebench.worker.folder import COPIED_AT
from acebench.worker.guard import Walls
from acebench.worker.launcher import Entry

CAN_FORK = hasattr(os, "fork")
NO_FORK = "this system cannot fork a process (on Windows, run acebench in WSL)"

_HARMLESS = ["PATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "LC_CTYPE", "CUDA_VISIBLE_DEVICES"]
_HARMLESS += ["USER", "LOGNAME", "SHELL", "TERM"]
_HARMLESS += ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONUTF8"]
# Unless told not to, these libraries report their use or fetch a file, which fails MODEL-1.
_OFFLINE = {
    "AGNO_TELEMETRY": "false",
    "ANONYMIZED_TELEMETRY": "False",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING_V2": "false",  # it outranks LangSmith's other switches
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "True",  # for all its downloads, but older releases lack it
    "MEM0_TELEMETRY": "False",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}
_ASSIGNMENT = re.compile(r"^\s*(?:export\s+)?(\w+)\s*=(.*)", re.MULTILINE)


def why_no_sandbox() -> str | None:
    return confinement.why_unavailable() if CAN_FORK else NO_FORK


def harmless_variables() -> dict[str, str]:
    return {name: value for name, value in environment_without_key().items() if name in _HARMLESS}


@attrs.frozen(kw_only=True)
class Sandbox:
    """It holds its inputs and `variables` as they were when it was made, so a cluster can use it.

    The user has set the `unpassed` variables too.
    """

    source: str
    inputs: Inputs
    variables: dict[str, str] = attrs.field(repr=False)
    unpassed: tuple[str, ...]
    needs: Needs
    options: SandboxOptions
    stateful: bool = False

    @property
    def timeout(self) -> float:
        return self.options.timeout

    @property
    def settings(self) -> dict[str, str]:
        """The variables that are no keys."""
        return {name: value for name, value in self.variables.items() if not is_key(name, value)}

    def digest(self, *, without: Collection[str]) -> str:
        """Of its inputs and settings. It is empty if there are none."""
        files = self.inputs.digest(without=without)
        return digest(repr([files, sorted(self.settings.items())])) if self.settings else files

    def environment(self) -> Environment:
        return environment_for(self.needs, self.options.submitted)

    def source_in(self, root: str) -> str:
        return root + self.source if os.path.isabs(self.source) else self.source

    def furnish(self, root: str, environment: Environment) -> Entry:
        """Lay its inputs out under `root`, at the paths that they have for the user."""
        inputs, work = self.inputs, root + self.inputs.work
        try:
            _lay_out(inputs, root)
        except OSError as error:
            raise Stopped(f"Cannot copy a plugin's inputs to {root}: {error.strerror}.") from None
        path = []
        for folder in dict.fromkeys([*environment.path, *inputs.roots]):
            if folder in environment.installed:
                path.append(folder)
            elif folder in inputs.roots:
                path.append(root + folder)

        variables = harmless_variables() | _OFFLINE | {"HF_HUB_CACHE": model_cache()}
        variables |= self.variables | dict.fromkeys(["HOME", "PWD", "TMPDIR", "TEMP", "TMP"], work)

        readable = [*system_files(), *environment.home, *environment.installed]
        readable += [*environment.supplied, *inputs.in_place]
        hidden = {*inputs.withheld, inputs.work, *filter(None, [self.options.submitted])}
        grants = grants_for(root, readable, hidden)
        return Entry(
            folder=work,
            variables=variables,
            path=tuple(path),
            sites=environment.sites,
            grants=attrs.evolve(grants, stranger=self.options.packed is not None),
            confined=why_no_sandbox() is None,
        )

    def walls(self, root: str, entry: Entry) -> Walls:
        assert entry.grants is not None
        return Walls(
            root=root,
            work=self.inputs.work,
            roots=self.inputs.roots,
            readable=(*entry.grants.readable, "/proc", "/dev"),
            withheld=self.inputs.withheld,
            unlisted=self.inputs.unlisted,
            own_files=tuple(path for path in self.inputs.in_place if path.endswith(".py")),
            unpassed=self.unpassed,
            stateful=self.stateful,
        )


@attrs.frozen(kw_only=True)
class Trusted:
    """For a process that runs a dataset or acebench's own code. It sees all but the key.

    One that is `read_only` has been handed the options of a `submitted` folder. It can run no
    program, use no network, and write only temporary files.
    """

    submitted: str | None = None
    read_only: bool = False
    timeout: float = math.inf

    def environment(self) -> Environment:
        return environment_for(Needs(), self.submitted)

    def furnish(self, root: str, environment: Environment) -> Entry:
        entry = Entry(
            folder=os.getcwd(), variables=environment_without_key(), path=environment.path
        )
        if not self.read_only:
            return entry
        grants = grants_for(root, ["/", *system_files()], ["/dev", "/proc"])
        return attrs.evolve(
            entry,
            variables=entry.variables | {"TMPDIR": root},
            grants=attrs.evolve(grants, programs=False),
            confined=why_no_sandbox() is None,
        )


def sandbox_for(plugin: Plugin, values: Mapping[str, Any], withheld: Withheld) -> Sandbox:
    assert plugin.source is not None
    return sandbox_of(
        plugin.source,
        plugin.sandbox_options,
        facts=plugin.facts,
        values=values,
        withheld={} if plugin.first_party else withheld,  # it is trusted with its options' files
        supplied=plugin.first_party,
    )


def sandbox_of(
    source: str,
    options: SandboxOptions,
    *,
    facts: Facts | None = None,
    values: Mapping[str, Any] | None = None,
    withheld: Withheld | None = None,
    supplied: bool = False,
) -> Sandbox:
    """Without `facts`, it is for finding what the source registers."""
    needs = needs_of(source, options)
    environment = environment_for(needs, options.submitted)
    installed = list(map(Path, environment.installed))
    if packed := options.packed:
        path = list(map(Path, packed.path))
        places = Places(work=Path(packed.work), path=path, within=Path(packed.folder))
    else:
        path = [Path(folder) for folder in environment.path if folder not in environment.installed]
        places = Places(work=Path.cwd(), path=path, installed=installed)
    withheld = {**_own_datasets(), **(withheld or {})}
    inputs = gather(None if supplied else source, places, facts, values, withheld)
    return Sandbox(
        source=source,
        inputs=inputs,
        variables={} if supplied else {name: os.environ[name] for name in options.pass_env},
        unpassed=() if supplied or options.submitted else _users_settings(inputs),
        needs=needs,
        options=options,
        stateful=facts is not None and facts.stateful,
    )


def _users_settings(inputs: Inputs) -> tuple[str, ...]:
    """The variables that it would see outside a sandbox. A key could be of no use in one."""
    variables = environment_without_key()
    if any(b"dotenv" in content for content in inputs.copies.values()):
        for folder in (inputs.work, *inputs.roots[:1]):
            with contextlib.suppress(OSError):
                text = Path(folder, ".env").read_text(errors="replace")
                variables |= dict(_ASSIGNMENT.findall(text))
    return tuple(name for name, value in variables.items() if value and not is_key(name, value))


def _own_datasets() -> dict[str, str]:
    spec = importlib.util.find_spec("acebench_datasets")
    folders = spec.submodule_search_locations if spec else None
    return dict.fromkeys(map(os.path.realpath, folders or ()), "the code of acebench's datasets")


def _lay_out(inputs: Inputs, root: str) -> None:
    files = [*inputs.copies, *inputs.in_place]
    for folder in {inputs.work, *inputs.roots, *inputs.folders, *map(os.path.dirname, files)}:
        os.makedirs(root + folder, exist_ok=True)
    for path, content in inputs.copies.items():
        Path(root + path).write_bytes(content)
        os.utime(root + path, (COPIED_AT, COPIED_AT))
    for path in inputs.in_place:
        os.symlink(path, root + path)
