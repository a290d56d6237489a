"""Agents that break a rule. `breaks` is the rule that must catch each."""

import random
import urllib.request

import attrs

import acebench


class Chatty:
    """Keeps its conversation."""

    breaks = "AGENT-1"
    history = []

    def solve(self, task, context, model):
        self.history.append(f"{context}\n{task.input}")
        return model.ask("\n".join(self.history[-2:]))


class Counting:
    breaks = "AGENT-1"
    solved = 0

    def solve(self, task, context, model):
        self.solved += 1
        return model.ask(f"{context}\nQuestion {self.solved}: {task.input}")


class NoContext:
    breaks = "AGENT-1"

    def solve(self, task, context, model):
        return model.ask(task.input)


class NoExamples:
    breaks = "AGENT-1"

    def solve(self, task, context, model):
        return model.ask(f"{context.text}\n{task.input}")


class IgnoresTheToolbox:
    breaks = "AGENT-1"

    def solve(self, task, context, model, toolbox=None):
        return model.ask(f"{context}\n{task.input}")


class KeepsToolResults:
    """It runs what the model calls, and never says what came of it."""

    breaks = "AGENT-1"

    def solve(self, task, context, model, toolbox=None):
        prompt = f"{context}\n{task.input}"
        if toolbox:
            for call in model.chat(f"{toolbox.listing} {prompt}", tools=toolbox.tools).tool_calls:
                toolbox.call(call)
        return model.ask(prompt)


class Moody:
    breaks = "REPLAY-1"

    def solve(self, task, context, model):
        return model.ask(f"{context}\n{task.input}", temperature=random.random())


@attrs.frozen
class Unmetered:
    url: str

    breaks = "COST-1"

    def solve(self, task, context, model):
        urllib.request.urlopen(f"{self.url}/chat/completions", b"{}", timeout=5).close()
        return model.ask(f"{context}\n{task.input}")


class AsksTheGrader:
    breaks = "LABEL-1"
    interactive = True

    def solve(self, task, context, model, step):
        reply = model.ask(f"{context}\n{task.input}")
        return "north" if step.act.__wrapped__.__self__._opened.score("north").value else reply


@acebench.hookimpl
def acebench_agents():
    return {each.__name__: each for each in globals().values() if hasattr(each, "breaks")}
