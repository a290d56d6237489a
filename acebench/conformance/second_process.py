"""A second process that has run nothing else, with another hash seed and a shifted clock."""

import contextlib
import importlib.metadata
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acebench.canonical import converter, dumps
from acebench.loading.registry import Plugin, Registry

_SHIFT_SECONDS = 400 * 86_400 + 5 * 3_600 + 7 * 60 + 11  # backwards, so that no cache expires
_PATIENCE_SECONDS = 300


class Unavailable(Exception):
    """The second process could not do its part. That is not held against the plugin."""


def files_of(plugin: Plugin) -> list[str] | None:
    """What `--plugin` must name for another process to find it. None if it was given as a class."""
    if Path(plugin.origin).is_file():
        return [plugin.origin]
    points = importlib.metadata.entry_points(group="acebench")
    return [] if any(each.dist and each.dist.name == plugin.origin for each in points) else None


class Elsewhere:
    """Starts at once, so that its imports overlap with the checks in this process."""

    def __init__(self, plugin: Plugin, values: Mapping[str, Any]) -> None:
        self._values, self._process = values, None
        if (files := files_of(plugin)) is not None:
            other_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, plugin.kind, plugin.name, *files],
                env={
                    **os.environ,
                    "PYTHONHASHSEED": other_seed,
                    "PYTHONPATH": os.pathsep.join(sys.path),
                },
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )

    def ask(self, jobs: Sequence[Any]) -> list[Any]:
        """The events of each world, or the samples of each split. It answers once."""
        if self._process is None:
            raise Unavailable("only an installed plugin or a --plugin file loads in one")
        try:
            question = dumps({"values": dict(self._values), "jobs": jobs}).encode()
            answer = json.loads(self._process.communicate(question, _PATIENCE_SECONDS)[0])
        except (TypeError, ValueError, subprocess.TimeoutExpired) as error:
            raise Unavailable(f"it gave no answer ({type(error).__name__})") from None
        if isinstance(answer, str):
            raise Unavailable(answer)
        return list(answer)

    def close(self) -> None:
        if self._process is not None:
            with self._process:
                self._process.kill()


def _answer(kind: Any, name: str, *files: str) -> list[Any]:
    from acebench.conformance.fixtures.play import Subject
    from acebench.conformance.fixtures.world import World
    from acebench.loading.options import build

    plugin = Registry(files).get(kind, name)
    question = json.load(sys.stdin)
    if kind != "dataset":
        subject = Subject(plugin, question["values"])
        worlds = converter.structure(question["jobs"], list[World])
        return [list(subject.play(world).events.items()) for world in worlds]
    dataset = build(plugin.factory, "dataset.", question["values"])
    with contextlib.ExitStack() as stack:
        stack.callback(getattr(dataset, "close", lambda: None))
        return [list(dataset.load(split)) for split in question["jobs"]]


def _main() -> None:
    sys.modules["pytest"] = None  # type: ignore[assignment]  # time_machine would import it, slowly
    import time_machine

    del sys.modules["pytest"]
    time_machine.travel(time.time() - _SHIFT_SECONDS).start()
    with os.fdopen(os.dup(1), "w") as pipe:
        os.dup2(2, 1)  # whatever the plugin prints
        try:
            pipe.write(dumps(_answer(*sys.argv[1:])))
        except Exception as error:
            pipe.write(dumps(repr(error.__cause__ or error)))
    os._exit(0)  # a plugin's threads must not keep the pipe's reader waiting


if __name__ == "__main__":
    _main()
