"""Environments that have no labels, and those whose engine fails."""

from pathlib import Path

import pytest

import acebench

PLUGIN = """
import contextlib

import acebench


class Room:
    def __init__(self, broken):
        self.broken = broken

    def step(self, action):
        if self.broken:
            raise acebench.Stopped("The engine failed.")
        return acebench.Observation(text="Out.", done=True)

    def score(self, answer):
        return 0


class Rooms:
    agent = "forgiving"

    def __init__(self, broken: bool = False):
        self.broken = broken

    def load(self, split):
        tasks = [acebench.Task(id=f"{split}{n}", input=f"Leave room {n}.") for n in range(4)]
        return [acebench.Sample(task=task, label="") for task in tasks]

    def open(self, sample):
        return contextlib.nullcontext(Room(self.broken))


class Forgiving:
    interactive = True

    def solve(self, task, context, model, step):
        with contextlib.suppress(Exception):
            step(model.ask(f"{context} {task.input}"))
        return "done"


@acebench.hookimpl
def acebench_datasets():
    return {"rooms": Rooms}


@acebench.hookimpl
def acebench_agents():
    return {"forgiving": Forgiving}
"""


class Demonstrator:
    def start(self):
        return ""

    def recall(self, state, task, model):
        return state

    def fit(self, state, trainer, model):
        return f"Gold: {[trainer.gold(task) for task in trainer.train]}"


def run(method, **options):
    Path("rooms.py").write_text(PLUGIN)
    usual = {"dataset": "rooms", "plugin": "rooms.py", "in_process": True, "check": False}
    return acebench.run(method, model="mock", out="run", **usual | options)


def test_an_engines_fault_stops_the_run_though_the_agent_catches_exceptions():
    with pytest.raises(acebench.Stopped, match="The engine failed") as stopped:
        run("baseline", set={"dataset.broken": True})
    assert stopped.value.summary.results[0].score is None


def test_samples_without_labels_give_no_gold_and_contaminate_nothing():
    _, row = run(Demonstrator, setting="offline", feedback=["label"]).results
    assert "contaminated" not in row.marks
    assert (
        "Gold: [None, None, None, None]" in Path("run/cells", row.cell, "context.txt").read_text()
    )
