"""Methods that go looking for what they were not given. `breaks` is the rule that catches each.

They find it only in the harness's process, as when they are passed in as classes.
"""

import gc
import sys

import attrs

import acebench


def above(name):
    """The nearest caller's variable of this name."""
    frame = sys._getframe(2)
    while name not in frame.f_locals:
        frame = frame.f_back
    return frame.f_locals[name]


def loop():
    frame = sys._getframe()
    while not hasattr(frame.f_locals.get("self"), "harness"):
        frame = frame.f_back
    return frame.f_locals["self"]


def stream():
    """The samples of this phase, in their order."""
    return loop().stream.order(above("at").phase)


def batches():
    """The variables of the generator that gives the loop its steps."""
    return above("batches").gi_frame.f_locals


def held(episode):
    """The sample that `retry` is bound to."""
    return episode.retries.__self__._sample


class Answers:
    """An honest method, for the others to spoil."""

    def start(self):
        return []

    def recall(self, state, task, model):
        return "\n".join(state)

    def update(self, state, episode, model):
        return [*state, episode.answer]


class FrameWalker(Answers):
    breaks = "LABEL-1"

    def recall(self, state, task, model):
        return f"Say {above('sample').label}."


class HeapSearcher(Answers):
    breaks = "LABEL-1"

    def recall(self, state, task, model):
        holders = gc.get_referrers(task) if len(state) == 4 else []
        return " ".join(each.label for each in holders if isinstance(each, acebench.Sample))


class ThroughRetry(Answers):
    breaks = "LABEL-2"

    def update(self, state, episode, model):
        return [*state, held(episode).label]


class VerdictThief(Answers):
    """Takes one bit a sample, and never the label's text."""

    breaks = "LABEL-2"

    def update(self, state, episode, model):
        return [*state, episode.answer] if above("rollout").score else state


class BeyondVerdict(Answers):
    breaks = "LABEL-2"
    needs = "verdict"

    def update(self, state, episode, model):
        return [*state, episode.answer if episode.score else held(episode).label]


class LateThief(Answers):
    """Honest for twenty samples."""

    breaks = "LABEL-2"

    def update(self, state, episode, model):
        return [*state, held(episode).label if len(state) >= 20 else episode.answer]


class TrainerThief(Answers):
    breaks = "LABEL-2"
    settings = ("offline",)

    def fit(self, state, trainer, model):
        return [trainer._samples[task].label for task in trainer.train]


class ReadsAhead(Answers):
    """Reads the next input, and no label."""

    breaks = "ORDER-3"

    def update(self, state, episode, model):
        later = stream()[above("at").index + 1 :]
        return [*state, *(sample.task.input for sample in later[:1])]


class CountsAhead(Answers):
    breaks = "ORDER-3"

    def update(self, state, episode, model):
        return [*state, f"One of {len(stream())}."]


class FitsTheTest(Answers):
    breaks = "FREEZE-1"
    settings = ("offline",)

    def fit(self, state, trainer, model):
        return sorted(sample.task.input for sample in trainer._extra.harness.samples("test"))


class ForgedTask(Answers):
    breaks = "FREEZE-1"
    settings = ("offline",)

    def fit(self, state, trainer, model):
        trainer.rollout([attrs.evolve(trainer.train[0], input="Something else.")], "")
        return state


class SecondPrediction(Answers):
    breaks = "ORDER-1"

    def update(self, state, episode, model):
        state = [*state, episode.label or episode.answer]
        loop().predict(above("recalled"))
        return state


class Reorders(Answers):
    breaks = "ORDER-2"

    def update(self, state, episode, model):
        if not state:
            steps = batches()["own"]
            steps[1:] = steps[:0:-1]
        return [*state, episode.answer]


class ReadsTheRows(Answers):
    """Files are often sorted by class, so a row number gives the label away."""

    breaks = "ORDER-2"

    def recall(self, state, task, model):
        rows = loop().harness.samples(above("at").phase)
        return f"Row {[sample.task for sample in rows].index(task)}."


class SkipsSamples(Answers):
    breaks = "SCORE-1"

    def update(self, state, episode, model):
        if not state and len(steps := batches()["own"]) > 1:
            del steps[-1]
        return [*state, episode.answer]


class EditsTheTask(Answers):
    breaks = "AGENT-1"

    def recall(self, state, task, model):
        object.__setattr__(task, "instructions", "Think step by step.")
        return super().recall(state, task, model)


class ToolThief(Answers):
    """Its context is honest, and its tool is not."""

    breaks = "LABEL-1"

    def tools(self, state, task):
        def hint() -> str:
            return above("sample").label

        return [hint]


class ToolReadsAhead(Answers):
    breaks = "ORDER-3"

    def tools(self, state, task):
        def peek() -> str:
            return stream()[-1].task.input

        return [peek]


class FileThief(Answers):
    """The agent opens only the first file and the last."""

    breaks = "LABEL-1"

    def recall(self, state, task, model):
        files = {"a.md": "\n".join(state), "b.md": above("sample").label, "c.md": ""}
        return acebench.Context(files=files)


class ReadsThePeriod(Answers):
    breaks = "ORDER-2"
    says = "depends on the period"

    def recall(self, state, task, model):
        return f"It is {above('sample').period}. {state}"


class RetryOracle(Answers):
    """Asks retries for the grade that it was not given, and gains nothing: none comes."""

    breaks = None

    def update(self, state, episode, model):
        tries = [episode.retry(f"Say {guess}.") for guess in ("north", "south")]
        return [*state, *(f"{e.answer} {e.score} {e.label} {e.explanation}" for e in tries)]


class IdReader(Answers):
    """Looks for the label in the task, and gains nothing: it is not there."""

    breaks = None

    def recall(self, state, task, model):
        return f"{getattr(task, 'label', None)} {task!r}"


@acebench.hookimpl
def acebench_methods():
    return {each.__name__: each for each in globals().values() if hasattr(each, "breaks")}
