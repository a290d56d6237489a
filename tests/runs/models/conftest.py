import pytest

from acebench.models.backends import connect
from acebench.models.budget import Budget
from acebench.models.handle import Handle
from acebench.models.meter import Meter, Slots
from acebench.models.request import ModelOptions
from acebench.runlog.journal import Journal
from acebench.runlog.records import Answered, StepKey, Update, decode, encode

WHERE = StepKey(phase="test", epoch=0, task="t", stage="update")


class Step:
    """One update's handle and journal, on a loopback server, a named model or the mock."""

    def __init__(self, server=None, *, name="", embedder=True, max_calls=None, past=(), **options):
        name, url = name or ("m" if server else "mock"), server and server.url
        options = ModelOptions(**{"patience": 0} | options)
        backends = {"model": connect(name, options, base_url=url)}
        if embedder:
            backends["embedder"] = connect(name, ModelOptions(), base_url=url, embedding=True)
        self.records = []
        meter = Meter(backends, Budget(max_calls=max_calls), slots=Slots(4), options=options)
        self.model = Handle(meter, Journal(self.records.append, past), WHERE, role="method")

    @property
    def answers(self):
        return [record for record in self.records if isinstance(record, Answered)]

    def read_back(self):
        return [decode(encode(record)) for record in self.records]

    def replayed(self):
        """The same step, finished and read back from its lines, with no call to spend."""
        place = {"phase": "test", "epoch": 0, "index": 0, "task": "t"}
        end = Update(
            **place, state="", changed=True, error=None, unusable=0, requests="", seconds=0
        )
        return Step(past=[*self.read_back(), end], max_calls=0)


@pytest.fixture
def step():
    return Step
