"""Whether a method offers any context before its first update. No real model is called."""

from collections.abc import Sequence

from acebench.contracts import Task
from acebench.errors import Halt, Hang, PluginError
from acebench.loading.audit import Offline, other_threads
from acebench.models.backends.mock import Mock
from acebench.models.budget import Budget
from acebench.models.handle import Handle
from acebench.models.meter import Meter
from acebench.protocol.learner import Learner
from acebench.protocol.state import Snapshot
from acebench.runlog.journal import Journal
from acebench.runlog.records import Record, Saved, Sent, StepKey
from acebench.runlog.shown import Shown

# A method may hold advice for only some tasks. A wrapped library's recalls are slow.
MOST_TASKS, MOST_IF_STATEFUL = 200, 20


def offers_context(
    learner: Learner, saved: Snapshot | None, tasks: Sequence[Task], *, can_embed: bool
) -> bool:
    """Or may: what it recalls after asking the model may take a real reply.

    The `learner` is new, and is of no use afterwards. The run itself reports any other fault.
    """
    records: list[Record | Saved] = []
    meter = Meter(
        dict.fromkeys(["model", "embedder"] if can_embed else ["model"], Mock()), Budget()
    )
    with Offline("the method", "MODEL-1", other_threads()):
        try:
            learner.start(saved)
            for task in tasks[: MOST_IF_STATEFUL if learner.traits.stateful else MOST_TASKS]:
                key = StepKey(phase="test", epoch=0, task=task.id, stage="recall")
                with Handle(meter, Journal(records.append), key, role="method") as model:
                    context = learner.recall(task, model)
                with learner.tools(task) as tools:
                    if str(Shown(context, tuple(tools.specs))).strip():
                        return True
        except Hang:
            raise
        except Halt as halt:
            if isinstance(halt.error, PluginError):  # no reply of a real model would mend it
                raise
            return False
        except (Exception, SystemExit):
            return False
    return any(isinstance(record, Sent) and record.call.via == "model" for record in records)
