"""Questions in a file, and a scripted model whose skill is known, for testing verdicts.

The model solves a share of the questions. Which ones, it draws anew for each context. A context
that says `lift 0.1` adds ten points, and one that holds a question with its answer gives it away.
"""

import csv
import random
import re

import attrs

import acebench
from loopback import text_of

FILE = __file__


def answer_to(number):
    return f"{7 * int(number) + 1000}"


def question(number):
    return f"What is the code of locker {number}?"


def write(name="questions.csv", numbers=range(60), label=answer_to):
    with open(name, "w", newline="") as file:
        rows = [(question(n), label(n)) for n in numbers]
        csv.writer(file).writerows([("input", "label"), *rows])
    return name


def model(skill=0.5):
    def reply(request):
        text = text_of(request)
        number = re.findall(r"locker (\d+)", text)[-1]
        lift = re.search(r"lift (\S+)", text)
        chance = skill + (float(lift[1]) if lift else 0)
        solved = random.Random(text).random() < chance or answer_to(number) in text
        return answer_to(number) if solved else "1"

    return reply


@attrs.frozen
class Lucky:
    """Its first lesson moves every later score by `gain`, and by `luck` up or down."""

    gain: float = 0.0
    luck: float = 0.0
    world: int = 0

    def start(self):
        return ""

    def recall(self, state, task, model):
        return state

    def update(self, state, episode, model):
        path = f"{self.world} {episode.task.id}"
        luck = random.Random(path).choice([-self.luck, self.luck])
        return state or f"lift {self.gain + luck:.3f} on path {path}"


@attrs.frozen
class Rival(Lucky):
    pass


@attrs.frozen
class Third(Lucky):
    pass


@acebench.hookimpl
def acebench_methods():
    return {"lucky": Lucky, "rival": Rival, "third": Third}


def flags(server, *more, out="run", dataset="questions.csv"):
    """For `acebench run`, at `label` only."""
    usual = ["--model=m", f"--base-url={server.url}", f"--plugin={FILE}", "--no-check"]
    return ["run", *usual, f"--dataset={dataset}", f"--out={out}", "--feedback=label", *more]
