"""The four hooks. They only register: a hook that watched samples would be a road for labels."""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("acebench")
hookimpl = pluggy.HookimplMarker("acebench")

Factory = Callable[..., Any]


@hookspec
def acebench_methods() -> Mapping[str, Factory]:
    """Method classes, by name."""
    raise NotImplementedError


@hookspec
def acebench_agents() -> Mapping[str, Factory]:
    """Agent classes, by name."""
    raise NotImplementedError


@hookspec
def acebench_datasets() -> Mapping[str, Factory]:
    """Dataset classes, by name."""
    raise NotImplementedError


@hookspec
def acebench_scorers() -> Mapping[str, Factory]:
    """Scorer classes, by name."""
    raise NotImplementedError
