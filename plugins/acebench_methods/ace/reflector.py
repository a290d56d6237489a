"""The Reflector: from an episode to an insight and tags, refined over a few rounds."""

import contextlib
from typing import Any

import attrs

import acebench
from acebench_methods import prompting, similarity
from acebench_methods.ace.playbook import Playbook

_MOST_TAGS = 20
_NEAREST = 3


@attrs.frozen(kw_only=True)
class Reflection:
    error: str
    cause: str
    insight: str
    tags: list[dict[str, str]]

    def __str__(self) -> str:
        return f"Error: {self.error}\nCause: {self.cause}\nInsight: {self.insight}"


def reflect(
    book: Playbook, episode: acebench.Episode, model: acebench.Model, rounds: int, chars: int
) -> Reflection:
    """With a verdict, refine until a retry is right; without, until there is nothing to add."""
    context = episode.context
    reflection = _ask(book, episode, model, chars, "")
    # A later round that fails does not undo the earlier ones.
    with contextlib.suppress(acebench.Failure):
        for _ in range(rounds - 1):
            if episode.score == 1:
                break
            if episode.score is not None:
                hint = prompting.prompt(
                    __package__, "retry", context=context.text, insight=reflection.insight
                )
                episode = episode.retry(attrs.evolve(context, text=hint))
                if episode.score == 1:
                    break
            name = "review" if episode.score is None else "refine"
            earlier = prompting.prompt(__package__, name, reflection=reflection)
            later = _ask(book, episode, model, chars, earlier)
            if later.insight.strip() in ("", reflection.insight.strip()):
                break
            reflection = attrs.evolve(later, tags=[*reflection.tags, *later.tags])
    return reflection


def evidence(book: Playbook, episode: acebench.Episode) -> tuple[str, dict[str, Any]]:
    """The episode with the bullets to judge, and the schema of their tags."""
    bullets = book.named_in(episode.trace)[:_MOST_TAGS]
    title = "Bullets that the agent cited"
    if not bullets:
        # Many tasks leave no room to cite, and the counters would never move.
        texts = [bullet.text for bullet in book.bullets]
        near = similarity.nearest(f"{episode.task.input}\n{episode.trace}", texts, _NEAREST)
        bullets = [book.bullets[at] for at in near]
        title = "Bullets that the agent may have used"
    lines = "\n".join(map(str, bullets))
    parts = [f"{title}:\n{lines}" if bullets else "", str(episode)]
    if episode.score is None:
        parts.append(prompting.prompt(__package__, "ungraded"))
    ids = [bullet.id for bullet in bullets] or ["none"]  # servers refuse an empty enum
    tag = prompting.record(
        id=prompting.choice(*ids), tag=prompting.choice("helpful", "harmful", "neutral")
    )
    return "\n\n".join(filter(None, parts)), prompting.array(tag, len(ids))


def _ask(
    book: Playbook, episode: acebench.Episode, model: acebench.Model, chars: int, earlier: str
) -> Reflection:
    shown, tags = evidence(book, episode)
    text = prompting.string(chars)
    schema = prompting.record(error=text, cause=text, insight=text, tags=tags)
    asked = prompting.prompt(
        __package__, "reflector", evidence=shown, earlier=earlier, words=prompting.words(chars)
    )
    return Reflection(**model.ask_json(asked, schema, role="reflector"))
