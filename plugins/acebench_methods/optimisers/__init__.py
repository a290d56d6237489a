"""The offline optimisers GEPA and MIPROv2. Their libraries are imported only to fit."""

import importlib.util
import math
import zlib
from collections.abc import Sequence
from typing import Literal

import attrs

import acebench

Effort = Literal["light", "medium", "heavy"]

_CANDIDATES = {"light": 6, "medium": 12, "heavy": 18}


@attrs.frozen
class Gepa:
    """GEPA: evolves the context's text by reflecting on rollouts. Needs the gepa extra."""

    auto: Effort = "light"
    max_rollouts: int | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.ge(1))
    )
    seed: int = 0

    settings = ("offline",)
    needs = "verdict"

    def start(self) -> str:
        _require("gepa", "gepa")
        return ""

    def recall(self, state: str, task: acebench.Task, model: acebench.Model) -> str:
        return state

    def fit(self, state: str, trainer: acebench.Trainer, model: acebench.Model) -> str:
        from acebench_methods.optimisers import with_gepa

        if not trainer.train:
            return state
        budget = self.max_rollouts or _budget(self.auto, len(trainer.dev or trainer.train))
        return with_gepa.optimise(state, trainer, model, budget, self.seed)

    def mock_reply(self, messages: Sequence[acebench.Message], role: str) -> str | None:
        return f"```\n{_mock_advice(messages)}\n```" if role == "reflector" else None


@attrs.frozen
class Mipro:
    """MIPROv2: searches over instructions and sets of examples. Needs the mipro extra."""

    auto: Effort = "light"
    seed: int = 0

    settings = ("offline",)
    needs = "verdict"

    def start(self) -> acebench.Context:
        _require("mipro", "dspy", "optuna")
        return acebench.Context()

    def recall(
        self, state: acebench.Context, task: acebench.Task, model: acebench.Model
    ) -> acebench.Context:
        return state

    def fit(
        self, state: acebench.Context, trainer: acebench.Trainer, model: acebench.Model
    ) -> acebench.Context:
        from acebench_methods.optimisers import with_dspy

        if not trainer.train:
            return state
        return with_dspy.optimise(state, trainer, model, self.auto, self.seed)

    def mock_reply(self, messages: Sequence[acebench.Message], role: str) -> str | None:
        return _mock_advice(messages) if role == "proposer" else None


def _require(extra: str, *modules: str) -> None:
    if not all(map(importlib.util.find_spec, modules)):
        raise acebench.UsageError(
            f"The method {extra!r} needs an extra. In acebench's checkout: pip install '.[{extra}]'"
        )


def _budget(auto: Effort, validation_size: int) -> int:
    """The rollouts that MIPROv2 would spend, which is how DSPy sizes GEPA's `auto` budgets."""
    candidates = _CANDIDATES[auto]
    trials = int(max(4 * math.log2(candidates), 1.5 * candidates))
    full_passes = 2 + (trials + 1) // 5
    return 5 * candidates + trials * min(35, validation_size) + full_passes * validation_size


def _mock_advice(messages: Sequence[acebench.Message]) -> str:
    """Differs with the request, so that whatever leaks into a request reaches the context."""
    return f"Follow mock rule {zlib.crc32(ascii(messages).encode())}."


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"gepa": Gepa, "mipro": Mipro}
