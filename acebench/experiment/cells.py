"""From a method and its variations to cells."""

from collections.abc import Mapping
from typing import Any

import attrs

from acebench.canonical import digest, plain
from acebench.contracts import Feedback
from acebench.errors import Halt, PluginError, UsageError
from acebench.experiment.options import Options
from acebench.experiment.warm_start import Warm
from acebench.loading.options import REQUIRED, build, convert, defaults_of, options_of
from acebench.loading.registry import Plugin
from acebench.protocol.feedback import allows
from acebench.protocol.state import freeze, thaw
from acebench.runlog.config import BASELINE, Cell, Probe


@attrs.frozen(kw_only=True)
class Variant:
    """A cell but for its feedback level and seed. `values` are the method's options."""

    plugin: Plugin
    values: Mapping[str, Any]
    epochs: int = 1
    warmup: bool = False
    control: bool = False
    probe: Probe = attrs.Factory(Probe)
    warm: Warm | None = None

    def build(self, seed: int | None = None) -> Any:
        seeded = seed is not None and "seed" in options_of(self.plugin.factory)
        values = {**({"seed": seed} if seeded else {}), **self.values}
        return build(self.plugin.factory, f"{self.plugin.name}.", values)


@attrs.frozen(kw_only=True)
class Job:
    """A cell, with an instance of the method that no other cell holds."""

    cell: Cell
    variant: Variant
    method: Any

    @property
    def warm_state(self) -> str | None:
        return self.variant.warm.state if self.variant.warm else None


def make_job(
    variant: Variant, options: Options, feedback: Feedback | None, seed: int | None, dataset: Any
) -> Job:
    plugin, method = variant.plugin, variant.build(seed)
    learns = bool(getattr(method, "learns", True)) and not variant.control
    _check_members(plugin, method, learns)
    defaults = defaults_of(plugin.factory)
    values = plain(convert(plugin.factory, f"{plugin.name}.", variant.values))
    # A seed that the user gives overrides the cell's, so it is kept even at its default.
    changed = {k: v for k, v in values.items() if k == "seed" or v != defaults.get(k, REQUIRED)}
    cell = Cell(
        id="",
        method=plugin.name,
        options=dict(sorted(changed.items())),
        defaults=defaults,
        code=plugin.code_digest(),
        start=digest(freeze(_first_state(variant, method))),
        setting=options.setting,
        feedback=feedback,
        seed=seed,
        epochs=variant.epochs if learns else 1,
        warmup=variant.warmup and learns,
        window=options.window if learns else 1,
        learns=learns,
        control=variant.control,
        probe=None if variant.probe == Probe() else variant.probe,
        warm_start=variant.warm.origin if variant.warm else None,
    )
    name = [cell.method, "control" if cell.control else feedback, seed, cell.identity[:8]]
    caveats = getattr(dataset, "caveats", lambda *_: ())(options.split, cell.setting, feedback)
    cell = attrs.evolve(
        cell,
        id="-".join(str(part) for part in name if part is not None),
        not_applicable=None if cell.method == BASELINE else _obstacle(cell, method),
        caveats=tuple(caveats),
        check="first party" if plugin.first_party else "skipped",
    )
    return Job(cell=cell, variant=variant, method=method)


def _first_state(variant: Variant, method: Any) -> Any:
    first = method.start()  # also under a warm start: it is where a method checks its set-up
    if variant.warm is None:
        return first
    try:
        return thaw(method, variant.warm.state)
    except Halt:
        path = variant.warm.origin.path
        raise UsageError(f"{path} does not fit the state of {variant.plugin.name!r}.") from None


def _check_members(plugin: Plugin, method: Any, learns: bool) -> None:
    needed = ["start", "recall", *(["update"] if learns and not hasattr(method, "fit") else [])]
    if missing := [name for name in needed if not callable(getattr(method, name, None))]:
        raise PluginError(f"Method {plugin.name!r} has no {' or '.join(missing)}().")


def _obstacle(cell: Cell, method: Any) -> str | None:
    fit_only = hasattr(method, "fit") and not hasattr(method, "update")
    settings = getattr(method, "settings", ("offline",) if fit_only else ("online", "offline"))
    needs: Any = getattr(method, "needs", "none")
    if cell.setting not in settings:
        return f"does not run {cell.setting}"
    if cell.feedback is not None and not allows(cell.feedback, needs):
        return f"needs {needs} feedback"
    return None
