"""Runs whose every score, failure and context is staged, for testing how they are reported."""

import random

import attrs

import acebench

HOSTILE = (
    "=cmd|'/c calc'!A1 </script><img src=x onerror=alert(1)> [link](http://a.test) **b** "
    "$\\frac{$ \\input{x} 50% & _a_ \x1b[2J\x1b]0;t\x07 [bold]\u202e\n# two"
)


@attrs.frozen
class Numbers:
    """`noise` is put into every text that a dataset controls."""

    size: int = 20
    group: int = 1
    noise: str = ""
    caveat: str = ""
    overlap: bool = False

    agent = "obedient"

    @property
    def metrics(self):
        return {f"TGC{self.noise}": "samples", "SGC": "groups"} if self.group > 1 else {}

    def load(self, split):
        name = "any" if self.overlap else split
        return [
            acebench.Sample(
                task=acebench.Task(id=str(i), input=f"{name} number {i}{self.noise}"),
                label=f"right {i}{self.noise}",
                group=str(i // self.group),
            )
            for i in range(self.size)
        ]

    def score(self, sample, answer):
        return acebench.Score(value=answer == sample.label, explanation=self.noise)

    def caveats(self, split, setting, feedback):
        return [self.caveat] if self.caveat and feedback == "label" else []


@attrs.frozen
class Obedient:
    """Right on the numbers below the context's first word, or below 10 without a context."""

    noise: str = ""
    asks: bool = True

    def solve(self, task, context, model):
        if self.asks:
            model.ask(f"{context}\n{task.input}")
        right = int(task.id) < int(context.text.split()[0] if context.text else 10)
        return f"{'right' if right else 'wrong'} {task.id}{self.noise}"


@attrs.frozen
class Staged:
    """After one update, it makes the agent right below `right`. It grows by a line a step."""

    right: int = 18
    tag: str = ""
    collapse: int = 0
    idle: bool = False
    fail: str = ""
    role: str = "curator"
    seed: int = 0

    def start(self):
        return None

    def recall(self, state, task, model):
        if self.fail and task.id in ("0", "1"):
            raise acebench.Failure(self.fail)
        if state is None:
            return ""
        return "\n".join([f"{self.right - self.seed} {self.tag}", *state])

    def update(self, state, episode, model):
        if self.idle:
            return state
        if self.fail and episode.task.id == "2":
            raise acebench.Failure(self.fail)
        model.ask(f"Learn from {episode.task.input}", role=self.role)
        lesson = f"Lesson {episode.task.id}: " + "keep to the rules, always. " * 5 + self.tag
        lessons = [*(state or ()), lesson]
        return [] if len(lessons) == self.collapse else lessons


@attrs.frozen
class Needy(Staged):
    needs = "label"


@attrs.frozen
class Counting:
    """Adds a long bullet a step, and changes a counter at the head of every earlier one."""

    def start(self):
        return 0

    def recall(self, state, task, model):
        bullets = (random.Random(n).randbytes(500).hex() for n in range(state))
        lines = [f"seen {state} times: {each}" for each in bullets]
        return "\n".join(["20", *lines]) if lines else ""

    def update(self, state, episode, model):
        return state + 1


@attrs.frozen
class Latest:
    def start(self):
        return ""

    def recall(self, state, task, model):
        return state

    def update(self, state, episode, model):
        return episode.task.id


@acebench.hookimpl
def acebench_methods():
    return {"staged": Staged, "needy": Needy}


@acebench.hookimpl
def acebench_agents():
    return {"obedient": Obedient}


@acebench.hookimpl
def acebench_datasets():
    return {"numbers": Numbers}


def run(method="staged", **options):
    usual = {"dataset": "numbers", "model": "mock", "out": "runs/a", "check": False}
    usual["in_process"] = True  # which halves the time
    return acebench.run(method, progress=False, **{"plugin": __file__, **usual, **options})


def hostile_run(**options):
    places = "dataset.noise", "dataset.caveat", "agent.noise", "staged.tag", "staged.role"
    return run(set={"dataset.group": 2, **dict.fromkeys(places, HOSTILE)}, **options)


def notes(summary):
    """By kind."""
    return {note.kind: note for note in summary.notes}
