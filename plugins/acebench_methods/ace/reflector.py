"""The Reflector: from an episode to an insight and tags, refined over a few rounds."""

import contextlib
from collections.abc import Mapping
from typing import Any

import attrs

import acebench
from acebench_methods import outcome, prompting, similarity
from acebench_methods.ace.playbook import Playbook

_NEAREST = 4


@attrs.frozen(kw_only=True)
class Reflection:
    """`tags` has "helpful" or "harmful", by bullet id."""

    cause: str
    insight: str
    tags: dict[str, str]

    def __str__(self) -> str:
        return f"Cause: {self.cause}\nInsight: {self.insight}"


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
                insight = book.without_ids(reflection.insight)
                hint = prompting.prompt(__package__, "retry", context=context.text, insight=insight)
                episode = episode.retry(attrs.evolve(context, text=hint))
                if episode.score == 1:
                    break
            name = "review" if episode.score is None else "refine"
            earlier = prompting.prompt(__package__, name, reflection=reflection)
            later = _ask(book, episode, model, chars, earlier)
            if later.insight.strip() in ("", reflection.insight.strip()):
                break
            reflection = attrs.evolve(later, tags=reflection.tags | later.tags)
    return reflection


def evidence(book: Playbook, episode: acebench.Episode) -> tuple[str, dict[str, Any]]:
    """The episode with the bullets to judge, and the schema's properties for their tags.

    The agent is shown no ids and so cites none. The bullets closest to its attempt stand in. A tag
    may not go against the verdict: a small model blames bullets even for right answers.
    """
    texts = [bullet.text for bullet in book.bullets]
    near = similarity.nearest(f"{episode.task.input}\n{episode.trace}", texts, _NEAREST)
    bullets = [book.bullets[at] for at in near]
    lines = "\n".join(map(str, bullets)) or "(none yet)"
    shown = f"The playbook's closest bullets:\n{lines}\n\n{outcome.described(episode)}"
    ids = [bullet.id for bullet in bullets] or ["none"]  # servers refuse an empty enum
    listed = prompting.array(prompting.choice(*ids), len(ids))
    allowed = {"helpful": episode.score != 0, "harmful": episode.score != 1}
    return shown, {tag: listed for tag, is_allowed in allowed.items() if is_allowed}


def tags_of(reply: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, str]:
    """A bullet that is in both lists gets no tag.

    When no bullet applies, a small model blames them all. So blame on most of them is ignored.
    """
    helpful, harmful = set(reply.get("helpful", ())), set(reply.get("harmful", ()))
    if harmful and len(harmful) > max(1, schema["harmful"]["maxItems"] / 2):
        harmful = set()
    return dict.fromkeys(helpful - harmful, "helpful") | dict.fromkeys(harmful - helpful, "harmful")


def _ask(
    book: Playbook, episode: acebench.Episode, model: acebench.Model, chars: int, earlier: str
) -> Reflection:
    shown, tags = evidence(book, episode)
    text = prompting.string(chars)
    asked = prompting.prompt(
        __package__,
        "reflector",
        tags=prompting.prompt(__package__, "tags"),
        evidence=shown,
        earlier=earlier,
        words=prompting.words(chars),
    )
    schema = prompting.record(cause=text, insight=text, **tags)
    reply = model.ask_json(asked, schema, role="reflector")
    return Reflection(cause=reply["cause"], insight=reply["insight"], tags=tags_of(reply, tags))
