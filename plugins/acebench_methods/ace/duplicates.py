"""Leaving out new bullets that say what an older one says."""

from collections.abc import Sequence

import attrs

import acebench
from acebench_methods import prompting, similarity
from acebench_methods.ace.playbook import Bullet, Playbook

_VERDICT = prompting.record(reasoning=prompting.TEXT, same={"type": "boolean"})


def without_duplicates(
    book: Playbook, before: Playbook, model: acebench.Model, *, threshold: float
) -> Playbook:
    """Exact repeats go. With an embedder, so do close bullets that the model calls the same.

    Closeness alone is not enough: "the least" is very close to "the most".
    """
    old_ids = {bullet.id for bullet in before.bullets}
    if all(bullet.id in old_ids for bullet in book.bullets):
        return book
    bullets = _embedded(book.bullets, model)
    kept = {bullet.id: bullet for bullet in bullets if bullet.id in old_ids}
    for new in (bullet for bullet in bullets if bullet.id not in old_ids):
        others = list(kept.values())
        is_repeat = new.text.split() in (other.text.split() for other in others)
        if not is_repeat and not _is_covered(new, others, threshold, model):
            kept[new.id] = new
    return book.holding(bullet for bullet in bullets if bullet.id in kept)


def _embedded(bullets: Sequence[Bullet], model: acebench.Model) -> Sequence[Bullet]:
    """Each with a vector, if the run has an embedder that takes them."""
    bare = [bullet for bullet in bullets if not bullet.vector]
    vectors = similarity.embed([bullet.text for bullet in bare], model)
    by_id = {bullet.id: vector for bullet, vector in zip(bare, vectors, strict=True) if vector}
    return [attrs.evolve(b, vector=by_id[b.id]) if b.id in by_id else b for b in bullets]


def _is_covered(new: Bullet, others: list[Bullet], threshold: float, model: acebench.Model) -> bool:
    others = [other for other in others if len(other.vector) == len(new.vector)]
    if not (new.vector and others):
        return False
    cosines = similarity.cosines(new.vector, [other.vector for other in others])
    if max(cosines) < threshold:
        return False
    closest = others[cosines.index(max(cosines))]
    asked = prompting.prompt(__package__, "duplicate", old=closest.text, new=new.text)
    try:
        return bool(model.ask_json(asked, _VERDICT, role="deduplicator")["same"])
    except acebench.Failure:
        return False  # a duplicate does less harm than a loss
