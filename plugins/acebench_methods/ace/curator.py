"""The Curator: from a reflection, or else the episode itself, to the next playbook."""

from typing import Any

import acebench
from acebench_methods import prompting
from acebench_methods.ace import reflector
from acebench_methods.ace.playbook import Playbook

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
    parts = _delta_schema(book, chars) if incremental else _rewrite_schema(book, chars)
    if reflection:
        book = book.tag(reflection.tags)
        lesson = f"Input:\n{episode.task.input}\n\nA reflection on the attempt:\n{reflection}"
    else:
        shown, tags = reflector.evidence(book, episode)
        lesson = prompting.prompt(__package__, "unreflected", evidence=shown)
        parts = {"tags": tags, **parts}
    counters = [
        f"{each.id} +{each.helpful} -{each.harmful}"
        for each in book.bullets
        if each.helpful or each.harmful
    ]
    asked = prompting.prompt(
        __package__,
        "curator",
        sections="; ".join(book.sections),
        playbook=book,
        counters=", ".join(counters) or "none yet",
        lesson=lesson,
        request=prompting.prompt(
            __package__,
            "delta" if incremental else "rewrite",
            most=_MOST_CHANGES,
            words=prompting.words(chars),
        ),
    )
    reply = model.ask_json(asked, prompting.record(**parts), role="curator")
    book = book.tag(reply.get("tags", []))
    changed = _merged(book, reply["operations"]) if incremental else _rewritten(book, reply)
    if changed is None:
        model.reject()
    return changed or book


def _id_schema(book: Playbook, *others: str) -> dict[str, Any]:
    """Listing ids keeps a small model to real ones, but spoils the cache of a long playbook."""
    ids = [bullet.id for bullet in book.bullets]
    if len(ids) <= _MOST_LISTED_IDS:
        return prompting.choice(*ids, *others)
    return prompting.string(max(map(len, ids)) + len("[]"))


def _delta_schema(book: Playbook, chars: int) -> dict[str, Any]:
    section, text = prompting.choice(*book.sections), prompting.string(chars)
    kinds = [prompting.record(op=prompting.choice("add"), section=section, text=text)]
    if book.bullets:
        kinds += [
            prompting.record(op=prompting.choice("update"), id=_id_schema(book), text=text),
            prompting.record(op=prompting.choice("remove"), id=_id_schema(book)),
        ]
    return {"operations": prompting.array({"anyOf": kinds}, _MOST_CHANGES)}


def _rewrite_schema(book: Playbook, chars: int) -> dict[str, Any]:
    longest = max([chars, *(len(bullet.text) for bullet in book.bullets)])
    item = prompting.record(
        id=_id_schema(book, ""),
        section=prompting.choice(*book.sections),
        text=prompting.string(longest),
    )
    # A reply that is cut off lacks the last key, so half a playbook cannot pass for a whole one.
    return {
        "bullets": prompting.array(item, len(book.bullets) + _MOST_CHANGES),
        "complete": {"type": "boolean"},
    }


def _merged(book: Playbook, operations: list[dict[str, str]]) -> Playbook | None:
    """A bad operation is skipped. None if there were only bad ones."""
    merged = book
    for operation in operations:
        merged = merged.apply(operation) or merged
    return None if operations and merged is book else merged


def _rewritten(book: Playbook, reply: dict[str, Any]) -> Playbook | None:
    """None if the reply would leave nothing of a playbook that had something."""
    new = book.rewrite(reply["bullets"])
    return new if new.bullets or not book.bullets else None
