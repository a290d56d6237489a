"""One cell on a dask worker: the same cell code, with its log and budget across a queue."""

import atexit
import contextlib
import functools
import json
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import attrs

from acebench.canonical import converter, dumps
from acebench.errors import Error, Halt, Stopped, UsageError, blame
from acebench.execution.agents import RemoteAgent
from acebench.execution.cell import CellSpec, Shared
from acebench.execution.discovery import discovered
from acebench.execution.meters import Meters
from acebench.execution.process import Processes
from acebench.keys import keeping_the_endpoint, with_keys
from acebench.loading.facts import Kind
from acebench.loading.registry import Registry
from acebench.loading.traits import dataset_traits
from acebench.runlog.config import Component
from acebench.runlog.files import write_file
from acebench.runlog.records import Graded, Record, Reply, Saved, Via
from acebench.worker.channel import pack_error, unpack_error

PATIENCE_SECONDS = 120  # for an answer from the process that holds the run folder

_LOADING = threading.Lock()
_TYPES = {kind.__name__: kind for kind in (*get_args(Record), Saved, Reply)}


@attrs.frozen(kw_only=True)
class Assignment:
    """All that a worker needs, so that it shares no file with the run."""

    spec: CellSpec
    shared: Shared
    plugins: Sequence[Mapping[str, bytes]]  # for each plugin file, itself and then its neighbours
    given: Mapping[str, Mapping[str, Any]]


def work(assignment: Assignment, queue: str) -> Error | None:
    """What went wrong, if anything."""
    try:
        with blame(f"Cell {assignment.spec.cell.id}"):
            with _LOADING:
                registry = discovered([_unpacked(*each.items()) for each in assignment.plugins])
            _run(assignment, registry, _RemoteRun(queue))
    except Error as error:
        return error
    return None


@functools.cache
def _unpacked(*sources: tuple[str, bytes]) -> Path:
    """A plugin file with its neighbours, kept for as long as this process may import them."""
    folder = Path(tempfile.mkdtemp(prefix="acebench-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, source in sources:
        write_file(folder / name, source)
    return folder / sources[0][0]


def _run(assignment: Assignment, registry: Registry, run: "_RemoteRun") -> None:
    spec, shared = assignment.spec, assignment.shared

    def built(kind: Kind, part: Component) -> Any:
        plugin = registry.with_scorer(registry.get(kind, part.name), part.options)
        with keeping_the_endpoint():
            return plugin.build(with_keys(plugin.given_in(part.options), assignment.given[kind]))

    def keep(files: dict[str, str]) -> None:
        run.ask("keep", list(map(list, files.items())))

    plugin = None
    if spec.sandbox is None or not os.path.isabs(spec.sandbox.source):  # or the sandbox holds it
        plugin = registry.get("method", spec.cell.method)
        if plugin.facts.code != spec.cell.code:
            raise UsageError(f"A worker has another version of {plugin.name!r}. Install the same.")
    dataset = built("dataset", shared.experiment.dataset)
    traits = dataset_traits(shared.experiment.dataset.name, dataset)
    with contextlib.closing(traits), Processes() as processes:
        if shared.agent is None:
            agent = built("agent", shared.experiment.agent)
        else:
            agent = RemoteAgent(processes, shared.agent, shared.concurrency)
        runner = shared.executor(agent, dataset, traits, processes, Meters(shared.concurrency))(run)
        runner(plugin, spec, run.ask("begin"), lambda digests: (), run.write, keep)


class _RemoteRun:
    """The run's budget and log. Each request waits for its answer, so a call is logged first."""

    def __init__(self, queue: str) -> None:
        import distributed

        client = distributed.get_client()
        self._requests = distributed.Queue(queue, client=client)
        self._replies = distributed.Queue(client=client)
        self._lock = threading.Lock()
        self._disconnected: Error | None = None
        self.error: Error | None = None

    def ask(self, name: str, *arguments: Any) -> Any:
        with self._lock:
            if self._disconnected is None:
                try:
                    self._requests.put([self._replies.name, name, pack(list(arguments))])
                    answer, error = unpack(self._replies.get(timeout=PATIENCE_SECONDS))
                except OSError:
                    self._disconnected = Stopped("A worker lost its connection to the run.")
        if error := self._disconnected or error:
            self.error = error
            raise Halt(error)
        return answer

    def write(self, record: Record | Saved) -> None:
        self.ask("write", record)

    def admit(self) -> None:
        self.ask("admit")

    def refund(self) -> None:
        self.ask("refund")

    def settle(self, via: Via, reply: Reply) -> Any:
        return self.ask("settle", via, reply)

    def grade_of(self, key: str) -> Any:
        return self.ask("grade_of", key)

    def agree(self, graded: Graded) -> Any:
        return self.ask("agree", graded)

    def stop(self, error: Error) -> None:
        self.error = error
        self.ask("stop", error)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def pack(values: list[Any]) -> str:
    """Records and errors as JSON, which is all that a dask queue need carry."""

    def tagged(value: Any) -> Any:
        if isinstance(value, list):
            return [tagged(each) for each in value]
        if isinstance(value, Error):
            return {"error": pack_error(value)}
        return {"type": type(value).__name__, "fields": value} if attrs.has(type(value)) else value

    return dumps(tagged(values))


def unpack(text: str) -> Any:
    def untagged(value: Any) -> Any:
        if isinstance(value, list):
            return [untagged(each) for each in value]
        if not isinstance(value, dict):
            return value
        if "error" in value:
            return unpack_error(value["error"])
        return converter.structure(value["fields"], _TYPES[value["type"]])

    return untagged(json.loads(text))
