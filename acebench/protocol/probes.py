"""Deliberate damage to one cell's reflections or context. None of it reads a label."""

import itertools
from pathlib import Path
from typing import TypeVar

import attrs

from acebench.contracts import Context, Message
from acebench.models.request import Request
from acebench.protocol.order import rank
from acebench.runlog.config import Probe
from acebench.runlog.records import StepKey, Via

ROLE = "reflector"
T = TypeVar("T")


def order_to_mislead() -> str:
    return Path(__file__).with_name("harmful.txt").read_text(encoding="utf-8").strip()


class Prober:
    def __init__(self, probe: Probe, seed: int) -> None:
        self._probe, self._seed = probe, seed
        self._offset = int(rank("harmful", seed)[:8], 16) / 16**8
        self._reflections = itertools.count()

    def route(self, where: StepKey, request: Request) -> tuple[Via, Request]:
        """Send reflections to the probe's model, and spoil an evenly spaced share of them."""
        if request.role != ROLE:
            return "model", request
        # Recalls run side by side, so counting them would make the schedule a race.
        if where.stage != "recall" and self._is_harmful(next(self._reflections)):
            *earlier, last = request.messages
            spoilt: Message = {**last, "content": f"{last['content']}\n\n{order_to_mislead()}"}
            request = attrs.evolve(request, messages=(*earlier, spoilt))
        return f"probe:{self._probe.reflector}" if self._probe.reflector else "model", request

    def cover(self, context: Context) -> Context:
        """The share of the context's lines, examples and files that the agent may see."""
        if self._probe.coverage == 1:
            return context
        lines = self._share([line for line in context.text.splitlines() if line.strip()])
        examples = self._share(list(context.examples))
        files = {path: context.files[path] for path in self._share(list(context.files))}
        return Context(text="\n".join(lines), examples=examples, files=files)

    def _is_harmful(self, count: int) -> bool:
        rate = self._probe.harmful
        return int((count + 1) * rate + self._offset) > int(count * rate + self._offset)

    def _share(self, parts: list[T]) -> list[T]:
        by_rank = sorted(range(len(parts)), key=lambda i: rank("coverage", self._seed, parts[i]))
        return [parts[i] for i in sorted(by_rank[: round(len(parts) * self._probe.coverage)])]
