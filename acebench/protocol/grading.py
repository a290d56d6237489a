"""Scoring an answer: by the dataset's own code, or by its judge, which asks a model."""

import contextlib
import contextvars
import functools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Model, Sample, Score
from acebench.errors import Failure, Halt, LeftOpen, Stopped
from acebench.loading.audit import Watch
from acebench.loading.parts import MIX
from acebench.loading.traits import DatasetTraits
from acebench.models.handle import Handle
from acebench.models.health_checks import HEALTH_ROLE
from acebench.models.meter import Meter
from acebench.protocol.periods import has_changed
from acebench.rules import Violation
from acebench.runlog.journal import Journal
from acebench.runlog.records import JUDGE, Answered, Graded, JudgeCall, Record, Saved, StepKey

JudgeFunction = Callable[[Sample, str, Model], float | Score]

_TRIES = 3  # for a reply that the judge's code cannot read
_MOST_FAILURES = 10  # in a row

# While a scorer runs in this thread, the connections that it has tried.
_tried: contextvars.ContextVar[list[Violation] | None] = contextvars.ContextVar(
    "tried", default=None
)


def as_score(score: float | Score) -> Score:
    return score if isinstance(score, Score) else Score(value=score)


def is_unfinished(answer: str, cut_off: Sequence[str]) -> bool:
    """Whether it is the end of one of the attempt's `cut_off` replies."""
    return any(reply.rstrip().endswith(answer.rstrip()) for reply in cut_off)


def score_answer(
    dataset: Any, traits: DatasetTraits, sample: Sample, answer: str, cut_off: Sequence[str] = ()
) -> Score:
    """With no model. So under a judge, it is only for an unfinished answer."""
    with offline():
        if traits.score_unfinished and is_unfinished(answer, cut_off):
            return as_score(traits.score_unfinished(sample, answer))
        return as_score(0 if traits.judge else dataset.score(sample, answer))


def would_credit(dataset: Any, sample: Sample, label: str, answer: str) -> bool:
    """Whether the scorer gives the answer full marks, had the sample only this other label."""
    with offline(), contextlib.suppress(Exception):  # it may take no such label
        origin = {MIX: sample.hidden[MIX]} if MIX in sample.hidden else {}  # it picks the scorer
        other = attrs.evolve(sample, label=label, hidden=origin)
        return as_score(dataset.score(other, answer)).value == 1
    return False


def is_stale(dataset: Any, traits: DatasetTraits, sample: Sample, answer: str) -> bool:
    """Whether an answer that lost points is the sample's former label. Only a scorer can say."""
    if traits.interactive or traits.judge or not has_changed(sample):
        return False
    return would_credit(dataset, sample, str(sample.hidden["was"]), answer)


def judge_answer(
    judge: JudgeFunction, sample: Sample, answer: str, meter: Meter, journal: Journal, key: StepKey
) -> Score:
    """One call of the dataset's `judge`, whose requests go to the judge's model."""
    with _handle(meter, journal, key) as model, offline():
        return as_score(judge(sample, answer, model))


def _handle(meter: Meter, journal: Journal, key: StepKey) -> Handle:
    return _JudgesHandle(meter, journal, key, role=JUDGE, route=lambda _, asked: (JUDGE, asked))


class Judge:
    """Gives equal answers to one sample one grade, in all cells. `scope` tells tasks apart."""

    def __init__(self, judge: JudgeFunction, meter: Meter, scope: str = "") -> None:
        self._judge, self._meter, self._scope = judge, meter, scope
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()
        self._is_tried = False
        self._failed: set[str] = set()  # the keys, since the last grade

    def grade(self, journal: Journal, where: StepKey, sample: Sample, answer: str) -> float | None:
        """Logged in this cell, whoever paid for it. None if the user has settled it as failed."""
        key = digest(dumps([self._scope, sample, answer]))
        where = attrs.evolve(where, stage="grade", attempt=0)
        with self._lock:
            lock = self._locks[key]
        with lock:
            if key not in journal.grades:
                budget = self._meter.budget
                graded = budget.grade_of(key)
                if graded is None:
                    graded = budget.agree(self._ask(journal, where, sample, answer, key))
                journal.grades[key] = attrs.evolve(graded, where=where)
                journal.write(journal.grades[key])
            return journal.grades[key].score

    def try_model(self, journal: Journal) -> None:
        """Once, before any answer is paid for, so that a wrong name or key costs nothing."""
        with self._lock:
            if not self._is_tried:
                where = journal.new_attempt(StepKey(phase="test", epoch=0, task="", stage="grade"))
                with _handle(self._meter, journal, where) as model, contextlib.suppress(Failure):
                    model.ask("Say OK.", role=HEALTH_ROLE)
                self._is_tried = True

    def _ask(
        self, journal: Journal, where: StepKey, sample: Sample, answer: str, key: str
    ) -> Graded:
        """A judge that fails says nothing about the answer, so the sample is left open."""
        graded = functools.partial(Graded, where=where, key=key, answer=answer)
        place, logged = journal.last_attempt(where)
        if logged:
            with contextlib.suppress(Failure):
                return graded(**self._attempt(journal, place, logged, sample, answer))
        for _ in range(_TRIES):
            try:
                grade = self._attempt(journal, journal.new_attempt(where), [], sample, answer)
            except Failure as failure:
                reason = f"The judge failed ({failure.kind}). {failure.message}".strip()
                if failure.kind != "unusable":
                    break
            else:
                self._failed.clear()
                return graded(**grade)
        self._failed.add(key)
        if len(self._failed) >= _MOST_FAILURES:
            stop = Stopped(
                f"{reason} That has happened to {_MOST_FAILURES} answers in a row. Try the judge "
                "with `acebench doctor`."
            )
            self._meter.budget.stop(stop)
            raise Halt(stop)
        if not self._meter.settle:
            raise Halt(LeftOpen(reason, where.task))
        return graded(score=None, explanation=reason)

    def _attempt(
        self, journal: Journal, place: StepKey, logged: list[Answered], sample: Sample, answer: str
    ) -> dict[str, Any]:
        """The fields of a grade. The `logged` replies are not paid for again."""
        answers = list(logged)

        def write(record: Record | Saved) -> None:
            journal.write(record)
            if isinstance(record, Answered):
                answers.append(record)

        score = judge_answer(
            self._judge, sample, answer, self._meter, Journal(write, logged), place
        )
        used = (a for a in answers if a.reply.is_used and a.call.role != HEALTH_ROLE)
        calls = tuple(JudgeCall(call=answered.call, reply=answered.reply) for answered in used)
        return {"score": score.value, "explanation": score.explanation, "calls": calls}


@contextlib.contextmanager
def offline() -> Iterator[None]:
    """Around a scorer. A connection from its thread stops it, even if it hides the error."""
    _watch()
    tried: list[Violation] = []
    try:
        with _with_tried(tried):
            yield
    finally:
        if tried:
            raise Halt(tried[0])


@contextlib.contextmanager
def _with_tried(tried: list[Violation] | None) -> Iterator[None]:
    token = _tried.set(tried)
    try:
        yield
    finally:
        _tried.reset(token)


class _JudgesHandle(Handle):
    @contextlib.contextmanager
    def billed(self, what: str) -> Iterator[None]:
        """The meter's connections are not the scorer's."""
        with super().billed(what), _with_tried(None):
            yield


class _Connections(Watch):
    def is_listening(self, event: str) -> bool:
        return event.startswith("socket.") and _tried.get() is not None

    def reaches(self, host: str, port: int | None) -> None:
        violation = Violation(
            "COST-1",
            "the scorer opens its own connection.\n"
            f"  It tried to reach {host}{f':{port}' if port else ''}, and was blocked.\n"
            "  To ask a model, write judge(self, sample, answer, model) in place of score, and\n"
            "  call `model`. Its calls are then logged, held to the budget and replayed.",
        )
        if (tried := _tried.get()) is not None:
            tried.append(violation)
        raise Halt(violation)


@functools.cache
def _watch() -> None:
    _Connections().__enter__()  # for good: it hears only threads that are scoring
