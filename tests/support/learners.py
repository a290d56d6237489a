"""A small stream, a model that answers from its context, and methods whose scores follow by hand.

An input is a topic and a number. The model gives the last label that its context has for that
topic, or else `teal`. Samples are shuffled within a period, but no figure depends on how.
"""

import json
import re
from pathlib import Path

import attrs

import acebench
from loopback import text_of, tool_call

# Each row has a period, a topic, its label, its former label, and a number of samples.
STREAM = [
    ("spring", "a", "red", None, 4),
    ("spring", "x", "blue", None, 4),
    ("summer", "x", "green", "blue", 5),
    ("autumn", "x", "green", "blue", 3),  # no new change
    ("autumn", "b", "pink", None, 2),
    ("winter", "x", "blue", "green", 4),
    ("winter", "c", "teal", None, 6),
]
RETESTS = [
    ("spring", "a", "red", None, 6),
    ("autumn", "b", "pink", None, 2),
    ("winter", "c", "teal", None, 1),
]
SETTINGS = {"dataset.period": "period", "dataset.was": "was", "dataset.retest": "retests.jsonl"}


def write(name, rows, first=0):
    spelt_out = [row[:4] for row in rows for _ in range(row[4])]
    lines = (
        json.dumps({"input": f"topic {topic} {n}", "label": label, "period": period, "was": was})
        for n, (period, topic, label, was) in enumerate(spelt_out, first)
    )
    Path(name).write_text("\n".join(lines))


def reply(request):
    """If it is offered files, it first asks for the one on its topic."""
    text = text_of(request)
    if text.startswith("Call your tool"):  # a health check
        return "OK"
    topic = re.search(r"topic (\w+) \d+", text)[1]
    if request.get("tools") and request["messages"][-1]["role"] != "tool":
        return {"tool_calls": [tool_call("read_file", {"path": f"{topic}.md"})]}
    return ["teal", *re.findall(rf"\b{topic} means (\w+)", text)][-1]


def _topic(episode):
    return episode.task.input.split()[1]


@attrs.frozen
class Keeper:
    """Keeps every lesson."""

    def start(self):
        return []

    def recall(self, state, task, model):
        return "\n".join(state)

    def update(self, state, episode, model):
        return [*state, f"{_topic(episode)} means {episode.label}"]


@attrs.frozen
class LastTen(Keeper):
    def update(self, state, episode, model):
        return super().update(state, episode, model)[-10:]


@attrs.frozen
class Stubborn(Keeper):
    """Keeps only the first lesson on each topic."""

    def update(self, state, episode, model):
        is_known = any(line.startswith(f"{_topic(episode)} ") for line in state)
        return state if is_known else super().update(state, episode, model)


@attrs.frozen
class Filer(Keeper):
    """Offers a file on each topic, with its last lesson. One more has `padding` lines."""

    suffix: str = ".md"
    padding: int = 0

    def recall(self, state, task, model):
        files = {line.split()[0] + self.suffix: line for line in state}
        if state and self.padding:
            files["large.md"] = "".join(f"line {n}\n" for n in range(self.padding))
        return acebench.Context(files=files)


@acebench.hookimpl
def acebench_methods():
    return {"keeper": Keeper, "last-ten": LastTen, "stubborn": Stubborn, "filer": Filer}


def run(server, method, *, stream=STREAM, retests=RETESTS, set=(), **options):
    write("stream.jsonl", stream)
    write("retests.jsonl", retests, first=100)
    usual = {"dataset": "stream.jsonl", "model": "m", "out": "run", "feedback": "label"}
    usual |= {"plugin": __file__, "in_process": True, "check": False, "progress": False}
    return acebench.run(method, base_url=server.url, set=SETTINGS | dict(set), **usual | options)
