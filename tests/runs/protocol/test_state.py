"""A state reads back as it was, with no pickle."""

import collections
import dataclasses
import datetime
import decimal
import enum
import json
import sys
import threading
import typing
import uuid
from pathlib import Path

import attrs
import numpy as np
import pydantic
import pytest

import acebench
import written
from acebench.canonical import dumps
from acebench.errors import Halt
from acebench.protocol.state import Snapshot, StateCodec


class Tone(enum.Enum):
    LOUD = "loud"


class Pair(typing.NamedTuple):
    text: str
    votes: int


@dataclasses.dataclass
class Note:
    written: datetime.datetime
    tags: set[str]


@attrs.frozen
class Shelf:
    _notes: tuple[Note, ...]


class Memory(pydantic.BaseModel):
    lessons: list[str]
    newest: datetime.date | None = None


class Unannotated:
    def start(self):
        return None


NOON = datetime.datetime(2020, 1, 2, 12, tzinfo=datetime.UTC)
STATES = [
    {"a": [1, 2.5, None, "x"]},
    {"b", "a"},
    frozenset({(1, "a"), (2, "b")}),
    {1: "one", 2: ("two", 2)},
    collections.Counter("abb"),
    collections.defaultdict(list, a=[1]),
    collections.deque([1, 2], maxlen=2),
    [NOON, NOON.date(), NOON.time(), datetime.timedelta(hours=1.5)],
    [uuid.UUID(int=7), decimal.Decimal("1.10"), b"\x00\xff", Path("a/b"), Tone.LOUD],
    Pair("a", 1),
    Shelf((Note(NOON, {"x"}),)),
    {"memory": Memory(lessons=["a"], newest=NOON.date())},
    np.array([[1.5, np.nan]], dtype=np.float32),
    np.zeros((0, 3)),
    np.arange(6).reshape(2, 3).T,
    [np.int64(3), np.bool_(True), np.array(["ab"])],
]


def through_a_file(state):
    saved = json.loads(dumps(StateCodec(Unannotated()).snapshot(state)))
    return StateCodec(Unannotated()).restore(Snapshot(**saved))


@pytest.mark.parametrize("state", STATES, ids=lambda state: type(state).__name__)
def test_a_state_reads_back_with_its_types(state, monkeypatch):
    monkeypatch.setitem(sys.modules, __name__, sys.modules[__name__])
    restored = through_a_file(state)
    assert type(restored) is type(state)
    assert (
        restored == state if isinstance(state, set | frozenset) else repr(restored) == repr(state)
    )


@pytest.mark.parametrize("state", [threading.Lock(), {"f": len}, np.array([object()])], ids=type)
def test_what_cannot_be_saved_is_told_of_stateful(state):
    with pytest.raises(Halt) as caught:
        through_a_file(state)
    assert caught.value.error.rule == "REPLAY-1"
    assert "stateful = True" in caught.value.error.message


@pytest.mark.parametrize("name", ["this:Record", "subprocess:Popen"])
def test_a_saved_note_neither_imports_a_module_nor_calls_what_is_no_record(name):
    note = {"type": "record", "class": name, "fields": {"args": None}}
    with pytest.raises(Halt) as caught:
        StateCodec(Unannotated()).restore(Snapshot('{"args":"absent"}', note))
    assert "is not imported" in caught.value.error.message
    assert "this" not in sys.modules


@pytest.mark.slow
def test_arrays_and_records_cross_a_freeze_and_a_warm_start_and_verify():
    written.write(
        top="""
            import dataclasses, numpy

            @dataclasses.dataclass
            class Seen:
                sizes: numpy.ndarray
                ids: set
                last: datetime.datetime
        """,
        start="return Seen(numpy.zeros(0), set(), datetime.datetime.now())",
        recall="return f'{state.sizes.sum()} {len(state.ids | {1})} {state.last.year > 2000}'",
        update="""
            sizes = numpy.append(state.sizes, 1.5)
            return Seen(sizes, state.ids | {episode.task.id}, datetime.datetime.now())
        """,
    )
    first = written.run(setting="offline", train_limit=2, feedback="label", out="first")
    assert written.saved(first) == "3.0 3 True"
    cell = f"first/cells/{first.results[1].cell}"
    assert written.saved(written.run(warm_start=cell, feedback="label")) == "4.5 4 True"
    assert written.not_passed("first") == written.not_passed() == {"BASE-1": "partial"}
    assert acebench.verify("run", plugin=written.FILES).ok
