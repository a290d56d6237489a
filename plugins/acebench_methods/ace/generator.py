"""What the base agent is shown, which makes it ACE's Generator."""

from acebench_methods import prompting
from acebench_methods.ace.playbook import Playbook

_NAMED = 5


def context(book: Playbook) -> str:
    """Counters change at every step, so only a short summary of them is shown, and last."""
    ranked = sorted(book.bullets, key=lambda bullet: -bullet.worth)
    groups = {
        "Most often helpful": [each.id for each in ranked if each.worth > 0],
        "More often harmful than helpful": [each.id for each in ranked[::-1] if each.worth < 0],
    }
    record = "\n".join(f"{name}: {', '.join(ids[:_NAMED])}" for name, ids in groups.items() if ids)
    return prompting.prompt(__package__, "generator", playbook=book, record=record)
