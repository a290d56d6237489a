"""A scripted model and two methods for the interactive `helpdesk`, with known effects."""

import re

from loopback import text_of

DESKS = ["cedar", "maple", "oak", "willow"]
INTERACTIVE = {"dataset.interactive": True}


def topic_of(text):
    return re.findall(r"Topic: (\w+)", text)[-1]


def reply(request):
    """It repeats one desk, unless its context gives an order or a desk for the topic."""
    system, ticket = (message["content"] for message in request["messages"][:2])
    order = re.findall(rf"{topic_of(ticket)} goes to (\w+)", system)
    if given := re.search(r"Try (.*)\.", system):
        order += given[1].split(", ")
    untried = [desk for desk in order if f"Bounced by {desk}" not in text_of(request)]
    return f"Action: {untried[0] if untried else 'oak'}"


class Orderly:
    """It learns only not to repeat a desk, and tries them in a given order."""

    def __init__(self, order: str = ", ".join(DESKS)):
        self.order = order

    def start(self):
        return {}

    def recall(self, state, task, model):
        lessons = [f"{topic} goes to {desk}" for topic, desk in state.items() if desk]
        return "\n".join([*lessons, f"Try {self.order}."]) if state else ""

    def update(self, state, episode, model):
        return state | {topic_of(episode.task.input): ""}


class Reader(Orderly):
    """It also notes which desk took each topic last."""

    def update(self, state, episode, model):
        assert (episode.score, episode.label) == (None, None)
        accepted = re.search(r"Accepted by (\w+)", episode.trace)
        return state | {topic_of(episode.task.input): accepted[1] if accepted else ""}
