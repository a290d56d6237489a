"""One cell on a dask worker: the same cell code, with its log and budget across a queue."""

import atexit
import functools
import json
import shutil
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast, get_args

import attrs

from acebench.canonical import converter, dumps
from acebench.errors import Error, Halt, Stopped, UsageError, blame
from acebench.experiment.cells import Variant
from acebench.experiment.models import Models
from acebench.loading.options import build
from acebench.loading.registry import Kind, Registry
from acebench.models.budget import Budget
from acebench.models.meter import Meter
from acebench.protocol.loop import run_cell
from acebench.protocol.pool import Pool
from acebench.protocol.rollout import Harness, Split
from acebench.protocol.state import starts_as
from acebench.rules import Violation
from acebench.runlog.config import Cell, Component, Experiment
from acebench.runlog.journal import Journal
from acebench.runlog.records import Record, Reply, Saved, Via
from acebench.runlog.writer import write_file

PATIENCE_SECONDS = 120  # for an answer from the process that holds the run folder

_LOADING = threading.Lock()
_TYPES = {kind.__name__: kind for kind in (*get_args(Record), Saved, Reply)}
_ERRORS = {kind.__name__: kind for kind in (Stopped, UsageError, Violation)}


@attrs.frozen(kw_only=True)
class Order:
    """All that a worker needs, so that it shares no file with the run."""

    cell: Cell
    first_state: str
    experiment: Experiment
    splits: Mapping[str, Split]
    models: Models
    concurrency: int
    plugins: Sequence[Mapping[str, bytes]]  # for each plugin file, itself and then its neighbours


def work(order: Order, queue: str) -> Error | None:
    try:
        with blame(f"Cell {order.cell.id}"):
            with _LOADING:
                registry = Registry(_unpacked(*sources.items()) for sources in order.plugins)
            _run(order, registry, _Line(queue))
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


def _run(order: Order, registry: Registry, line: "_Line") -> None:
    def part(kind: Kind, component: Component) -> Any:
        return build(registry.get(kind, component.name).factory, f"{kind}.", component.options)

    cell, width = order.cell, order.concurrency
    plugin = registry.get("method", cell.method)
    if plugin.code_digest() != cell.code:
        raise UsageError(f"A worker has another version of {cell.method!r}. Install the same one.")
    method = Variant(plugin=plugin, values=cell.options).build(cell.seed)
    backends, patience = order.models.backends(), order.models.options.patience
    bench = Harness(
        agent=part("agent", order.experiment.agent),
        dataset=part("dataset", order.experiment.dataset),
        splits=order.splits,
        meter=Meter(backends, cast(Budget, line), concurrency=width, patience=patience),
        pool=Pool(width),
        provenance=order.experiment.provenance,
    )
    journal = Journal(lambda record: line.ask("write", record), line.ask("begin"))
    own_start = cell.warm_start is None and starts_as(method, cell.start)
    try:
        run_cell(bench, cell, method, journal, None if own_start else order.first_state)
    finally:
        getattr(bench.dataset, "close", lambda: None)()


class _Line:
    """Stands in for the `Budget`. Each request waits for its answer, so a call is logged first."""

    def __init__(self, queue: str) -> None:
        import distributed

        client = distributed.get_client()
        self._requests = distributed.Queue(queue, client=client)
        self._replies = distributed.Queue(client=client)
        self._lock = threading.Lock()
        self._cut: Error | None = None
        self.error: Error | None = None

    def ask(self, name: str, *arguments: Any) -> Any:
        with self._lock:
            if self._cut is None:
                try:
                    self._requests.put([self._replies.name, name, pack(list(arguments))])
                    answer, error = unpack(self._replies.get(timeout=PATIENCE_SECONDS))
                except OSError:
                    self._cut = Stopped("A worker lost touch with the run.")
        if error := self._cut or error:
            self.error = error
            raise Halt(error)
        return answer

    def admit(self) -> None:
        self.ask("admit")

    def refund(self) -> None:
        self.ask("refund")

    def settle(self, via: Via, reply: Reply) -> Any:
        return self.ask("settle", via, reply)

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
            return {"error": type(value).__name__, "arguments": value.args}
        return {"type": type(value).__name__, "fields": value} if attrs.has(type(value)) else value

    return dumps(tagged(values))


def unpack(text: str) -> Any:
    def untagged(value: Any) -> Any:
        if isinstance(value, list):
            return [untagged(each) for each in value]
        if not isinstance(value, dict):
            return value
        if "error" in value:
            return _ERRORS.get(value["error"], Error)(*value["arguments"])
        return converter.structure(value["fields"], _TYPES[value["type"]])

    return untagged(json.loads(text))
