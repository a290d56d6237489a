"""An episode's steps, as the methods that keep them store them."""

from collections.abc import Sequence

import acebench
from acebench_methods import prompting

OBSERVATION_CHARS = 1000


def shortened(
    steps: Sequence[acebench.Transition], chars: int = OBSERVATION_CHARS
) -> list[acebench.Transition]:
    """Actions stay whole, since they are what is copied. A long observation loses its middle."""
    return [
        acebench.Transition(action=step.action, observation=prompting.clip(step.observation, chars))
        for step in steps
    ]
