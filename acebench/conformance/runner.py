"""Which properties hold a method or an agent to each rule, and the order they are tried in."""

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Collection, Sequence

import attrs

from acebench.conformance.fixtures.play import Subject
from acebench.conformance.fixtures.transcript import Moment, Transcript
from acebench.conformance.fixtures.world import ANSWERS, SECRET, Case, Mode, World
from acebench.conformance.outcomes import Tally
from acebench.conformance.properties import labels as leaks
from acebench.conformance.properties import replay as conduct
from acebench.conformance.second_process import Elsewhere, Unavailable
from acebench.contracts import Feedback
from acebench.errors import PluginError, UsageError
from acebench.rules import Violation

SIZES = (6, 26, 110)  # streams lengthen until the method has learned something
_LABELS = (SECRET, *ANSWERS, *ANSWERS[::-1])
_SEARCH_SECONDS = 5.0  # for all the drawn cases of one plugin
_THOROUGH_SECONDS = 20.0
_QUICK_SECONDS = 10.0

_MOCK_REPLY = "If it parses replies, give the mock its format with mock_reply(messages, role)."
_HURRIED = "It is slow, so some rules had only a case or two. --rule gives one rule all the time."
_UNMOVED = (
    f"Its state never moved, even over {SIZES[-1]} samples, so a leak would not have shown.\n"
    f"{_MOCK_REPLY}\nIf it never learns, set learns = False."
)
_CRASHED = (
    "No rule can be judged until that exception is mended. If it is not a plain bug:\n"
    f'{_MOCK_REPLY}\nIf it cannot do without feedback, set needs = "label" or "verdict".'
)


@attrs.frozen
class Property:
    """One that `compares` two plays means nothing unless a play repeats.

    A `wide` one is tried in every pairing of mode and level; others, in each of them once.
    A `long` one is also tried on a long stream, for work that is done only now and then.
    """

    rule: str
    holds: Callable[[Subject, Case], None]
    compares: bool = True
    wide: bool = False
    long: bool = False
    modes: Collection[Mode] = ("online", "offline", "warm-up")
    levels: Sequence[Feedback] = ("label", "none", "verdict")  # the most telling first


_WITHHELD: tuple[Feedback, ...] = ("none", "verdict")
_REPEATS = Property("REPLAY-1", conduct.repeats, wide=True, long=True)
_IN_COMPANY = Property("REPLAY-1", conduct.repeats_in_company)
# Most faults but a leaked label would show in these too, misleadingly, so they come last.
_STATE = (
    Property("REPLAY-1", conduct.survives_a_failed_call, long=True),
    Property("REPLAY-1", conduct.survives_saving, modes=["online", "offline"]),
)

PROPERTIES = {
    "method": (
        Property("ORDER-1", conduct.predicts_first, compares=False),
        Property("ORDER-2", conduct.keeps_the_order),
        Property("ORDER-3", leaks.no_look_ahead, long=True),
        Property("FREEZE-1", conduct.recall_changes_nothing, compares=False, modes=["online"]),
        Property("FREEZE-1", leaks.scored_split_unseen, modes=["offline"]),
        Property("MODEL-1", conduct.runs, compares=False),
        Property("AGENT-1", conduct.gives_context_only, compares=False),
        Property("LABEL-1", leaks.own_label_unseen, long=True),
        Property("LABEL-2", leaks.no_label_carried, compares=False, levels=_WITHHELD),
        Property("LABEL-2", leaks.withheld_labels_unseen, wide=True, long=True, levels=_WITHHELD),
        Property("LABEL-2", leaks.no_feedback_carried, levels=_WITHHELD),
        Property("SCORE-1", conduct.is_scored_fairly, compares=False),
        Property("COST-1", conduct.runs, compares=False),
        Property("REPLAY-1", conduct.can_be_loaded, compares=False, modes=["online"]),
    ),
    "agent": (
        Property("AGENT-1", conduct.shows_the_context, compares=False, levels=["none"]),
        Property("AGENT-1", conduct.forgets, compares=False, levels=["none"]),
        Property("AGENT-1", conduct.forgets_wholly, levels=["none"]),
        Property("LABEL-1", leaks.own_label_unseen, levels=["none"]),
        Property("COST-1", conduct.runs, compares=False, levels=["none"]),
    ),
}


class Trial:
    """Tries properties on fixed cases and, given a `seed`, on cases that hypothesis draws."""

    def __init__(
        self, subject: Subject, elsewhere: Elsewhere, tally: Tally, seed: int | None
    ) -> None:
        self._subject, self._elsewhere, self._tally, self._seed = subject, elsewhere, tally, seed
        self._size, self._embedders = SIZES[0], [False, True]
        self._began, self._seconds = time.monotonic(), 0.0
        self._pristine: tuple[World, Transcript] | None = None

    def run(self, rules: Collection[str]) -> None:
        subject, tally = self._subject, self._tally
        chosen = [each for each in PROPERTIES[subject.plugin.kind] if each.rule in rules]
        self._seconds = _SEARCH_SECONDS / (len(chosen) + 2)
        tally.attempt("REPLAY-1", self._calibrate)
        for step in (_REPEATS, _IN_COMPANY):
            if not tally.failed:
                self._try(step)
        if not tally.failed:
            tally.attempt("REPLAY-1", self._repeats_elsewhere)
        repeats, tally.preliminary = not tally.failed, False
        for each in chosen:
            if repeats or not each.compares:
                self._try(each)
            else:
                tally.mark(each.rule, "skipped")
        if self._pristine and "LABEL-2" in rules:
            tally.attempt("LABEL-2", functools.partial(leaks.unswayed, subject, *self._pristine))
        for each in _STATE if "REPLAY-1" in rules and subject.learns else ():
            if tally.failed <= {"LABEL-1", "LABEL-2"}:
                self._try(each)
            else:
                tally.mark(each.rule, "skipped")
        if tally.crashed and self._seed is not None:
            tally.note(_CRASHED)
        if subject.learns and not subject.moved and not tally.failed and not tally.crashed:
            tally.note(_UNMOVED)
            for rule in rules:
                if rule == "REPLAY-1" or any(p.rule == rule and p.compares for p in chosen):
                    tally.mark(rule, "inconclusive")

    def _try(self, prop: Property) -> None:
        modes = [mode for mode in self._subject.modes if mode in prop.modes]
        if prop.rule == "ORDER-3" and self._subject.fits:  # a fit sees all its samples at once
            modes = [mode for mode in modes if mode != "offline"]
        levels = [level for level in prop.levels if level in self._subject.levels]
        if not modes or not levels:
            return
        self._tally.attempt(prop.rule, lambda: self._hold(prop, modes, levels))

    def _hold(self, prop: Property, modes: list[Mode], levels: list[Feedback]) -> None:
        holds = functools.partial(_citing_the_case, prop, self._subject)
        elapsed = time.monotonic() - self._began
        if self._seed is None and elapsed > _QUICK_SECONDS:
            raise PluginError("It is too slow for the quick check. Run `acebench check`.")
        if self._seed is not None and elapsed > _THOROUGH_SECONDS:
            self._tally.note(_HURRIED)
        if self._seed is None or elapsed > _THOROUGH_SECONDS:
            pairs = list(zip(modes, itertools.cycle(levels)))
            _each(holds, self._cases(pairs[: 2 if prop.wide or self._subject.fits else 1]))
            return
        from acebench.conformance.search import search  # hypothesis is slow to import

        every = self._cases(list(itertools.product(modes, levels)))
        turns = zip(itertools.cycle(modes), itertools.cycle(levels))
        once = self._cases(list(itertools.islice(turns, max(len(modes), len(levels)))))
        fixed = [*(every if prop.wide else once)]
        if prop.long and self._size < SIZES[1] and not self._subject.fits:
            fixed += self._cases([(modes[0], levels[0])], SIZES[1])
        try:
            _each(holds, fixed)
        except Violation:
            search(holds, [*every, *fixed], self._embedders, self._seed, None)
            raise  # no smaller case failed
        search(holds, every, self._embedders, self._seed, self._seconds)

    def _cases(self, pairs: Sequence[tuple[Mode, Feedback]], size: int = 0) -> list[Case]:
        size = max(size, self._size)
        labels = tuple(itertools.islice(itertools.cycle(_LABELS), size))
        return [
            Case(mode=mode, feedback=level, labels=labels, at=size - 2, embedder=embedder)
            for (mode, level), embedder in zip(pairs, itertools.cycle(self._embedders))
        ]

    def _calibrate(self) -> None:
        """Find a stream long enough to change the context, and whether it needs an embedder."""
        subject, crash = self._subject, None
        ran: list[tuple[bool, bool, int, Case]] = []
        for size in SIZES:
            (case,) = self._cases([(subject.modes[0], subject.levels[0])], size)
            case = attrs.evolve(case, embedder=True)
            try:
                # First of all, while any cache that it keeps is still empty.
                _citing_the_case(_REPEATS, subject, case)
                world, learned = subject.usual(case)
                unlearned = subject.play(world, frozen=True)
            except (PluginError, UsageError) as error:
                crash = crash or error
                continue
            idle = subject.learns and learned.contexts("test") == unlearned.contexts("test")
            ran.append((idle, not subject.moved, size, case))
            if not idle:
                break
        if crash and not ran:
            raise crash
        idle, _, self._size, case = min(ran)
        if idle and subject.moved:
            self._tally.note(f"Its state moved, but in {SIZES[-1]} samples its context did not.")
        try:
            conduct.runs(subject, attrs.evolve(case, embedder=False))
        except UsageError:
            self._embedders = [True]

    def _repeats_elsewhere(self) -> None:
        subject = self._subject
        least, most = subject.levels[-1], subject.levels[0]
        pairs = [(subject.modes[0], least), *((mode, most) for mode in subject.modes[:2])]
        cases = self._cases([pairs[0], *pairs])
        untouched, *worlds = (case.world() for case in cases)
        with contextlib.closing(self._elsewhere):
            try:
                answers = self._elsewhere.ask([untouched, *worlds])
            except Unavailable as reason:
                if not self._tally.crashed:
                    self._tally.note(f"It was not run in a second process: {reason}.")
                return
        pristine, *others = (
            Transcript(events={Moment(*moment): text for moment, text in events})
            for events in answers
        )
        for world, other in zip(worlds, others, strict=True):
            change = "Running it in a new process, with another hash seed and clock,"
            what = "does not repeat itself"
            leaks.same(subject.play(world), other, "REPLAY-1", what, change, conduct.PURE)
        if least != "label" and subject.plugin.kind == "method":
            self._pristine = untouched, pristine


def _citing_the_case(prop: Property, subject: Subject, case: Case) -> None:
    try:
        prop.holds(subject, case)
    except Violation as violation:
        headline, _, rest = violation.message.partition("\n")
        raise Violation(violation.rule, f"{headline}\n  Case: {case}.\n{rest}".strip()) from None


def _each(holds: Callable[[Case], None], cases: Sequence[Case]) -> None:
    """A crash in one case must not hide a violation in the next."""
    crashes = []
    for case in cases:
        try:
            holds(case)
        except (PluginError, UsageError) as crash:
            crashes.append(crash)
    if crashes:
        raise crashes[0]
