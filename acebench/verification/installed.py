"""The plugins of this machine, standing in for those that made the run."""

import importlib.metadata
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import attrs

from acebench.errors import Halt, UsageError
from acebench.loading.options import REQUIRED, build, defaults_of
from acebench.loading.registry import Kind, Plugin, Registry
from acebench.models.backends.mock import Mock
from acebench.models.budget import Budget
from acebench.models.meter import Meter
from acebench.rules import Violation
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Began
from acebench.verification.guard import Guard

# All that plugin code can end in, short of Ctrl-C.
TROUBLE = (Exception, SystemExit, Halt)


class Unavailable(Exception):
    """A check cannot be done here. The message says why."""


@attrs.frozen
class Local:
    run: Run
    registry: Registry
    guard: Guard

    def plugin(self, kind: Kind, name: str) -> Plugin:
        try:
            return self.registry.get(kind, name)
        except UsageError:
            if self.registry.broken:
                reasons = "; ".join(f"{k}: {v}" for k, v in self.registry.broken.items())
                raise Unavailable(f"no {kind} {name!r} has loaded ({reasons})") from None
            raise Unavailable(
                f"the {kind} {name!r} is not installed. If you trust its code, install it or "
                "name it with --plugin"
            ) from None

    def build(self, plugin: Plugin, values: Mapping[str, Any]) -> Any:
        """Defaults are left to the plugin, since they need not have survived as JSON."""
        defaults = defaults_of(plugin.factory)
        given = {k: v for k, v in values.items() if v != defaults.get(k, REQUIRED)}
        try:
            return build(plugin.factory, f"{plugin.kind}.", given)
        except TROUBLE:
            reason = (
                self.refusal(plugin) or f"the {plugin.kind} here does not take the run's options"
            )
            raise Unavailable(reason) from None

    def refusal(self, plugin: Plugin) -> str | None:
        what = self.guard.refused
        return what and f"the {plugin.kind} {plugin.name!r} would {what}, which verify forbids"

    def doubt(self, plugin: Plugin, logs: Iterable[CellLog], *, same_code: bool) -> str | None:
        """Why an honest run might come out differently here, if there is any reason."""
        if not same_code:
            return f"the code of the {plugin.kind} {plugin.name!r} has changed since the run"
        used = {pair for log in logs for each in log.of(Began) for pair in each.packages.items()}
        for name, version in sorted(used):
            if name == plugin.origin or name.replace("-", "_") in sys.modules:
                with suppress(importlib.metadata.PackageNotFoundError):
                    if (here := importlib.metadata.version(name)) != version:
                        return f"the run used {name} {version}, and this is {here}"
        return self.refusal(plugin)

    def meter(self) -> Meter:
        """One whose budget has stopped, so that a request which the log lacks goes nowhere."""
        budget = Budget()
        budget.stop(Violation("REPLAY-1", "on replay, a request is made that the log lacks."))
        vias = ["model", *(["embedder"] if self.run.config.experiment.embedder else [])]
        return Meter(dict.fromkeys(vias, Mock()), budget)


def self_contained(plugin: Plugin, options: Mapping[str, Any]) -> bool:
    """Whether it is known to read no file that could differ between machines."""
    return plugin.first_party and not any(isinstance(each, str) for each in options.values())
