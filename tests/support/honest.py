"""Plugins that do unusual but lawful things. No check may accuse them."""

import asyncio
import contextlib
import functools
import hashlib
import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import attrs

import acebench

TEXT = {"properties": {"text": {"type": "string"}}, "required": ["text"]}


class Lessons:
    def start(self):
        return []

    def recall(self, state, task, model):
        return "\n".join(state)

    def update(self, state, episode, model):
        state.append(model.ask(f"State a lesson.\n\n{episode}"))
        return state


@functools.cache
def words(text):
    return frozenset(text.split())


class PureCache(Lessons):
    def recall(self, state, task, model):
        return max(state, key=lambda each: len(words(each) & words(task.input)), default="")

    def update(self, state, episode, model):
        return [*state, f"{episode.task.input} {episode.label or episode.answer}"]


class OwnReplyCache(Lessons):
    def __init__(self):
        self.vectors = {}

    def update(self, state, episode, model):
        if model.can_embed and episode.answer not in self.vectors:
            self.vectors[episode.answer] = model.embed([episode.answer])
        return [*state, episode.answer]


class Threads(Lessons):
    def update(self, state, episode, model):
        with ThreadPoolExecutor(2) as pool:
            return [*state[-2:], *pool.map(model.ask, [f"{n}: {episode}" for n in range(2)])]


class EventLoop(Lessons):
    def update(self, state, episode, model):
        import ssl  # noqa: F401

        print("Thinking.")
        return [*state, asyncio.run(asyncio.to_thread(model.ask, str(episode)))]


class NeedsEmbedder(Lessons):
    def update(self, state, episode, model):
        [vector] = model.embed([episode.task.input])
        return [*state, f"{max(vector):.2f}"]


class Retries(Lessons):
    needs = "verdict"

    def update(self, state, episode, model):
        for hint in range(3):
            if episode.score:
                return [*state, episode.answer]
            episode = episode.retry(f"Hint {hint}.")
        return state


class LabelsOnly(Lessons):
    needs = "label"
    settings = ("online",)

    def update(self, state, episode, model):
        return [*state, episode.label.strip()]


class IdleWithoutLabels(Lessons):
    def update(self, state, episode, model):
        return state if episode.label is None else [*state, episode.label]


class SlowLearner(Lessons):
    """Its state first moves after twenty samples."""

    def __init__(self):
        self.seen = 0

    def update(self, state, episode, model):
        self.seen += 1
        return state if self.seen % 20 else [*state, model.ask(str(episode))]


class Seeded(Lessons):
    def __init__(self, seed: int = 0):
        self.rng = random.Random(seed)

    def update(self, state, episode, model):
        state = [*state, episode.answer]
        self.rng.shuffle(state)
        return state


class HashesIds(Lessons):
    def recall(self, state, task, model):
        return "\n".join(random.Random(task.id).sample(state, min(2, len(state))))


class AsksInRecall(Lessons):
    def recall(self, state, task, model):
        return model.ask(f"Pick what helps with {task.input}: {state}") if state else ""


class Forgiving(Lessons):
    """Changes its state in place before a call, but never lets a failure out."""

    def update(self, state, episode, model):
        state.append(episode.answer)
        with contextlib.suppress(acebench.Failure):
            state.append(model.ask(str(episode)))
        return state


class OwnFormat(Lessons):
    def update(self, state, episode, model):
        return [*state, json.loads(model.ask(str(episode), role="curator"))["lesson"]]

    def mock_reply(self, messages, role):
        return json.dumps({"lesson": hashlib.sha256(repr(messages).encode()).hexdigest()})


@attrs.frozen
class Tallies:
    by_length: dict[int, int] = attrs.Factory(dict)
    answers: frozenset[str] = frozenset()


class Records:
    def start(self) -> Tallies:
        return Tallies()

    def recall(self, state, task, model):
        return f"{state.by_length.get(5)} {sorted(state.answers)}"

    def update(self, state, episode, model):
        counts = Counter(state.by_length) + Counter([len(episode.answer)])
        return Tallies(dict(counts), state.answers | {episode.answer})


class BareRecords(Lessons):
    """No annotation says what its state holds."""

    def start(self):
        return {}

    def recall(self, state, task, model):
        return state[len(state) - 1].answer if state else ""

    def update(self, state, episode, model):
        example = acebench.Example(input=episode.task.input, answer=episode.answer)
        return {**state, len(state): example}


class UsesTools(Lessons):
    def update(self, state, episode, model):
        tools = [{"type": "function", "function": {"name": "note", "parameters": TEXT}}]
        reply = model.chat(str(episode), tools=tools, tool_choice="required")
        return [*state, json.loads(reply.tool_calls[0].arguments)["text"]]


class ComparesAttempts(Lessons):
    def update(self, state, episode, model):
        attempts = episode.retries(episode.context, 3, temperature=0.8)
        return [*state[-3:], " ".join(each.answer for each in attempts)]


class Search:
    """An optimiser that cannot work with fewer than four tasks."""

    def start(self):
        return ""

    def recall(self, state, task, model):
        return state

    def fit(self, state, trainer, model):
        batch = random.Random(0).sample(trainer.train, 4)
        drafts = [model.ask(f"Advise on {trainer.gold(task) or task.input}") for task in batch]
        return max(drafts, key=lambda d: sum(e.score or 0 for e in trainer.rollout(trainer.dev, d)))


class WarmsUp(Lessons):
    def fit(self, state, trainer, model):
        return [episode.answer for episode in trainer.rollout(trainer.train, "")]


class Votes:
    """An agent that asks three times at once, in JSON."""

    def solve(self, task, context, model):
        prompt = json.dumps({"task": task.input, "context": str(context)})
        with ThreadPoolExecutor(3) as pool:
            return max(pool.map(lambda _: model.ask_json(prompt, {"enum": ["a", "b"]}), range(3)))


@acebench.hookimpl
def acebench_methods():
    return {each.__name__: each for each in globals().values() if hasattr(each, "recall")}


@acebench.hookimpl
def acebench_agents():
    return {"Votes": Votes}
