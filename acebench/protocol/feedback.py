"""The feedback levels (LABEL-2). This is the only place where a label is handed to a method."""

from collections.abc import Callable

from acebench.contracts import Context, Episode, Example, Feedback, Sample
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
    retries: Callable[..., list[Episode]],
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
        explanation=_explanation(sample, rollout) if labelled else None,
        retry=lambda context: retries(context, 1)[0],
        retries=retries,
    )


def _explanation(sample: Sample, rollout: Rollout) -> str:
    return rollout.explanation or str(sample.hidden.get("worked_solution", ""))


def gold(sample: Sample, level: Feedback) -> Example | None:
    if not allows(level, "label"):
        return None
    return Example(input=sample.task.input, answer=sample.label)


def secrets_of(sample: Sample) -> list[str]:
    """The label, and the texts and numbers in the hidden data, which count as part of it."""
    values = (
        x for each in sample.hidden.values() for x in (each if isinstance(each, list) else [each])
    )
    hidden = (str(each) for each in values if type(each) in (str, int, float))
    return [each for each in (sample.label, *hidden) if each.strip()]
