"""An episode as methods show it to the model, and whether it was a success."""

import attrs

import acebench
from acebench_methods import prompting

_VERDICT = prompting.record(reasoning=prompting.TEXT, success={"type": "boolean"})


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


def succeeded(episode: acebench.Episode, model: acebench.Model) -> tuple[bool, str]:
    """By a full score. Without a score the model judges, and its reasons come second."""
    if episode.score is not None or episode.error:
        return episode.score == 1, ""

    def write(tokens: int) -> str:
        attempt = prompting.clip_to_tokens(str(episode), tokens)
        return prompting.prompt(__name__, "evaluator", attempt=attempt)

    verdict = prompting.ask_fitted(model, write, _VERDICT, role="evaluator")
    return verdict["success"], verdict["reasoning"]
