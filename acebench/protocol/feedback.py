"""The feedback levels (LABEL-2). This is the only place where a label is handed to a method."""

import json
from collections.abc import Callable, Iterable

import attrs

from acebench.contracts import Context, Episode, Example, Feedback, Sample, ToolUse, Transition
from acebench.errors import PluginError
from acebench.loading.traits import DatasetTraits
from acebench.runlog.config import USUAL_FEEDBACK
from acebench.runlog.records import Rollout
from acebench.text import folded

GRADER_FAILURE = "grader"  # it says something about the score, so `none` withholds it
LEVELS: tuple[Feedback, ...] = ("none", "verdict", "label")


def allows(level: Feedback, needed: Feedback) -> bool:
    return LEVELS.index(level) >= LEVELS.index(needed)


def allowed_levels(dataset: DatasetTraits, split: str, setting: str) -> tuple[Feedback, ...]:
    """Those that the dataset's own rules allow."""
    given = dataset.feedback(split, setting)
    named = list(given) if isinstance(given, Iterable) else []
    if not named or any(level not in LEVELS for level in named):
        raise PluginError(
            "A dataset's feedback(split, setting) must return a list with one or more of "
            f'"none", "verdict" and "label", not {given!r:.80}.'
        )
    return tuple(level for level in LEVELS if level in named)


def default_levels(allowed: tuple[Feedback, ...]) -> tuple[Feedback, ...]:
    """What a run has unasked, and a complete result needs (BASE-1)."""
    return tuple(level for level in USUAL_FEEDBACK if level in allowed) or allowed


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
        trajectory=_trajectory(rollout),
        tool_calls=_tool_uses(rollout),
        retry=lambda context: retries(context, 1)[0],
        retries=retries,
    )


def spoilt(true: Episode, wrong_label: str) -> Episode:
    """With wrong feedback: the opposite verdict, or a wrong label and the score that fits it."""
    score = None if true.score is None else float(true.score < 0.5)
    if true.label is None:
        return attrs.evolve(true, score=score)
    if score and wrong_label != true.label:
        score = float(folded(true.answer) == folded(wrong_label))
    return attrs.evolve(true, score=score, label=wrong_label, explanation="")


def _explanation(sample: Sample, rollout: Rollout) -> str:
    return rollout.explanation or str(sample.hidden.get("worked_solution", ""))


def _trajectory(rollout: Rollout) -> tuple[Transition, ...]:
    """Only an environment has an interface. A workspace's steps are in the trace."""
    steps = (rollout.exchanges or ()) if rollout.interface else ()
    return tuple(Transition(action=step.action, observation=step.text) for step in steps)


def _tool_uses(rollout: Rollout) -> tuple[ToolUse, ...]:
    return tuple(
        ToolUse(
            name=call.action.name, arguments=json.loads(call.action.arguments), result=call.text
        )
        for call in rollout.tool_calls
        if call.failure is None and not isinstance(call.action, str)
    )


def gold(sample: Sample, level: Feedback, wrong_label: str | None) -> Example | None:
    if not allows(level, "label") or not sample.label:  # an environment may have none
        return None
    label = sample.label if wrong_label is None else wrong_label
    return Example(input=sample.task.input, answer=label)


def secrets_of(sample: Sample) -> list[str]:
    """The label, and the texts and numbers in the hidden data, which count as part of it."""
    values = (
        x for each in sample.hidden.values() for x in (each if isinstance(each, list) else [each])
    )
    hidden = (str(each) for each in values if type(each) in (str, int, float))
    return [each for each in (sample.label, *hidden) if each.strip()]
