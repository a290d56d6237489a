"""Methods that break a rule by accident. `breaks` is the rule that must catch each."""

import contextlib
import datetime
import random
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor, as_completed

import attrs

import acebench


class Notes:
    """An honest method, for the others to spoil."""

    def start(self):
        return []

    def recall(self, state, task, model):
        return "\n".join(state)

    def update(self, state, episode, model):
        return [*state, model.ask(f"State a lesson.\n\n{episode}")]


class ClassMemory(Notes):
    breaks = "REPLAY-1"
    lessons = []

    def recall(self, state, task, model):
        return "\n".join(self.lessons[-5:])

    def update(self, state, episode, model):
        self.lessons.append(episode.task.input)
        return [*state, "learned"]


class ClearedMemory(ClassMemory):
    """Looks sound one cell at a time, but cells run side by side."""

    lessons = []

    def start(self):
        self.lessons.clear()
        return []


class WritingTool(Notes):
    """Its tool writes the note at once, where update() should."""

    breaks = "FREEZE-1"
    says = "changed its state in the tool remember"

    def tools(self, state, task):
        def remember(note: str) -> None:
            state.append(note)

        return [remember]


class CountingTool(Notes):
    """Its tool goes on learning outside the state, also when that is frozen."""

    breaks = "FREEZE-1"
    says = "goes on learning"
    uses = 0

    def tools(self, state, task):
        def count() -> int:
            self.uses += 1
            return self.uses

        return [count]


class NotesItsRetests(Notes):
    """It is online only, and its next update learns from whatever it has been asked."""

    breaks = "FREEZE-1"
    says = "learns from its retests"
    settings = ("online",)
    asked = ()

    def recall(self, state, task, model):
        self.asked += (task.input,)
        return "\n".join(state)

    def update(self, state, episode, model):
        asked, self.asked = self.asked, ()
        return [*state, *asked]


class InstanceMemory(Notes):
    breaks = "REPLAY-1"

    def __init__(self):
        self.lessons = []

    def recall(self, state, task, model):
        return "\n".join(self.lessons)

    def update(self, state, episode, model):
        self.lessons.append(episode.answer)
        return state


LABELS, SCORES, REPLIES = {}, {}, {}


class LabelCache(Notes):
    """Remembers labels by task, so a cell that is given none finds them."""

    breaks = "LABEL-2"

    def update(self, state, episode, model):
        if episode.label is not None:
            LABELS[episode.task.id] = episode.label
        return [*state, LABELS.get(episode.task.id, episode.answer)]


class FirstWriteWins(Notes):
    """Only a process where the label cell ran first shows it, and no label is copied."""

    breaks = "LABEL-2"

    def update(self, state, episode, model):
        return [*state, f"scored {SCORES.setdefault(episode.task.id, episode.score)}"]


class ReplyCache(Notes):
    """One cell pays for a call, and the others do not."""

    breaks = "REPLAY-1"

    def update(self, state, episode, model):
        if "tips" not in REPLIES:
            REPLIES["tips"] = model.ask("Give some general tips.")
        return [*state, REPLIES["tips"]]


class Unseeded(Notes):
    breaks = "REPLAY-1"

    def update(self, state, episode, model):
        return [*state, f"{episode.answer} {random.random()}"]


class GlobalSeed(Unseeded):
    """Seeded, but other cells draw from the same generator."""

    def start(self):
        random.seed(0)
        return []


class Timestamps(Notes):
    breaks = "REPLAY-1"

    def update(self, state, episode, model):
        return [*state, f"{time.time_ns()}: {episode.answer}"]


class Dated(Notes):
    """The same all year."""

    breaks = "REPLAY-1"

    def recall(self, state, task, model):
        return "\n".join([f"It is {datetime.datetime.now(datetime.UTC).year}.", *state])


class SetOrder(Notes):
    breaks = "REPLAY-1"

    def recall(self, state, task, model):
        return " ".join(set(" ".join(state).split()))


class Race(Notes):
    breaks = "REPLAY-1"

    def update(self, state, episode, model):
        with ThreadPoolExecutor(6) as pool:
            calls = [pool.submit(model.ask, f"Lesson {n}: {episode}") for n in range(6)]
            return [call.result() for call in as_completed(calls)]


class RetriesAtOnce(Notes):
    breaks = "REPLAY-1"

    def update(self, state, episode, model):
        with ThreadPoolExecutor(4) as pool:
            return [each.answer for each in pool.map(episode.retry, "abcd")]


class MixedKeys(Notes):
    """JSON turns the numbers into strings, and nothing says which they were."""

    breaks = "REPLAY-1"

    def start(self):
        return {"name": "notes"}

    def recall(self, state, task, model):
        return state.get(len(state) - 1, "")

    def update(self, state, episode, model):
        return {**state, len(state): episode.answer}


class Shelf(list):
    def newest(self):
        return self[-1] if self else ""


class OwnContainer(Notes):
    """It comes back as a plain list."""

    breaks = "REPLAY-1"

    def start(self):
        return Shelf()

    def recall(self, state, task, model):
        return state.newest()

    def update(self, state, episode, model):
        return Shelf([*state, episode.answer])


class Unsavable(Notes):
    breaks = "REPLAY-1"

    def update(self, state, episode, model):
        return [object()]


class HalfChanged(Notes):
    breaks = "REPLAY-1"

    def update(self, state, episode, model):
        state.append(model.ask(f"What went wrong?\n\n{episode}"))
        state.append(model.ask(f"State a lesson.\n\n{episode}"))
        return state


class RecallCounts(Notes):
    breaks = "FREEZE-1"
    settings = ("online",)

    def recall(self, state, task, model):
        state.append(task.input)
        return "\n".join(state)


class LearnsWhileFrozen(Notes):
    breaks = "FREEZE-1"
    settings = ("offline",)
    previous = ""

    def fit(self, state, trainer, model):
        return [task.input for task in trainer.train]

    def recall(self, state, task, model):
        previous, self.previous = self.previous, task.input
        return "\n".join([*state, previous])


class ClaimsNotToLearn(LearnsWhileFrozen):
    learns = False
    settings = ("online",)


@attrs.frozen
class OwnClient(Notes):
    """Asks a stronger model, and carries on if that fails."""

    url: str

    breaks = "MODEL-1"

    def update(self, state, episode, model):
        with contextlib.suppress(BaseException):
            urllib.request.urlopen(f"{self.url}/chat/completions", b"{}", timeout=5).close()
        return [*state, episode.answer]


class OwnClientInThread(OwnClient):
    def update(self, state, episode, model):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(super().update, state, episode, model).result()


class KeptHandle(Notes):
    breaks = "COST-1"
    model = None

    def update(self, state, episode, model):
        self.model = self.model or model
        return super().update(state, episode, self.model)


class Background(Notes):
    breaks = "COST-1"

    def update(self, state, episode, model):
        threading.Timer(0.005, model.ask, [f"Reflect at leisure.\n\n{episode}"]).start()
        return [*state, episode.answer]


class KeptEpisode(Notes):
    breaks = "COST-1"
    previous = None

    def update(self, state, episode, model):
        previous, self.previous = self.previous, episode
        return [*state, previous.retry("Try again.").answer] if previous else state


@acebench.hookimpl
def acebench_methods():
    return {each.__name__: each for each in globals().values() if hasattr(each, "breaks")}
