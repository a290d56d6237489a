"""The four hooks. They only register plugins, since a hook that saw samples could leak labels."""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("acebench")
hookimpl = pluggy.HookimplMarker("acebench")
"""The decorator for a function that registers plugins. The function returns their classes by name.

It must be called `acebench_methods`, `acebench_agents`, `acebench_datasets` or `acebench_scorers`.

```python
@acebench.hookimpl
def acebench_methods():
    return {"lessons": Lessons}
```

Name its file with `--plugin FILE.py`, or its module in an entry point of the group `acebench`.
"""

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
