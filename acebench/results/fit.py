"""What a method's `fit` did: its calls, and the contexts that it tried."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import attrs

from acebench.results.calls import LoggedCall, logged_calls, prompt_parts, requests
from acebench.results.logged import rollouts_of
from acebench.results.steps import samples_by_task
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Prediction, Rollout, StepKey, Update

FIT = 0  # its step number: it comes before any prediction


@attrs.frozen(kw_only=True)
class Candidate:
    """A context that `fit` gave the agent, by its digest, with its mean score on each split.

    It was `kept` if a scored sample was then shown the same.
    """

    number: int
    context: str
    dev_score: float | None
    dev_rollouts: int
    train_score: float | None
    train_rollouts: int
    kept: bool


def calls_in_fit(log: CellLog) -> list[LoggedCall]:
    return logged_calls(log, in_fit=True)


def unusable_in_fit(log: CellLog) -> int:
    """Replies to a method's `fit` and to the agent in its rollouts. No step counts them."""
    own = sum(each.unusable for each in log.of(Update) if not each.task)
    return own + sum(each.unusable for each in _rollouts(log))


def candidates(run: Run, log: CellLog) -> list[Candidate]:
    """In the order in which they were first tried."""
    rollouts = _rollouts(log)
    on_dev = set(_on_dev(run, log, rollouts)) if rollouts else set()
    kept = {each.context for each in log.of(Prediction) if each.phase == "test"}
    tried = defaultdict(list)
    for each in rollouts:
        tried[each.context].append(each)
    found = []
    for number, (context, attempts) in enumerate(tried.items(), 1):
        dev = [each.score or 0.0 for each in attempts if each.where in on_dev]
        train = [each.score or 0.0 for each in attempts if each.where not in on_dev]
        candidate = Candidate(
            number=number,
            context=context,
            dev_score=fmean(dev) if dev else None,
            dev_rollouts=len(dev),
            train_score=fmean(train) if train else None,
            train_rollouts=len(train),
            kept=context in kept,
        )
        found.append(candidate)
    return found


def _rollouts(log: CellLog) -> list[Rollout]:
    return [each for each in rollouts_of(log) if each.where.stage == "fit"]


def _on_dev(run: Run, log: CellLog, rollouts: Sequence[Rollout]) -> Iterator[StepKey]:
    """A rollout names only its task. Where train uses that id too, the prompt tells which."""
    dev, train = samples_by_task(run, "dev"), samples_by_task(run, "train")
    yield from (e.where for e in rollouts if e.where.task in dev and e.where.task not in train)
    shared, places = dev.keys() & train.keys(), defaultdict(list)
    calls = [each for each in calls_in_fit(log) if each.call.where.task in shared]
    for each in calls:
        places[each.call.request].append(each.call.where)
    for name, request in requests(run, log, calls):
        prompt = "\n".join(text for _, text in prompt_parts(request))
        for where in places[name]:
            # The other input may be in the context, which comes before the task.
            at_dev, at_train = (prompt.rfind(side[where.task].task.input) for side in (dev, train))
            if at_dev > at_train:
                yield where
