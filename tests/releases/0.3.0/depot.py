"""Methods and an environment written against release 0.3.0. Never edit this file."""

import contextlib

import acebench

SHELVE = {
    "name": "shelve",
    "description": "Put the parcel on a shelf.",
    "parameters": {"type": "object", "properties": {"shelf": {"type": "string"}}},
}


class Cabinet:
    """Offers a file and a tool from the start, so it gets a control."""

    def start(self):
        return {}

    def recall(self, state, task, model):
        return acebench.Context(text="Look it up.", files={"kinds.txt": "\n".join(state)})

    def tools(self, state, task):
        def look_up(kind: str) -> str:
            """The shelf for a kind of parcel."""
            return state.get(kind, "floor")

        return [look_up]

    def update(self, state, episode, model):
        return state | {episode.task.input.split()[0]: episode.label or episode.answer}


class Bay:
    tools = [{"type": "function", "function": SHELVE}]

    def __init__(self, shelf):
        self.shelf = shelf
        self.is_shelved = False

    def step(self, action):
        self.is_shelved = self.shelf in str(action)
        return acebench.Observation(text="Shelved.", done=True)

    def score(self, answer):
        return float(self.is_shelved)


class Bays:
    agent = "tools"
    safe_to_verify = True

    def load(self, split):
        shelves = {"apple": "floor", "brick": "two", "crate": "floor"}
        return [
            acebench.Sample(task=acebench.Task(id=kind, input=f"{kind} {split}"), label=shelf)
            for kind, shelf in shelves.items()
        ]

    def open(self, sample):
        return contextlib.nullcontext(Bay(sample.label))

    def constant_actions(self, samples):
        return ["floor"]


@acebench.hookimpl
def acebench_methods():
    return {"cabinet": Cabinet}


@acebench.hookimpl
def acebench_datasets():
    return {"bays": Bays}
