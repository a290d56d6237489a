"""Small plugins whose every label can be spotted on the wire. Load with `plugin=toys.FILE`."""

import contextlib
import hashlib
import re
from pathlib import Path

import attrs

import acebench

FILE = __file__


def label_of(name):
    return "gold-" + hashlib.sha256(name.encode()).hexdigest()[:8]


def half_right(request):
    """Gives the gold answer, in capitals, to even items. Only the harness can say it in lower."""
    last = request["messages"][-1]["content"]
    item = re.fullmatch(r"item (\w+-(\d+))", last)
    if item and int(item[2]) % 2 == 0:
        return label_of(item[1]).upper()
    return "said " + hashlib.sha256(repr(request["messages"]).encode()).hexdigest()[:6]


@attrs.frozen
class Items:
    size: int = 6
    group: int = 1
    reverse: bool = False

    def load(self, split):
        if split not in ("train", "dev", "test", "shifted"):
            raise acebench.MissingSplit(f"no {split}")
        samples = [
            acebench.Sample(
                task=acebench.Task(id=f"{split}-{i}", input=f"item {split}-{i}"),
                label=label_of(f"{split}-{i}"),
                group=f"g{i // self.group}" if self.group > 1 else None,
            )
            for i in range(self.size)
        ]
        return samples[::-1] if self.reverse else samples

    def score(self, sample, answer):
        return acebench.Score(value=answer.lower() == sample.label, explanation="grader-notes")


@attrs.define
class Door:
    code: str
    knocks: int = 0

    def step(self, action):
        self.knocks += 1
        return acebench.Observation(text=f"knock {self.knocks}", done=self.knocks == 2)

    def score(self, answer):
        return float(self.knocks == 2 and answer.lower() == self.code)


@attrs.frozen
class Doors(Items):
    agent = "knocker"
    sealed: bool = False

    def open(self, sample):
        return contextlib.nullcontext(Door(sample.label))


@attrs.frozen
class Knocker:
    interactive = True

    def solve(self, task, context, model, step):
        seen = []
        while not seen or not seen[-1].done:
            notes = f"{context} {[each.text for each in seen]}"
            reply = model.ask(
                [{"role": "system", "content": notes}, {"role": "user", "content": task.input}]
            )
            seen.append(step(reply))
        return acebench.Attempt(answer=reply, trace=" ".join(each.text for each in seen))


@attrs.frozen
class Blabber:
    """Puts all that it is shown on the wire, and into its context."""

    retries: int = 1
    keep: int = 100

    def start(self):
        return []

    def recall(self, state, task, model):
        return "\n".join(state)

    def update(self, state, episode, model):
        shown = [episode, *(episode.retry("again") for _ in range(self.retries))]
        model.ask("\n".join(map(str, shown)), role="reflector")
        return [*state, f"{episode.task.id}: {episode.label} {episode.score}"][-self.keep :]


@attrs.frozen
class Tuned:
    best: str = ""
    scores: tuple[float | None, ...] = ()


@attrs.frozen
class Tuner:
    """A batch optimiser, with a record for a state."""

    seed: int = 99

    def start(self) -> Tuned:
        return Tuned()

    def recall(self, state, task, model):
        return state.best

    def fit(self, state, trainer, model):
        gold = [trainer.gold(task) for task in trainer.train]
        idea = model.ask(f"seed {self.seed}: improve {state.best} with {gold}", role="proposer")
        episodes = trainer.rollout([*trainer.train, *trainer.dev], idea)
        return Tuned(idea, tuple(episode.score for episode in episodes))


@acebench.hookimpl
def acebench_methods():
    return {"blabber": Blabber, "tuner": Tuner}


@acebench.hookimpl
def acebench_agents():
    return {"knocker": Knocker}


@acebench.hookimpl
def acebench_datasets():
    return {"items": Items, "doors": Doors}


def run(server, method="blabber", **options):
    """`acebench.run` on these plugins, against a loopback server."""
    usual = {"dataset": "items", "model": "m", "out": "run", "plugin": FILE, "check": False}
    return acebench.run(method, base_url=server.url, **usual | options)


def outcome(summary):
    """What must be the same however a run was broken up or spread out."""
    cells = Path(summary.out, "cells")
    return [
        (
            row.cell,
            row.score,
            row.errors,
            row.changed,
            (cells / row.cell / "state.json").read_text(),
        )
        for row in summary.results
        if row.score is not None
    ]
