"""Running cells on a dask cluster. The log and the budget stay with this process."""

import contextlib
import functools
import importlib.util
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from acebench.errors import Error, Halt, Stopped, UsageError
from acebench.experiment import worker
from acebench.experiment.cells import Job
from acebench.experiment.plan import Plan
from acebench.experiment.schedule import Executor
from acebench.loading.fingerprint import with_neighbours
from acebench.models.budget import Budget
from acebench.protocol.state import freeze
from acebench.runlog.journal import Sink
from acebench.runlog.records import Record, Saved, Text

logger = logging.getLogger("acebench")


@contextlib.contextmanager
def cluster_executor(plan: Plan) -> Iterator[Executor]:
    if importlib.util.find_spec("distributed") is None:
        raise UsageError('--scheduler needs an extra. In the checkout: pip install ".[cluster]"')
    if not all(isinstance(method, str) for method in plan.options.method):
        raise UsageError("Workers find methods by name: install them, or name a plugin file.")
    import distributed

    try:
        client = distributed.Client(plan.options.scheduler, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot reach the scheduler {plan.options.scheduler}: {error}") from None
    plugins = [
        {
            each.relative_to(path.parent).as_posix(): each.read_bytes()
            for each in with_neighbours(path)
        }
        for path in plan.options.plugin
    ]

    def run(budget: Budget, job: Job, past: Sequence[Record], write: Sink) -> None:
        order = worker.Order(
            cell=job.cell,
            first_state=job.warm_state or freeze(job.method.start()),
            experiment=plan.config.experiment,
            splits=plan.splits,
            models=plan.models,
            concurrency=plan.options.concurrency,
            plugins=plugins,
        )
        try:
            error = _serve(client, order, list(past), write, budget)
        except Exception as trouble:
            error = Stopped(f"The cluster lost cell {job.cell.id}: {trouble!r}")
        if error is not None:
            raise budget.error if budget.error and str(budget.error) == str(error) else error

    try:
        if not client.nthreads():
            logger.warning("The scheduler has no workers yet. Waiting for one.")
        yield lambda budget: functools.partial(run, budget)
    finally:
        client.close()


def _serve(
    client: Any, order: worker.Order, past: list[Record], write: Sink, budget: Budget
) -> Error | None:
    """Answer one cell's requests until it ends.

    When a worker dies, dask starts the cell on another. That one asks for the journal so far and
    replays it, as any resume does, and the earlier worker is refused from then on.
    """
    import distributed

    requests, owner = distributed.Queue(client=client), None
    future = client.submit(
        worker.work, order, requests.name, key=f"{order.cell.id}-{requests.name}"
    )
    future.add_done_callback(lambda _: _wake(requests))
    replies: dict[str, Any] = {}

    def keep(record: Record | Saved) -> None:
        write(record)
        if not isinstance(record, Text | Saved):
            past.append(record)

    services: dict[str, Any] = {"begin": lambda: past, "write": keep}
    services |= {name: getattr(budget, name) for name in ("admit", "refund", "settle", "stop")}
    while (request := requests.get()) is not None:
        sender, name, arguments = request
        if name == "begin":
            owner, replies[sender] = sender, distributed.Queue(sender, client=client)
        try:
            if sender != owner:
                raise Halt(Stopped("Another worker has taken over this cell."))
            answer = [services[name](*worker.unpack(arguments)), None]
        except Halt as halt:
            answer = [None, halt.error]
        replies[sender].put(worker.pack(answer))
    error: Error | None = future.result()
    return error


def _wake(requests: Any) -> None:
    with contextlib.suppress(Exception):  # the client has closed, which wakes the reader too
        requests.put(None)
