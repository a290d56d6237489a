"""A dataset whose environment declares tools, and has a user who asks for two things."""

import contextlib
import json

import acebench

ROOM = {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]}


class House:
    tools = [{"type": "function", "function": {"name": "light", "parameters": ROOM}}]

    def __init__(self):
        self.lit = []
        self.has_asked_again = False

    def step(self, action):
        if isinstance(action, acebench.ToolCall):
            self.lit.append(json.loads(action.arguments).get("room"))
            return acebench.Observation(text="It is lit.")
        if self.has_asked_again:
            return acebench.Observation(text="", done=True)
        self.has_asked_again = True
        return acebench.Observation(text="Now light the hall")

    def score(self, answer):
        return len(self.lit) == 2 and self.lit[-1] == "hall"


class Lamps:
    def __init__(self, size: int = 2):
        self.size = size

    def load(self, split):
        if split != "test":
            raise acebench.MissingSplit("lamps has only a test split.")
        tasks = [acebench.Task(id=f"t{n}", input=f"Light room{n}") for n in range(self.size)]
        return [acebench.Sample(task=task, label=f"light({task.id})") for task in tasks]

    def open(self, sample):
        return contextlib.nullcontext(House())


@acebench.hookimpl
def acebench_datasets():
    return {"lamps": Lamps}
