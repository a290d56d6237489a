"""An episode as the methods that reflect on it show it to the model."""

import attrs

import acebench


def described(episode: acebench.Episode) -> str:
    """The outcome comes last and in words, since a small model overlooks a score of 0."""
    if episode.score is None:
        outcome = "not graded. Check it yourself, and do not assume that it is right or wrong."
    elif episode.score == 1:
        outcome = "correct."
    elif episode.score == 0:
        outcome = "wrong."
    else:
        outcome = f"only partly correct, and scored {episode.score:g} out of 1."
    label = f" The correct answer is: {episode.label}" if episode.label else ""
    attempt = attrs.evolve(episode, score=None, label=None)
    return f"{attempt}\n\nOutcome:\nThe agent's answer was {outcome}{label}"
