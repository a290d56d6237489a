"""The feedback levels (LABEL-2). This is the only place where an episode is made."""

from collections.abc import Callable

from acebench.contracts import Context, Episode, Feedback, Sample
from acebench.runlog.records import Rollout

GRADER_FAILURE = "grader"  # it says something about the score, so `none` withholds it
LEVELS: tuple[Feedback, ...] = ("none", "verdict", "label")


def allows(level: Feedback, needed: Feedback) -> bool:
    return LEVELS.index(level) >= LEVELS.index(needed)


def episode(
    sample: Sample,
    context: Context,
    rollout: Rollout,
    level: Feedback,
    retry: Callable[[str | Context], Episode],
) -> Episode:
    graded, labelled = allows(level, "verdict"), allows(level, "label")
    return Episode(
        task=sample.task,
        context=context,
        answer=rollout.answer,
        trace=rollout.trace,
        error=rollout.error if graded or rollout.error != GRADER_FAILURE else None,
        score=rollout.score if graded else None,
        label=sample.label if labelled else None,
        explanation=rollout.explanation if labelled else None,
        retry=retry,
    )
