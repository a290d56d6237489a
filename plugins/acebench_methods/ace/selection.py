"""Training on the train split, while keeping the playbook that does best on dev."""

import statistics
from collections.abc import Callable, Sequence

import attrs

import acebench
from acebench_methods import prompting
from acebench_methods.ace.playbook import Playbook


@attrs.frozen(kw_only=True)
class Selection:
    """No score is saved: a warm start may bring the state to another model or other data."""

    best: Playbook
    latest: Playbook


State = Playbook | Selection
Update = Callable[[Playbook, acebench.Episode, acebench.Model], Playbook]


def in_use(state: State) -> Playbook:
    return state.best if isinstance(state, Selection) else state


def train_epoch(
    state: State,
    trainer: acebench.Trainer,
    model: acebench.Model,
    *,
    update: Update,
    every: int,
    tokens: int,
) -> State:
    """It goes on from the latest playbook. With no scores on dev, that one is used."""
    agent = _Agent(trainer, prompting.room(tokens, model))
    book = state.latest if isinstance(state, Selection) else state
    candidates = []
    failures = []
    for count, task in enumerate(trainer.train, 1):
        [episode] = agent.attempts([task], book)
        try:
            book = update(book, episode, model)
        except acebench.Failure as failure:  # skipped, as the harness skips a failed update
            failures.append(failure)
        is_due = count % every == 0 or count == len(trainer.train)
        if is_due and trainer.dev and episode.score is not None:
            candidates.append(book)
    if failures and len(failures) == len(trainer.train):
        raise failures[-1]
    if not candidates:
        return book
    if isinstance(state, Selection):
        candidates.insert(0, state.best)
    return Selection(best=max(candidates, key=agent.score_on_dev), latest=book)


@attrs.define
class _Agent:
    """The agent under a playbook. `room` falls if a playbook proves too long for the model."""

    trainer: acebench.Trainer
    room: int
    _scores: dict[str, float] = attrs.Factory(dict)

    def attempts(self, tasks: Sequence[acebench.Task], book: Playbook) -> list[acebench.Episode]:
        context = book.as_context(self.room)
        episodes = self.trainer.rollout(tasks, context)
        if not any(_overflowed_by_context(episode) for episode in episodes):
            return episodes
        self.room = min(self.room, prompting.tokens(context)) // 2
        return self.attempts(tasks, book)

    def score_on_dev(self, book: Playbook) -> float:
        """A playbook that reads as an earlier one did is not paid for again."""
        context = book.as_context(self.room)
        if context not in self._scores:
            episodes = self.attempts(self.trainer.dev, book)
            self._scores[context] = statistics.fmean(episode.score or 0 for episode in episodes)
        return self._scores[context]


def _overflowed_by_context(episode: acebench.Episode) -> bool:
    """And not by a long input, or by the steps that the agent took."""
    rest = episode.task.instructions + episode.task.input + episode.trace
    is_at_first_call = episode.error == "overflow" and not episode.trajectory
    return is_at_first_call and len(episode.context.text) > len(rest)
