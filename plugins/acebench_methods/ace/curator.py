"""The Curator: from a reflection, or else the episode itself, to the next playbook."""

from typing import Any

import acebench
from acebench_methods import prompting
from acebench_methods.ace import reflector
from acebench_methods.ace.playbook import Bullet, Playbook

_MOST_CHANGES = 4
_MOST_LISTED_IDS = 30


def curate(
    book: Playbook,
    episode: acebench.Episode,
    reflection: reflector.Reflection | None,
    model: acebench.Model,
    *,
    incremental: bool,
    chars: int,
) -> Playbook:
    """Without a reflection, the same call reads the episode and tags the bullets."""
    tags: dict[str, Any] = {}
    if reflection:
        book = book.tag(reflection.tags)
        lesson = f"The latest lesson:\n{reflection.insight}"
    else:
        shown, tags = reflector.evidence(book, episode)
        how = prompting.prompt(__package__, "tags")
        lesson = prompting.prompt(__package__, "unreflected", tags=how, evidence=shown)
    asked = prompting.prompt(
        __package__,
        "curator",
        sections="; ".join(book.sections),
        playbook=book,
        lesson=lesson,
        request=prompting.prompt(
            __package__,
            "delta" if incremental else "rewrite",
            most=_MOST_CHANGES,
            words=prompting.words(chars),
            section=book.sections[0],
        ),
    )
    parts = _delta_schema(book, chars) if incremental else _rewrite_schema(book, chars)
    reply = model.ask_json(asked, prompting.record(**tags, **parts), role="curator")
    book = book.tag(reflector.tags_of(reply, tags)) if tags else book
    changed = _added(book, reply["add"]) if incremental else _rewritten(book, reply)
    if changed is None:
        model.reject()
    return changed or book


def _id_schema(book: Playbook) -> dict[str, Any]:
    """Listing ids keeps a small model to real ones, but spoils the cache of a long playbook."""
    ids = [bullet.id for bullet in book.bullets]
    if len(ids) <= _MOST_LISTED_IDS:
        return prompting.choice(*ids, "")
    return prompting.string(max(map(len, ids)) + len("[]"))


def _delta_schema(book: Playbook, chars: int) -> dict[str, Any]:
    """It only adds. Given the choice, a small model overwrites right bullets with other lessons."""
    item = prompting.record(section=prompting.choice(*book.sections), text=prompting.string(chars))
    return {"add": prompting.array(item, _MOST_CHANGES)}


def _rewrite_schema(book: Playbook, chars: int) -> dict[str, Any]:
    longest = max([chars, *(len(bullet.text) for bullet in book.bullets)])
    item = prompting.record(
        id=_id_schema(book),
        section=prompting.choice(*book.sections),
        text=prompting.string(longest),
    )
    # A reply that is cut off lacks the last key, so half a playbook cannot pass for a whole one.
    return {
        "bullets": prompting.array(item, len(book.bullets) + _MOST_CHANGES),
        "complete": {"type": "boolean"},
    }


def _added(book: Playbook, items: list[dict[str, str]]) -> Playbook | None:
    """A blank bullet is skipped. None if there were only blank ones."""
    grown = book
    for item in items:
        if text := book.wording(item["text"]):
            grown = grown.add(Bullet(id="", section=item["section"], text=text))
    return None if items and grown is book else grown


def _rewritten(book: Playbook, reply: dict[str, Any]) -> Playbook | None:
    """None if the reply would leave nothing of a playbook that had something."""
    new = book.rewrite(reply["bullets"])
    return new if new.bullets or not book.bullets else None
