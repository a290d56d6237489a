"""A plugin file written against release 0.1.0, with every public name. Never edit it."""

import contextlib
import datetime
import enum
import random
from pathlib import Path
from typing import Literal

import attrs

import acebench
from acebench import (
    Agent,
    Attempt,
    Context,
    Dataset,
    Environment,
    Episode,
    Error,
    Example,
    Failure,
    Message,
    Method,
    MissingSplit,
    Model,
    Observation,
    Sample,
    Score,
    Stopped,
    Task,
    Trainer,
    UsageError,
    Violation,
    hookimpl,
)

SHELVES = {"apple": "one", "brick": "two", "cloud": "three"}
NOTE = {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}


class Tone(enum.Enum):
    PLAIN = "plain"
    LOUD = "loud"


@attrs.frozen
class Shelves:
    """Each kind of parcel has its shelf."""

    size: int = 24

    metrics = {"right": "samples"}

    def load(self, split: str) -> list[Sample]:
        if self.size < 1:
            raise UsageError("dataset.size must be 1 or more.")
        if split not in ("train", "dev", "test", "later"):
            raise MissingSplit(f"There is no {split} split.")
        kinds = list(SHELVES)
        return [
            Sample(
                task=Task(
                    id=f"{split}-{n}",
                    input=f"{kinds[n % 3]} parcel {split}-{n}",
                    instructions="Name the shelf.",
                ),
                label=SHELVES[kinds[n % 3]],
                group=f"{split}-{n}" if n % 2 else None,
            )
            for n in range(self.size)
        ]

    def score(self, sample: Sample, answer: str) -> Score:
        return Score(value=answer == sample.label, explanation=f"It goes on {sample.label}.")

    def caveats(self, split: str, setting: str, feedback: str | None) -> list[str]:
        return ["The parcels are made up."]

    def close(self) -> None:
        pass


@attrs.define
class Aisle:
    shelf: str
    steps: int = 0

    def step(self, action: str) -> Observation:
        self.steps += 1
        return Observation(text=f"Step {self.steps}.", done=self.steps == 2)

    def score(self, answer: str) -> float:
        return float(answer == self.shelf)


@attrs.frozen
class Aisles(Shelves):
    """The same parcels, two steps away."""

    agent = "walker"
    sealed = True

    def open(self, sample: Sample) -> contextlib.AbstractContextManager[Environment]:
        return contextlib.nullcontext(Aisle(sample.label))


@attrs.frozen
class Sorter:
    """Asks once."""

    prompt: Path | None = None

    def solve(self, task: Task, context: Context, model: Model) -> str:
        opening = self.prompt.read_text() if self.prompt else task.instructions
        system = Message(role="system", content=f"{opening}\n{context}")
        return model.ask([system, Message(role="user", content=task.input)])


@attrs.frozen
class Walker:
    """Asks before each step."""

    interactive = True

    def solve(self, task, context, model, step) -> Attempt:
        seen = []
        while not seen or not seen[-1].done:
            trace = " ".join(each.text for each in seen)
            answer = Sorter().solve(task, Context(text=f"{trace}\n{context}"), model)
            seen.append(step(answer))
        return Attempt(answer=answer, trace=trace)


@attrs.frozen
class Book:
    examples: tuple[Example, ...] = ()
    notes: tuple[str, ...] = ()
    kinds: frozenset[str] = frozenset()
    opened: datetime.date = datetime.date(2020, 1, 2)
    weight: float = 0.0


@attrs.frozen
class Keeper:
    """Keeps an example of each kind, and a note."""

    keep: int = 2
    tone: Tone = Tone.PLAIN
    order: Literal["old", "new"] = "old"
    skip: tuple[str, ...] = ()
    seed: int = 0

    settings = ("online", "offline")
    needs = "none"
    ablations = {"notes": {"keep": 1}}

    def start(self) -> Book:
        return Book()

    def recall(self, state: Book, task: Task, model: Model) -> Context:
        notes = random.Random(f"{self.seed} {task.id}").sample(state.notes, len(state.notes))
        return Context(text="\n".join(notes), examples=state.examples)

    def update(self, state: Book, episode: Episode, model: Model) -> Book:
        kind = episode.task.input.split()[0]
        if kind in state.kinds or kind in self.skip:
            return state
        example = Example(input=episode.task.input, answer=episode.label or episode.answer)
        again = episode.retry(Context(examples=[example]))
        prompt = f"Write a {self.tone.value} note.\n\n{again}"
        note = model.ask_json(prompt, NOTE, role="reflector", temperature=0.5, max_tokens=50)
        with contextlib.suppress(Failure):
            model.ask("Say nothing.", role="curator")
        weight = sum(model.embed([kind])[0]) if model.can_embed else 0.0
        model.reject()
        return attrs.evolve(
            state,
            examples=(*state.examples, example),
            notes=(*state.notes, note["note"])[-self.keep :],
            kinds=state.kinds | {kind},
            weight=state.weight + weight,
        )

    def files(self, state: Book) -> dict[str, str]:
        return {"notes.txt": "\n".join(state.notes)}

    def mock_reply(self, messages, role) -> str | None:
        return None


class Fitter:
    """Its state has no annotation, so a frozen copy has lists for its tuples and sets."""

    needs = "label"

    def start(self):
        return {"pairs": [], "scores": set()}

    def recall(self, state, task, model):
        examples = [Example(input=text, answer=answer) for text, answer in state["pairs"]]
        return Context(text=f"{state['scores']} {state['pairs'][:1]}", examples=examples)

    def fit(self, state, trainer: Trainer, model):
        gold = [trainer.gold(task) for task in trainer.train]
        episodes = trainer.rollout(trainer.dev, Context(examples=gold))
        pairs = [(each.input, each.answer) for each in gold]
        return {"pairs": pairs, "scores": {each.score for each in episodes}}


class Shuffler:
    """Draws from the global generator, which repeats while it is the only cell that does."""

    def start(self):
        random.seed(5)
        return []

    def recall(self, state, task, model):
        return "\n".join(state)

    def update(self, state, episode, model):
        return [*state, f"Draw {random.randrange(1000)}."]


class Idle:
    learns = False

    def start(self):
        return "Be brief."

    def recall(self, state, task, model):
        return state


@hookimpl
def acebench_methods() -> dict[str, type[Method]]:
    return {"keeper": Keeper, "fitter": Fitter, "shuffler": Shuffler, "idle": Idle}


@hookimpl
def acebench_agents() -> dict[str, type[Agent]]:
    return {"sorter": Sorter, "walker": Walker}


@hookimpl
def acebench_datasets() -> dict[str, type[Dataset]]:
    return {"shelves": Shelves, "aisles": Aisles}


def whole_job(out: str) -> list[str]:
    """A user's script: check, run, stop, resume, verify and compare."""
    options = {"dataset": "shelves", "agent": "sorter", "model": "mock", "limit": 3}
    options |= {"plugin": __file__, "out": out, "progress": False}
    said = [f"check {acebench.check('keeper', plugin=__file__, rule='LABEL-2').ok}"]
    try:
        acebench.run("keeper", max_calls=2, **options)
    except Violation as violation:
        said.append(violation.rule)
    except Error as error:
        said.append(f"{isinstance(error, Stopped)} {error.exit_code} {error.summary.finished}")
    said += [f"{row.label} {row.feedback}" for row in acebench.run("keeper", **options).results]
    said.append(f"verify {acebench.verify(out, plugin=__file__).ok}")
    said.append(f"compare {acebench.compare(out, plugin=__file__).ok}")
    return said
