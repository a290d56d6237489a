"""A method or an agent under check, and playing it through the real loops in a made-up world."""

import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from acebench.canonical import digest, dumps
from acebench.configure import build, options_of
from acebench.conformance import world as stand_in
from acebench.conformance.guard import guarded
from acebench.conformance.transcript import Transcript, transcribe
from acebench.conformance.world import AGENT_ROLE, ANSWERS, Case, Mode, World
from acebench.contracts import Feedback, Message
from acebench.errors import blame
from acebench.models.backend import Backend, Request
from acebench.models.budget import Budget
from acebench.models.meter import Meter
from acebench.models.mock import Mock
from acebench.protocol.bench import Bench, Split
from acebench.protocol.feedback import LEVELS, allows
from acebench.protocol.loops import run_cell
from acebench.protocol.pool import Pool
from acebench.registry import Plugin
from acebench.runlog.config import Cell
from acebench.runlog.journal import Journal
from acebench.runlog.records import Prediction, Record, Reply, Saved

T = TypeVar("T")
R = TypeVar("R")

_JITTER_SECONDS = 0.002


class Subject:
    """`modes` and `levels` are where it can run. `moved` says whether its state has ever moved."""

    def __init__(self, plugin: Plugin, values: Mapping[str, Any]) -> None:
        self.plugin, self.values, self.moved = plugin, values, False
        self._usual: dict[Case, tuple[World, Transcript]] = {}
        self._bystanders = set(threading.enumerate()) - {threading.current_thread()}
        self._own_calls = "MODEL-1" if plugin.kind == "method" else "COST-1"
        with blame("It"), guarded(self._own_calls, self._bystanders):
            built = self._build(0)
            method = built if plugin.kind == "method" else stand_in.Tutor()
            method.start()  # where a method checks its set-up
        self.learns = bool(getattr(method, "learns", True))
        self.fits = hasattr(method, "fit")
        stepwise = hasattr(method, "update") or not self.fits
        settings = getattr(method, "settings", ("online", "offline") if stepwise else ("offline",))
        self.modes: list[Mode] = ["online"] if "online" in settings else []
        # One that never learns is frozen in either setting, and is held to FREEZE-1.
        if plugin.kind == "method" and ("offline" in settings or not self.learns or not self.modes):
            self.modes.append("offline")
        if "online" in settings and self.learns:
            self.modes.append("warm-up")
        needs: Feedback = getattr(method, "needs", "none")
        self.levels = [level for level in reversed(LEVELS) if allows(level, needs)]

    def play(
        self,
        world: World,
        *,
        state: str | None = None,
        frozen: bool = False,
        backwards: bool = False,
        refused: str | None = None,
        meanwhile: Callable[[int], object] = lambda number: None,
    ) -> Transcript:
        """Run a new instance, perhaps from a saved `state`, or `frozen` with no updates.

        `backwards` reverses work that a run does concurrently. The request whose digest is
        `refused` fails. `meanwhile` is called after each prediction, as another cell might run.
        """
        log: list[Record | Saved] = []

        def write(record: Record | Saved) -> None:
            log.append(record)
            if isinstance(record, Prediction):
                meanwhile(record.index)

        cell = Cell(
            id="check",
            method=self.plugin.name,
            setting="offline" if world.mode == "offline" else "online",
            warmup=world.mode == "warm-up",
            feedback=world.feedback,
            seed=world.seed,
            learns=self.learns and not frozen,
        )
        who = f"Under the mock model, {world.mode}, at feedback {world.feedback}, it"
        with blame(who), guarded(self._own_calls, self._bystanders):
            built = self._build(world.seed)
            if self.plugin.kind == "method":
                method, agent = built, stand_in.Clerk()
            else:
                method, agent = stand_in.Tutor(), built
            model = _Model(world.tag, built, refused, acts=agent is built)
            bench = _bench(world, agent, model, _Backwards() if backwards else Pool())
            run_cell(bench, cell, method, Journal(write), state)
        self.moved |= any(getattr(record, "changed", False) for record in log)
        return transcribe(world, log)

    def usual(self, case: Case) -> tuple[World, Transcript]:
        """One play of a case, shared by the properties that only read it."""
        if case not in self._usual:
            world = case.world()
            self._usual[case] = world, self.play(world)
        return self._usual[case]

    def _build(self, seed: int) -> Any:
        plugin = self.plugin
        if plugin.kind == "agent":
            return build(plugin.factory, "agent.", self.values)
        seeded = {"seed": seed} if "seed" in options_of(plugin.factory) else {}
        return build(plugin.factory, f"{plugin.name}.", {**seeded, **self.values})


def _bench(world: World, agent: Any, model: Backend, pool: Pool) -> Bench:
    samples = {
        name: tuple(world.sample(name, item) for item in items)
        for name, items in world.splits.items()
    }
    dataset = stand_in.Maze if getattr(agent, "interactive", False) else stand_in.Quiz
    backends = {"model": model, **({"embedder": model} if world.embedder else {})}
    return Bench(
        agent=agent,
        dataset=dataset(samples),
        splits={name: Split(name=name, samples=each) for name, each in samples.items()},
        meter=Meter(backends, Budget(), concurrency=64),
        pool=pool,
    )


class _Backwards(Pool):
    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return super().map(work, items[::-1])[::-1]


class _Model(Mock):
    """The mock, blind to the tag: a case then plays out the same way in every fresh world."""

    def __init__(self, tag: str, plugin: Any, refused: str | None, *, acts: bool) -> None:
        self._tag, self._refused, self._acts = tag, refused, acts
        self._own_reply = getattr(plugin, "mock_reply", lambda messages, role: None)
        self._thread = threading.current_thread()

    def send(self, request: Request) -> Reply:
        if self._refused and digest(dumps(request)) == self._refused:
            return Reply(failure="refused", text="the check failed this call on purpose")
        if threading.current_thread() is not self._thread:
            # Real replies come back in any order.
            time.sleep(random.SystemRandom().uniform(0, _JITTER_SECONDS))
        if request.texts:
            texts = tuple(text.replace(self._tag, "") for text in request.texts)
            return super().send(attrs.evolve(request, texts=texts))
        prompt = "\n".join(each["content"] for each in request.messages).replace(self._tag, "")
        answer = ANSWERS[int(digest(prompt), 16) % len(ANSWERS)]
        if request.role == AGENT_ROLE:
            return Reply(text=answer)
        if (own := self._own_reply(request.messages, request.role)) is not None:
            return Reply(text=own)
        if self._acts and request.schema is None:
            return Reply(text=f"```python\nsubmit({answer!r})\n```\n<answer>{answer}</answer>")
        return super().send(attrs.evolve(request, messages=(Message(role="user", content=prompt),)))
