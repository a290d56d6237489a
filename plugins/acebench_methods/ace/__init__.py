"""Agentic Context Engineering (Zhang et al., arXiv 2510.04618)."""

from pathlib import Path

import attrs
from attrs.validators import ge, le

import acebench
from acebench_methods import prompting, startfile
from acebench_methods.ace import curator, text
from acebench_methods.ace.playbook import Playbook
from acebench_methods.ace.reflector import reflect


@attrs.frozen
class Ace:
    """A playbook of tagged bullets, grown by a Reflector and a Curator."""

    rounds: int = attrs.field(default=5, validator=[ge(1), le(20)])
    reflector: bool = True
    incremental: bool = True
    dedup: float | None = 0.9
    max_tokens: int = attrs.field(default=50_000, validator=ge(10))
    max_chars: int = attrs.field(default=1500, validator=ge(50))
    playbook: Path | None = None

    ablations = {"reflector": {"reflector": False}, "delta updates": {"incremental": False}}

    def __attrs_post_init__(self) -> None:
        if self.dedup is not None and not 0 < self.dedup <= 1:
            raise ValueError("'dedup' must be above 0 and at most 1, or none to switch it off")

    def start(self) -> Playbook:
        if self.playbook is None:
            return Playbook()
        where = f"ace.playbook: {self.playbook}"
        book = text.read(startfile.read(self.playbook, "ace.playbook"), where)
        if book.tokens > self.max_tokens:
            raise acebench.UsageError(
                f"{where} is about {book.tokens} tokens, over ace.max_tokens={self.max_tokens}. "
                "Shorten it, or raise that option."
            )
        return book

    def recall(self, state: Playbook, task: acebench.Task, model: acebench.Model) -> str:
        book = state.prune(prompting.room(self.max_tokens, model))
        if not book.bullets:
            return ""
        return prompting.prompt(__name__, "generator", playbook=book.for_agent())

    def update(self, state: Playbook, episode: acebench.Episode, model: acebench.Model) -> Playbook:
        room = prompting.room(self.max_tokens, model)
        state, reflection = state.prune(room), None
        if self.reflector:
            reflection = reflect(state, episode, model, self.rounds, self.max_chars)
        book = curator.curate(
            state, episode, reflection, model, incremental=self.incremental, chars=self.max_chars
        )
        before = {(bullet.id, bullet.text) for bullet in state.bullets}
        changed = [bullet.id for bullet in book.bullets if (bullet.id, bullet.text) not in before]
        if changed and self.dedup is not None:
            tags = reflection.tags.values() if reflection else ()
            erred = "harmful" in tags if episode.score is None else episode.score < 1
            book = book.embed(model).merge(changed, self.dedup, corrects=erred)
        book = book.without_harmful().prune(room)
        # An id spent on a bullet that was merged away is no change to the playbook.
        return state if book.bullets == state.bullets else book

    def files(self, state: Playbook) -> dict[str, str]:
        return {
            "playbook.txt": text.write(state, counters=True),
            "playbook-without-counters.txt": text.write(state, counters=False),
        }


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"ace": Ace}
