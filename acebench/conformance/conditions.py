"""Where a plugin is checked, and how demanding the run is that the check comes before."""

import attrs

from acebench.execution.hosts import Placement
from acebench.execution.sandbox import Sandbox


@attrs.frozen(kw_only=True)
class Conditions:
    """What a plugin will meet: sizes only, never a sample. The defaults are a demanding run's.

    `stream` is the most samples that it learns from in a pass. `sandbox` is the run's, if any.
    """

    placement: Placement
    sandbox: Sandbox | None = None
    stream: int = 110
    input_chars: int = 2000
    epochs: int = 2
    window: int = 3
    embedder: bool = True
    periods: bool = True
