"""Datasets that break a rule. `breaks` is the rule that must catch each."""

import contextlib
import csv
import hashlib
import itertools
import random
from pathlib import Path

import attrs

import acebench


def hashed(text):
    return hashlib.sha256(text.encode()).hexdigest()[:12]


class Parity:
    """An honest dataset, for the others to spoil."""

    def rows(self, split):
        first = {"train": 0, "dev": 100, "test": 200}[split]
        return [(f"Is {n} odd?", "yes" if n % 2 else "no") for n in range(first, first + 8)]

    def task(self, row, text, label):
        return acebench.Task(id=hashed(text), input=text)

    def load(self, split):
        return [
            acebench.Sample(task=self.task(row, text, label), label=label)
            for row, (text, label) in enumerate(self.rows(split))
        ]

    def score(self, sample, answer):
        return float(answer == sample.label)


class SameIds(Parity):
    breaks = "ORDER-2"

    def task(self, row, text, label):
        return acebench.Task(id=text[:4], input=text)


class BuiltInHash(Parity):
    breaks = "ORDER-2"

    def task(self, row, text, label):
        return acebench.Task(id=str(hash(text)), input=text)


class Resampled(Parity):
    breaks = "REPLAY-1"

    def rows(self, split):
        return [(f"{text} {random.random()}", label) for text, label in super().rows(split)]


class InPeriods(Parity):
    def load(self, split):
        samples = super().load(split)
        return [attrs.evolve(s, period="ab"[at % 2]) for at, s in enumerate(samples)]


class RetestsWhatItTaught(InPeriods):
    breaks = "FREEZE-1"

    def load(self, split):
        return super().load("test" if split == "retest" else split)


class ShuffledPeriods(InPeriods):
    breaks = "ORDER-2"
    says = "periods in no fixed order"
    loads = 0

    def load(self, split):
        if split == "retest":
            raise acebench.MissingSplit(split)
        self.loads += split == "test"
        return super().load(split)[:: -1 if self.loads % 2 else 1]


class Overlapping(Parity):
    breaks = "FREEZE-1"

    def rows(self, split):
        return [*super().rows(split), ("Is 999 odd?", "yes")]


class LabelInId(Parity):
    breaks = "LABEL-1"

    def task(self, row, text, label):
        return acebench.Task(id=f"{label}_{hashed(text)}", input=text)


class AnswerInInput(Parity):
    """It is generated, so no file's labels can be changed to show this."""

    breaks = "LABEL-1"

    def task(self, row, text, label):
        return super().task(row, f"{text} ({label}, by the way) Thanks.", label)


class RejectsGold(Parity):
    breaks = "SCORE-1"

    def score(self, sample, answer):
        return float(answer == f"<answer>{sample.label}</answer>")


class AcceptsAnything(Parity):
    breaks = "SCORE-1"

    def score(self, sample, answer):
        return 1.0


class NoisyJudge(Parity):
    breaks = "SCORE-1"

    def score(self, sample, answer):
        return 1.0 if answer == sample.label else random.random() / 2


@attrs.frozen
class World:
    label: str
    actions: set

    def step(self, action):
        self.actions.add(action)
        return acebench.Observation(text="Done.", done=True)

    def score(self, answer):
        return float(self.label in self.actions)


class SharedWorld(Parity):
    """What one attempt did is still there for the next."""

    breaks = "SCORE-1"

    def __init__(self):
        self.actions = set()

    def open(self, sample):
        return contextlib.nullcontext(World(sample.label, self.actions))


@attrs.frozen
class FromFile(Parity):
    path: Path

    def rows(self, split):
        if split != "test":
            raise acebench.MissingSplit(split)
        with self.path.open(newline="") as file:
            return list(itertools.islice(csv.reader(file), 1, None))


class RowIds(FromFile):
    breaks = "ORDER-2"

    def task(self, row, text, label):
        return acebench.Task(id=str(row), input=text)


class HashesTheLabel(FromFile):
    breaks = "LABEL-1"

    def task(self, row, text, label):
        return acebench.Task(id=hashed(text + label), input=text)


class LabelInInput(FromFile):
    breaks = "LABEL-1"

    def task(self, row, text, label):
        return super().task(row, f"{text} (filed under {label})", label)


class HiddenDataInInput(Parity):
    breaks = "LABEL-1"

    def load(self, split):
        return [
            acebench.Sample(
                task=self.task(n, f"{text} Hint: key{n}", label),
                label=label,
                hidden={"aliases": [f"key{n}"]},
            )
            for n, (text, label) in enumerate(self.rows(split))
        ]


class UnsortedClasses(FromFile):
    breaks = "LABEL-1"

    def task(self, row, text, label):
        classes = ", ".join(dict.fromkeys(label for _, label in self.rows("test")))
        return acebench.Task(id=hashed(text), input=text, instructions=classes)


@acebench.hookimpl
def acebench_datasets():
    return {each.__name__: each for each in globals().values() if hasattr(each, "breaks")}
