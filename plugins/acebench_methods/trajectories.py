"""An episode's steps, as the methods that keep them store them."""

import acebench
from acebench_methods import prompting

OBSERVATION_CHARS = 1000


def shortened(episode: acebench.Episode) -> list[acebench.Transition]:
    """Actions stay whole, since they are what is copied. A long observation loses its middle."""
    return [
        acebench.Transition(
            action=step.action, observation=prompting.clip(step.observation, OBSERVATION_CHARS)
        )
        for step in episode.trajectory
    ]
