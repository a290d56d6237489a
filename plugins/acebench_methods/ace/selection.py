"""Training on the train split, while keeping the playbook that did best on dev."""

import contextlib
import hashlib
import json
import statistics
from collections.abc import Callable

import attrs

import acebench
from acebench_methods import prompting
from acebench_methods.ace.playbook import Playbook


@attrs.frozen(kw_only=True)
class Selection:
    """The `best` playbook had this `score` on the `dev` with this digest."""

    best: Playbook
    score: float
    dev: str
    latest: Playbook


State = Playbook | Selection


def in_use(state: State) -> Playbook:
    return state.best if isinstance(state, Selection) else state


@attrs.frozen
class Search:
    update: Callable[[Playbook, acebench.Episode, acebench.Model], Playbook]
    every: int
    tokens: int

    def epoch(self, state: State, trainer: acebench.Trainer, model: acebench.Model) -> State:
        """It goes on from the latest playbook. With no scores on dev, that one is used."""
        inputs = sorted(task.input for task in trainer.dev)
        dev = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
        # After a warm start from other data, the saved score says nothing about this dev.
        kept = state if isinstance(state, Selection) and state.dev == dev else None
        book = kept.latest if kept else in_use(state)
        room = prompting.room(self.tokens, model)
        for count, task in enumerate(trainer.train, 1):
            context = book.as_context(room)
            [episode] = trainer.rollout([task], context)
            if episode.error == "overflow" and len(context) > len(task.instructions + task.input):
                room = prompting.tokens(context) // 2
            with contextlib.suppress(acebench.Failure):  # as the harness skips a failed update
                book = self.update(book, episode, model)
            is_due = count % self.every == 0 or count == len(trainer.train)
            if is_due and trainer.dev and episode.score is not None:
                tried = trainer.rollout(trainer.dev, book.as_context(room))
                score = statistics.fmean(attempt.score or 0 for attempt in tried)
                if kept is None or score > kept.score:
                    kept = Selection(best=book, score=score, dev=dev, latest=book)
        return attrs.evolve(kept, latest=book) if kept else book
