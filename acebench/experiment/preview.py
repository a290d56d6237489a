"""One sample's first prompt, as the base agent would send it with no context."""

import contextlib
from typing import NoReturn

import attrs

from acebench.contracts import Context, Message
from acebench.errors import Error, Halt, Stopped, blame
from acebench.experiment.plan import Plan
from acebench.loading.audit import Offline, other_threads
from acebench.loading.traits import workspace_of
from acebench.models.budget import Budget
from acebench.models.handle import Handle
from acebench.models.meter import Meter
from acebench.models.request import Request
from acebench.protocol.exchanges import Steps
from acebench.runlog.journal import Journal
from acebench.runlog.records import StepKey


@attrs.frozen(kw_only=True)
class Preview:
    """`label` is None where it is withheld even from the user, or an environment grades."""

    task: str
    messages: tuple[Message, ...]
    label: str | None
    scorer: str | None
    how_read: tuple[str, ...]


def preview(plan: Plan) -> Preview:
    """The agent is stopped at its first request or action, so nothing is sent."""
    sample, requests = plan.shared.splits["test"].samples[0], list[Request]()

    def stop(*_: object) -> NoReturn:
        raise Halt(Stopped("This is a dry run."))

    def capture(key: StepKey, request: Request) -> NoReturn:
        requests.append(request)
        stop()

    key = StepKey(phase="test", epoch=0, task=sample.task.id, stage="solve")
    model = Handle(Meter({}, Budget()), Journal(lambda _: None, ()), key, route=capture)
    acts = plan.traits.interactive or workspace_of(plan.agent.built)
    with blame("The dataset"):
        step = [Steps(stop, plan.interface())] if acts else []
    offline = Offline("the agent", "COST-1", other_threads())
    with contextlib.suppress(Error), blame("The agent"), offline:
        plan.agent.built.solve(sample.task, Context(), model, *step)
    is_shown = not (plan.traits.sealed or plan.traits.interactive)
    return Preview(
        task=sample.task.id,
        messages=requests[0].messages if requests else (),
        label=sample.label if is_shown else None,
        scorer=plan.config.experiment.dataset.options.get("scorer"),
        how_read=plan.how_read,
    )
