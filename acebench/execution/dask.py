"""Running cells' loops on a dask cluster. The log and the budget stay with this process."""

import contextlib
import functools
import importlib.util
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acebench.errors import Error, Halt, Stopped, UsageError
from acebench.execution import dask_worker
from acebench.execution.cell import CellSpec, Executor, Keep, Shared
from acebench.loading.fingerprint import with_neighbours
from acebench.loading.registry import Plugin
from acebench.models.budget import Spending
from acebench.runlog.journal import Sink, Texts
from acebench.runlog.records import Record, Saved, Text

logger = logging.getLogger("acebench")


@contextlib.contextmanager
def cluster_executor(
    address: str, shared: Shared, files: Sequence[Path], given: Mapping[str, Mapping[str, Any]]
) -> Iterator[Executor]:
    """`files` are the plugin files that a worker must import itself, which are sent along.

    `given` has the options of the agent and the dataset, with any keys among them.
    """
    if importlib.util.find_spec("distributed") is None:
        raise UsageError('--scheduler needs an extra. In the checkout: pip install ".[cluster]"')
    import distributed

    try:
        client = distributed.Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot reach the scheduler {address}: {error}") from None
    plugins = [
        {
            each.relative_to(path.parent).as_posix(): each.read_bytes()
            for each in with_neighbours(path)
        }
        for path in files
    ]

    def run(
        budget: Spending,
        plugin: Plugin | None,
        spec: CellSpec,
        past: Sequence[Record],
        texts: Texts,
        write: Sink,
        keep: Keep,
    ) -> None:
        assignment = dask_worker.Assignment(spec=spec, shared=shared, plugins=plugins, given=given)
        try:
            outcome = _serve(client, assignment, list(past), write, keep, budget)
        except Exception as trouble:
            outcome = Stopped(f"Cell {spec.cell.id} failed on the cluster: {trouble!r}")
        if outcome is not None:
            raise budget.error if budget.error and str(budget.error) == str(outcome) else outcome

    try:
        if not client.nthreads():
            logger.warning("The scheduler has no workers yet. Waiting for one.")
        yield lambda budget: functools.partial(run, budget)
    finally:
        client.close()


def _serve(
    client: Any,
    assignment: dask_worker.Assignment,
    past: list[Record],
    write: Sink,
    keep: Keep,
    budget: Spending,
) -> Error | None:
    """Answer one cell's requests until it ends.

    When a worker dies, dask starts the cell on another. That one asks for the journal so far and
    replays it, as any resume does, and the earlier worker is refused from then on.
    """
    import distributed

    requests, owner = distributed.Queue(client=client), None
    key = f"{assignment.spec.cell.id}-{requests.name}"
    future = client.submit(dask_worker.work, assignment, requests.name, key=key)
    future.add_done_callback(lambda _: _wake(requests))
    replies: dict[str, Any] = {}

    def log(record: Record | Saved) -> None:
        write(record)
        if not isinstance(record, Text | Saved):
            past.append(record)

    services: dict[str, Any] = {"begin": lambda: past, "write": log}
    services["keep"] = lambda pairs: keep(dict(pairs))
    for service in ("admit", "refund", "settle", "grade_of", "agree", "stop"):
        services[service] = getattr(budget, service)
    while (request := requests.get()) is not None:
        sender, name, arguments = request
        if name == "begin":
            owner, replies[sender] = sender, distributed.Queue(sender, client=client)
        try:
            if sender != owner:
                raise Halt(Stopped("Another worker has taken over this cell."))
            answer = [services[name](*dask_worker.unpack(arguments)), None]
        except Halt as halt:
            answer = [None, halt.error]
        replies[sender].put(dask_worker.pack(answer))
    outcome: Error | None = future.result()
    return outcome


def _wake(requests: Any) -> None:
    with contextlib.suppress(Exception):  # the client has closed, which wakes the reader too
        requests.put(None)
