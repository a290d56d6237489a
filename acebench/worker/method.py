"""Building a method for one cell. Every host does it this way."""

from typing import Any

import attrs

from acebench.loading.options import build, options_of
from acebench.loading.registry import Plugin
from acebench.loading.traits import is_stateful, method_traits
from acebench.protocol.learner import LocalLearner
from acebench.worker.repeatable import Pins


@attrs.frozen(kw_only=True)
class Setup:
    """`values` are the method's options. Without `pins`, its date and random numbers are real."""

    values: dict[str, Any]
    seed: int | None = None
    pins: Pins | None = None


def build_learner(plugin: Plugin, setup: Setup) -> LocalLearner:
    """A method with a `seed` option gets the cell's, unless the user has given one."""
    values = dict(setup.values)
    if setup.seed is not None and "seed" in options_of(plugin.factory):
        values.setdefault("seed", setup.seed)
    method = build(plugin.factory, f"{plugin.name}.", values)
    traits = method_traits(plugin.name, method, stateful=is_stateful(plugin.factory))
    return LocalLearner(plugin.name, method, traits)
