"""Agentic Context Engineering (Zhang et al., arXiv 2510.04618)."""

import functools
from collections.abc import Callable
from pathlib import Path

import attrs
from attrs.validators import ge, le, optional

import acebench
from acebench_methods import prompting, startfile
from acebench_methods.ace import curator, reflector, selection, text
from acebench_methods.ace.duplicates import without_duplicates
from acebench_methods.ace.playbook import Playbook
from acebench_methods.ace.selection import State, in_use

_ROUNDS_WITH_A_SCORE = 5


@attrs.frozen
class Ace:
    """A playbook of tagged bullets, grown by a Reflector and a Curator."""

    rounds: int | None = attrs.field(default=None, validator=optional([ge(1), le(20)]))
    reflector: bool = True
    incremental: bool = True
    dedup: float | None = 0.9
    max_tokens: int = attrs.field(default=50_000, validator=ge(10))
    max_chars: int = attrs.field(default=10_000, validator=ge(50))
    playbook: Path | None = None
    dev_every: int | None = attrs.field(default=None, validator=optional(ge(1)))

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

    def recall(self, state: State, task: acebench.Task, model: acebench.Model) -> str:
        return in_use(state).as_context(prompting.room(self.max_tokens, model))

    def update(self, state: State, episode: acebench.Episode, model: acebench.Model) -> Playbook:
        before = in_use(state)
        study = reflector.Study(attempt=episode)
        if self.reflector:
            rounds = self.rounds or (1 if episode.score is None else _ROUNDS_WITH_A_SCORE)
            study = reflector.reflect(before, episode, model, rounds=rounds, chars=self.max_chars)
        book = before
        for reflection in study.reflections:
            book = book.tag(helpful=reflection.helpful, harmful=reflection.harmful)
        curate = curator.add_to if self.incremental else curator.rewrite
        book = curate(book, study, model, chars=self.max_chars)
        if self.dedup is not None:
            book = without_duplicates(book, before, model, threshold=self.dedup)
        book = book.within(self.max_tokens).filed_if_due()
        # An id that was spent on a duplicate is no change to the playbook.
        return before if book.bullets == before.bullets else book

    @property
    def fit(self) -> Callable[[State, acebench.Trainer, acebench.Model], State] | None:
        """Only a `fit` can reach the dev split. Without one, each training step is logged."""
        if self.dev_every is None:
            return None
        return functools.partial(
            selection.train_epoch, update=self.update, every=self.dev_every, tokens=self.max_tokens
        )

    def files(self, state: State) -> dict[str, str]:
        return {
            "playbook.txt": text.write(in_use(state), counters=True),
            "playbook-without-counters.txt": text.write(in_use(state), counters=False),
        }


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"ace": Ace}
