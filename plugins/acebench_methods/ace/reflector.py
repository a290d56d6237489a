"""The Reflector: from an episode to a reflection, refined over a few rounds."""

import contextlib

import attrs

import acebench
from acebench_methods import outcome, prompting
from acebench_methods.ace.playbook import Playbook

_PARTS = {
    "reasoning": "Reasoning",
    "error": "The error",
    "cause": "Its root cause",
    "approach": "The right approach",
    "insight": "The key insight",
}
# No id is listed as a choice, since a schema that changes spoils a provider's cache.
_IDS = {**prompting.array(prompting.string(80)), "default": []}
# A reply that is cut off after its reasoning, or lacks a later part, counts as far as it goes.
_TEXTS = dict.fromkeys(_PARTS, prompting.TEXT_OR_BLANK) | {"reasoning": prompting.TEXT}
_SCHEMA = prompting.record(**_TEXTS, helpful=_IDS, harmful=_IDS)


@attrs.frozen(kw_only=True)
class Reflection:
    """All five parts as one text, and the ids of the bullets that it tags."""

    text: str
    helpful: tuple[str, ...]
    harmful: tuple[str, ...]


@attrs.frozen(kw_only=True)
class Study:
    """The scored attempt, the reflection of each round, and the last retry if there was one."""

    attempt: acebench.Episode
    reflections: tuple[Reflection, ...] = ()
    retry: acebench.Episode | None = None


def reflect(
    book: Playbook, episode: acebench.Episode, model: acebench.Model, *, rounds: int, chars: int
) -> Study:
    """With a score, refine until a retry is right. Without, until the reflection stays the same.

    A round that fails ends the study, and the Curator works with what there is.
    """
    reflections: list[Reflection] = []
    retry = None
    with contextlib.suppress(acebench.Failure):
        reflections.append(_ask(book, episode, "", model, chars))
        while len(reflections) < rounds and episode.score != 1:
            last = reflections[-1].text
            if episode.score is not None:
                retry = episode.retry(_with_reflection(episode.context, book.without_ids(last)))
                if retry.score in (1, None):  # some datasets do not grade retries
                    break
            earlier = prompting.prompt(__package__, "refine" if retry else "review", text=last)
            later = _ask(book, retry or episode, earlier, model, chars)
            if not retry and later.text == last:
                break
            reflections.append(later)
    return Study(attempt=episode, reflections=tuple(reflections), retry=retry)


def _with_reflection(context: acebench.Context, reflection: str) -> acebench.Context:
    text = prompting.prompt(__package__, "retry", context=context.text, reflection=reflection)
    return attrs.evolve(context, text=text)


def _ask(
    book: Playbook, episode: acebench.Episode, earlier: str, model: acebench.Model, chars: int
) -> Reflection:
    def write(tokens: int) -> str:
        shown = book.within(tokens * 2 // 3)
        attempt, before = prompting.share(
            [outcome.described(episode), earlier], tokens - shown.tokens
        )
        return prompting.prompt(
            __package__,
            "reflector",
            words=prompting.words(chars),
            playbook=shown,
            attempt=attempt,
            earlier=before,
        )

    reply = prompting.ask_fitted(model, write, _SCHEMA, role="reflector")
    parts = {
        title: prompting.clip_within(reply[key].strip(), chars) for key, title in _PARTS.items()
    }
    text = "\n".join(f"{title}: {part}" for title, part in parts.items() if part)
    if not text:
        model.reject()
        raise acebench.Failure("unusable", "The reflection is blank.")
    return Reflection(text=text, helpful=tuple(reply["helpful"]), harmful=tuple(reply["harmful"]))
