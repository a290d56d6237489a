"""Runs on a scripted server that win some samples and lose others, for testing what explains them.

Alone, the model sends every ticket to cedar. With rules, it follows the last one on the ticket's
topic, so the lesson of an exception spoils the next ordinary ticket.
"""

import json
import re

import attrs

import acebench
from loopback import text_of
from scripted_roles import add, delta, reflection

CODE = "6 * 7"
RULES = {"payments": "maple", "shipping": "cedar", "passwords": "willow"}


def reply(request):
    text = text_of(request)
    if text.startswith("You carry out a task"):
        replies = ["I am not sure yet.", f"Let me work it out.\n```python\n{CODE}\n```"]
        return replies[min(1, sum(m["role"] == "assistant" for m in request["messages"]))]
    if text.startswith("You keep"):
        return json.dumps(delta(add(text.rpartition("insight: ")[2], "RULES AND FACTS")))
    if text.startswith("Propose"):
        return f"For {text.split()[-1]}, answer {RULES[text.split()[-1]]}."
    topic = re.findall(r"Topic: (\w+)", text)[-1]
    if text.startswith("You study"):
        desk = re.findall("cedar|maple|oak|willow", text)[-1]  # the label, or else the answer
        return json.dumps(reflection(f"For {topic}, answer {desk}."))
    usual = "oak" if "playbook" in text else "cedar"
    return [usual, *re.findall(rf"For {topic}, answer (\w+)", text)][-1]


@attrs.frozen
class Search:
    """Tries one rule at a time, and then two together, which it keeps."""

    settings = ("offline",)

    def start(self):
        return ""

    def recall(self, state, task, model):
        return state

    def fit(self, state, trainer, model):
        rules = [model.ask(f"Propose a rule for {topic}", role="proposer") for topic in RULES]
        trainer.rollout(trainer.train[:2], rules[0])
        best = f"{rules[0]}\n{rules[2]}"
        for candidate in (best, rules[1]):
            trainer.rollout(trainer.dev, candidate)
        return best


@attrs.frozen
class Crashing:
    def start(self):
        return 0

    def recall(self, state, task, model):
        return ""

    def update(self, state, episode, model):
        return state + 1 if state < 2 else {}["<oops>"]


@acebench.hookimpl
def acebench_methods():
    return {"search": Search, "crashing": Crashing}


def online(server, method="ace", **options):
    usual = {"limit": 24, "feedback": ["label"], "out": "run", "plugin": __file__, "check": False}
    usual["set"] = {"ace.rounds": 1} if "ace" in method else {}
    return acebench.run(method, model="m", base_url=server.url, progress=False, **usual | options)


def offline(server, **options):
    return online(server, "search", setting="offline", limit=12, train_limit=8, **options)


def interactive(server, **options):
    return online(server, "icl", dataset="features", limit=2, set={"agent.steps": 3}, **options)


def stopped(server, method="ace", **options):
    """The summary of a run that ends early."""
    try:
        online(server, method, **options)
    except acebench.Error as error:
        return error.summary
    raise AssertionError("the run finished")


def steps(folder="run", method="ace", **fields):
    wanted = {"method": method, **fields}.items()
    return [step for step in acebench.load(folder).steps if wanted <= step.items()]
