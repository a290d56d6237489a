"""The Berkeley Function Calling Leaderboard's multi-turn tasks, graded by its own checker."""

import contextlib
import importlib.util
import threading
from pathlib import Path

import attrs

import acebench
from acebench_datasets.bfcl import wheel
from acebench_datasets.bfcl.world import Dialogue
from acebench_datasets.shared.splits import opaque, require_split

# The places of each split among a domain's 50 tasks, once those are sorted by hash.
_SPLITS = {"train": slice(0, 15), "dev": slice(15, 25), "test": slice(25, 50)}


@attrs.define(kw_only=True)
class BFCL:
    """Carry out a user's requests, turn by turn, by calling simulated APIs.

    With `whole`, the test split is all 200 tasks, and there is no other.
    """

    whole: bool = False
    _lock: threading.Lock = attrs.field(init=False, factory=threading.Lock, eq=False, repr=False)
    _entries: dict[str, wheel.Entry] = attrs.field(init=False, factory=dict, eq=False, repr=False)
    _engine: "acebench.Engine | None" = attrs.field(init=False, default=None, eq=False, repr=False)

    agent = "tools"
    safe_to_verify = True

    def fetch(self, split: str) -> Path:
        return wheel.FILES.fetch(wheel.NAME)

    def load(self, split: str) -> list[acebench.Sample]:
        """Also opens one task, so that a broken set-up shows before any paid call."""
        require_split(split, ("test",) if self.whole else tuple(_SPLITS))
        self._loaded_engine()
        entries = sorted(self._entries.values(), key=_place)
        samples: list[acebench.Sample] = []
        for domain in wheel.DOMAINS:
            own = [entry for entry in entries if entry.domain == domain]
            samples += map(_sample, own if self.whole else own[_SPLITS[split]])
        with self.open(samples[0]):
            return samples

    def open(self, sample: acebench.Sample) -> contextlib.closing[Dialogue]:
        engine = self._loaded_engine()
        return contextlib.closing(Dialogue(engine, self._entries[sample.task.id]))

    def split_files(self, split: str) -> list[Path]:
        """The wheel holds every answer, and so does an installed copy of it."""
        installed = importlib.util.find_spec("bfcl_eval")
        folders = installed.submodule_search_locations if installed else None
        return [*wheel.FILES.places(wheel.NAME), *map(Path, folders or ())]

    def close(self) -> None:
        if self._engine:
            self._engine.close()

    def _loaded_engine(self) -> "acebench.Engine":
        with self._lock:
            if self._engine is None:
                path = self.fetch("test").absolute()
                self._entries = {opaque(entry.id): entry for entry in wheel.read_entries(path)}
                script = Path(__file__).with_name("worker.py")
                self._engine = acebench.Engine(script, str(path), *wheel.APIS)
            return self._engine


def _place(entry: wheel.Entry) -> tuple[str, str]:
    return opaque(entry.requests[0]), entry.id


def _sample(entry: wheel.Entry) -> acebench.Sample:
    """It has no label, since the gold calls are never shown."""
    return acebench.Sample(
        task=acebench.Task(id=opaque(entry.id), input=entry.requests[0]), label=""
    )


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"bfcl": BFCL}
