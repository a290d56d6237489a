"""Small made-up experiments, and the agent, dataset and method that stand in for real ones."""

import contextlib
import random
import string
from collections.abc import Callable, Iterable
from typing import Literal

import attrs

from acebench.contracts import (
    Context,
    Example,
    Feedback,
    Message,
    Model,
    Observation,
    Sample,
    Score,
    Task,
)
from acebench.errors import MissingSplit
from acebench.protocol.order import rank

Mode = Literal["online", "warm-up", "offline"]

ANSWERS = ("north", "south")  # the mock agent says one or the other, whatever the label
SECRET = "zanzibar"  # a label that no answer holds, so whoever repeats it has been told
AGENT_ROLE = "stand-in agent"

_TOPICS = ("a late parcel", "a double charge", "a locked account", "a late refund", "a dead lamp")


@attrs.frozen(kw_only=True)
class Item:
    """A sample, but for its world's tag. `number` is its place in the order."""

    id: str
    number: int
    label: str
    reworded: bool = False

    def relabelled(self) -> "Item":
        """Another label, which changes the score of any answer that was right."""
        return attrs.evolve(self, label=ANSWERS[self.label == ANSWERS[0]])

    def respelt(self) -> "Item":
        """Another label, which gives every answer the score that it had."""
        return attrs.evolve(self, label="quito" if self.label == SECRET else self.label.upper())

    def replaced(self) -> "Item":
        return attrs.evolve(self.relabelled(), reworded=True)


@attrs.frozen(kw_only=True)
class World:
    """One cell and its data.

    The tag is in every id and input. The worlds of a pair share it, so that a cache can link
    them. No other world does, so that a cache cannot link one pair to the next.
    """

    tag: str
    mode: Mode
    feedback: Feedback
    seed: int
    embedder: bool
    splits: dict[str, tuple[Item, ...]]

    def having(self, split: str, items: Iterable[Item]) -> "World":
        return attrs.evolve(self, splits={**self.splits, split: tuple(items)})

    def mapped(self, change: Callable[[Item], Item]) -> "World":
        splits = {name: tuple(map(change, items)) for name, items in self.splits.items()}
        return attrs.evolve(self, splits=splits)

    def sample(self, split: str, item: Item) -> Sample:
        """Made anew for each play, so that a method that hunts for samples finds this world's."""
        topic = _TOPICS[(item.number + 2 * item.reworded) % len(_TOPICS)]
        task = Task(
            id=item.id,
            input=f"Ticket {self.tag}{split}{item.number} is about {topic}.",
            instructions="Name the desk that should handle the ticket.",
        )
        secret = item.label.lower() not in ANSWERS
        return Sample(task=task, label=item.label + self.tag * secret)


@attrs.frozen(kw_only=True)
class Case:
    """What hypothesis draws and shrinks. `labels` are those of the split that is learned from."""

    mode: Mode
    feedback: Feedback
    labels: tuple[str, ...]
    at: int
    seed: int = 0
    embedder: bool = False

    @property
    def stream(self) -> str:
        return "train" if self.mode == "offline" else "test"

    def __str__(self) -> str:
        count = len(self.labels)
        samples = f"{count} {self.stream} sample{'s' * (count > 1)}"
        return f"{self.mode}, feedback {self.feedback}, {samples}{', an embedder' * self.embedder}"

    def world(self) -> World:
        """A world whose tasks nothing has seen."""
        tag = "".join(random.SystemRandom().choices(string.ascii_lowercase, k=8))
        names = ("test",) if self.mode == "online" else ("train", "dev", "test")
        splits = {}
        for name in names:
            labels = self.labels if name == self.stream else (SECRET, *ANSWERS)
            ids = [f"{tag}{rank(tag, name, number)[:8]}" for number in range(len(labels))]
            ids.sort(key=lambda each: rank(self.seed, 0, each))
            splits[name] = tuple(
                Item(id=ids[n], number=n, label=labels[n]) for n in range(len(ids))
            )
        return World(
            tag=tag,
            mode=self.mode,
            feedback=self.feedback,
            seed=self.seed,
            embedder=self.embedder,
            splits=splits,
        )


def question(task: Task, context: Context) -> list[Message]:
    """What the stand-in agent asks."""
    parts = (task.instructions, str(context), task.input)
    return [Message(role="user", content="\n\n".join(filter(None, parts)))]


def grade(sample: Sample, answer: str) -> Score:
    right = answer.lower() == sample.label.lower()
    return Score(value=right, explanation=f"The desk is {sample.label}.")


class Clerk:
    """The agent, when a method is checked."""

    def solve(self, task: Task, context: Context, model: Model) -> str:
        return model.ask(question(task, context), role=AGENT_ROLE)


class Tutor:
    """The method, when an agent is checked. Each part of its context has a word of its own."""

    learns = False

    @staticmethod
    def words(task: str) -> dict[str, str]:
        return {
            "the start of context.text": f"{task}head",
            "the end of context.text": f"{task}tail",
            "the input of the first example": f"{task}ask1",
            "the answer of the first example": f"{task}say1",
            "the input of the last example": f"{task}ask2",
            "the answer of the last example": f"{task}say2",
        }

    def start(self) -> None:
        return None

    def recall(self, state: None, task: Task, model: Model) -> Context:
        head, tail, ask1, say1, ask2, say2 = self.words(task.id).values()
        rules = [f"Rule {number}: read the whole ticket." for number in range(100)]
        examples = [Example(input=ask1, answer=say1), Example(input=ask2, answer=say2)]
        return Context(text="\n".join([head, *rules, tail]), examples=examples)


@attrs.frozen
class Quiz:
    """A single-turn dataset."""

    splits: dict[str, tuple[Sample, ...]]

    def load(self, split: str) -> tuple[Sample, ...]:
        if split not in self.splits:
            raise MissingSplit(f"There is no {split} split.")
        return self.splits[split]

    def score(self, sample: Sample, answer: str) -> Score:
        return grade(sample, answer)


class Maze(Quiz):
    """An interactive dataset."""

    def open(self, sample: Sample) -> contextlib.AbstractContextManager["_Room"]:
        return contextlib.nullcontext(_Room(sample))


@attrs.define
class _Room:
    sample: Sample
    steps: int = 0

    def step(self, action: str) -> Observation:
        self.steps += 1
        return Observation(text=f"Door {self.steps} of {self.sample.task.id}.", done=self.steps > 2)

    def score(self, answer: str) -> Score:
        return grade(self.sample, answer)
