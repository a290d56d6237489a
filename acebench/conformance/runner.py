"""Trying a method's or an agent's properties: on which cases, in what order, and how hard."""

import functools
import itertools
from collections.abc import Callable, Collection, Sequence

import attrs

from acebench.conformance import catalogue
from acebench.conformance.catalogue import Property
from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.fixtures.transcript import Transcript
from acebench.conformance.fixtures.world import ANSWERS, SECRET, Case, Mode, World
from acebench.conformance.outcomes import Recorder, lacks_a_package
from acebench.conformance.properties import labels, replay
from acebench.conformance.second_process import Unavailable, play_in_new_process
from acebench.contracts import Feedback
from acebench.errors import PluginError, UsageError
from acebench.rules import Violation

SIZES = (6, 26, 110)  # streams lengthen until the method has learned something
MAX_INPUT_CHARS, MAX_EPOCHS, MAX_WINDOW = 20_000, 3, 4
_LABELS = (SECRET, *ANSWERS, *ANSWERS[::-1])

# Work is counted in journal records, about ten a step, so a busy machine checks as much as any.
_SEARCH_WORK = 24_000  # for all the drawn cases of one plugin
_WALLED_SEARCH_WORK = 4_000
_THOROUGH_WORK = 200_000

_MOCK_REPLY = "If it parses replies, add mock_reply(messages, role) to return one in its format."
_FEW_CASES = (
    "It makes many calls, so some rules were tried on only one or two cases. To try one rule on "
    "more, use --rule ID."
)
_ONE_PROCESS_A_PLAY = (
    "Each of its cases has a process of its own, which is sent no later sample and no withheld "
    "label. So the rules on those are not applicable. To try one all the same, use --rule ID."
)
_STATE_UNCHANGED = (
    f"Its state never changed in {SIZES[-1]} samples, so a label leak would not have shown.\n"
    f"{_MOCK_REPLY}\nIf it never learns, set learns = False."
)
_TOOLS_SHOWED_NOTHING = (
    "Its memory shows only in what its tools return. They were called with a ticket's whole text, "
    "and with the word 'Ticket', which every ticket has. Let a search find notes by single words."
)
_CRASHED = (
    "No rule can be checked until that exception is fixed. If it is not simply a bug:\n"
    f'{_MOCK_REPLY}\nIf it cannot do without feedback, set needs = "label" or "verdict".'
)


class Runner:
    """Tries properties on fixed cases and, given a `seed`, on cases that hypothesis draws."""

    def __init__(
        self,
        subject: PluginUnderCheck,
        recorder: Recorder,
        rules: Collection[str],
        seed: int | None,
    ) -> None:
        self._subject, self._recorder, self._rules, self._seed = subject, recorder, rules, seed
        self._size, self._embedders = SIZES[0], [False, True]
        self._chosen = [p for p in catalogue.PROPERTIES[subject.plugin.kind] if p.rule in rules]
        # With --rule, the user has asked for a thorough search.
        self._is_brief = subject.conditions.placement == "own process" and len(rules) > 1
        if subject.stateful and self._is_brief:  # each play imports its library anew
            self._chosen = [p for p in self._chosen if not (p.walled and p.compares)]
            if seed is not None:
                recorder.note(_ONE_PROCESS_A_PLAY)

    def run(self) -> None:
        unlabelled = self._check_that_it_repeats()
        self._check_each_rule(repeats=not self._recorder.failed)
        if unlabelled and "LABEL-2" in self._rules:
            unaffected = functools.partial(
                labels.unaffected_by_label_cell, self._subject, *unlabelled
            )
            self._recorder.attempt("LABEL-2", unaffected)
        self._check_the_state()
        self._check_under_run_conditions()
        self._explain_what_is_inconclusive()

    def _check_that_it_repeats(self) -> tuple[World, Transcript] | None:
        """Runs under any `--rule`. Returns a play without labels, from a process that saw none."""
        recorder = self._recorder
        recorder.attempt("REPLAY-1", self._calibrate, always=True)
        if self._subject.stateful:  # that took two plays, each in a new process
            return None
        if not recorder.failed:
            self._try(catalogue.REPEATS, always=True)
        if not recorder.failed and (self._subject.is_method or not self._subject.isolated):
            self._try(catalogue.REPEATS_BESIDE_ANOTHER_CELL, always=True)
        if recorder.failed:
            return None
        return recorder.attempt("REPLAY-1", self._repeats_in_a_new_process, always=True)

    def _check_each_rule(self, *, repeats: bool) -> None:
        for each in self._chosen:
            if repeats or not each.compares:
                self._try(each)
            else:
                self._recorder.mark(each.rule, "skipped")

    def _check_the_state(self) -> None:
        if "REPLAY-1" not in self._rules or not self._subject.traits.learns:
            return
        for each in catalogue.STATE_PROPERTIES:
            if self._recorder.failed <= {"LABEL-1", "LABEL-2"}:
                self._try(each)
            else:
                self._recorder.mark(each.rule, "skipped")

    def _check_under_run_conditions(self) -> None:
        subject, recorder = self._subject, self._recorder
        if not subject.is_method or (subject.stateful and self._seed is None):
            return
        for each in catalogue.UNDER_RUN_CONDITIONS:
            modes, levels = self._modes_and_levels(each)
            if each.rule not in self._rules or not modes or not levels:
                continue
            # A stateful method's two plays with a window show whether it repeats itself too.
            is_needless = each.walled or (subject.stateful and each is catalogue.REPEATS)
            if self._is_brief and is_needless:
                continue
            if recorder.failed or recorder.crashed:
                recorder.mark(each.rule, "skipped" if recorder.failed else "inconclusive")
            else:
                case = self._demanding_case(modes, levels[0])
                recorder.attempt(each.rule, functools.partial(_check_case, each, subject, case))

    def _explain_what_is_inconclusive(self) -> None:
        subject, recorder = self._subject, self._recorder
        if recorder.crashed and self._seed is not None and not lacks_a_package(recorder.notes):
            recorder.note(_CRASHED)
        if subject.traits.learns and not (
            subject.state_changed or recorder.failed or recorder.crashed
        ):
            recorder.note(_STATE_UNCHANGED)
            if subject.stateful and subject.traits.has_tools:
                recorder.note(_TOOLS_SHOWED_NOTHING)
            compared = {"REPLAY-1", *(each.rule for each in self._chosen if each.compares)}
            for rule in compared.intersection(self._rules):
                recorder.mark(rule, "inconclusive")

    def _modes_and_levels(self, prop: Property) -> tuple[list[Mode], list[Feedback]]:
        """The modes and levels in which this plugin is held to it."""
        subject = self._subject
        if subject.stateful and not prop.for_stateful:
            return [], []
        if prop.for_streams and not subject.conditions.periods:
            return [], []
        modes = [mode for mode in subject.modes if mode in prop.modes]
        if prop.rule == "ORDER-3" and subject.traits.fits:  # a fit sees all its samples at once
            modes = [mode for mode in modes if mode != "offline"]
        return modes, [level for level in prop.levels if level in subject.levels]

    def _try(self, prop: Property, *, always: bool = False) -> None:
        modes, levels = self._modes_and_levels(prop)
        if modes and levels:
            check = functools.partial(self._try_cases, prop, modes, levels)
            self._recorder.attempt(prop.rule, check, always=always)

    def _try_cases(self, prop: Property, modes: list[Mode], levels: list[Feedback]) -> None:
        subject = self._subject
        holds = functools.partial(_check_case, prop, subject)
        is_costly = self._seed is not None and subject.work > _THOROUGH_WORK
        if is_costly:
            self._recorder.note(_FEW_CASES)
        pairs = list(zip(modes, itertools.cycle(levels)))
        few = self._cases(pairs[: 2 if prop.every_pairing or subject.traits.fits else 1])
        if self._seed is None or is_costly or subject.stateful:
            _check_all(holds, few)
            return
        from acebench.conformance.search import search  # hypothesis is slow to import

        every = self._cases(list(itertools.product(modes, levels)))
        turns = zip(itertools.cycle(modes), itertools.cycle(levels))
        once = self._cases(list(itertools.islice(turns, max(len(modes), len(levels)))))
        fixed = list(every if prop.every_pairing else once)
        if prop.long_stream and self._size < SIZES[1] and not subject.traits.fits:
            fixed += self._cases([(modes[0], levels[0])], SIZES[1])
        draw = functools.partial(search, holds, self._embedders, self._seed, lambda: subject.work)
        is_settled = prop.walled and self._is_brief
        try:
            _check_all(holds, few if is_settled else fixed)
        except Violation:
            draw([*every, *fixed], None)
            raise  # no smaller case failed
        if not is_settled:
            work = _WALLED_SEARCH_WORK if self._is_brief else _SEARCH_WORK
            draw(every, work // (len(self._chosen) + 2))

    def _cases(self, pairs: Sequence[tuple[Mode, Feedback]], size: int = 0) -> list[Case]:
        size = max(size, self._size)
        labels = tuple(itertools.islice(itertools.cycle(_LABELS), size))
        return [
            Case(mode=mode, feedback=level, labels=labels, at=size - 2, embedder=embedder)
            for (mode, level), embedder in zip(pairs, itertools.cycle(self._embedders))
        ]

    def _demanding_case(self, modes: list[Mode], level: Feedback) -> Case:
        """With the run's own sizes, within bounds. A fit's stream stays short: it is slow."""
        run = self._subject.conditions
        mode = "warm-up" if run.epochs > 1 and "warm-up" in modes else modes[0]
        longest = SIZES[1] if self._subject.stateful else SIZES[-1]
        size = 0 if self._subject.traits.fits else min(run.stream, longest)
        (case,) = self._cases([(mode, level)], size)
        return attrs.evolve(
            case,
            input_chars=min(run.input_chars, MAX_INPUT_CHARS),
            epochs=1 if mode == "online" else min(max(run.epochs, 1), MAX_EPOCHS),
            window=min(run.window, MAX_WINDOW),
        )

    def _calibrate(self) -> None:
        """Find a stream long enough to change the context, and whether it needs an embedder."""
        subject, crashes = self._subject, []
        best: Case | None = None
        for size in SIZES:
            (case,) = self._cases([(subject.modes[0], subject.levels[0])], size)
            case, changed_before = attrs.evolve(case, embedder=True), subject.state_changed
            try:
                learns = self._context_changes(case)
            except (PluginError, UsageError) as crash:
                crashes.append(crash)
                continue
            if best is None or learns or subject.state_changed != changed_before:
                best = case
            if learns or not subject.traits.learns:
                break
        else:
            if best is not None and subject.state_changed:
                self._recorder.note(
                    f"Its state changed, but its context stayed the same for {SIZES[-1]} samples."
                )
        if best is None:
            raise crashes[0]
        self._size = len(best.labels)
        if not (subject.stateful and subject.conditions.embedder):  # its plays are slow
            subject.needs_embedder = not self._runs_without_embedder(best)
        if subject.stateful or subject.needs_embedder:
            self._embedders = [True]

    def _context_changes(self, case: Case) -> bool:
        subject = self._subject
        _check_case(catalogue.REPEATS, subject, case)  # first, while any cache of its own is empty
        world, learned = subject.cached_play(case)
        changes = learned.contexts("test") != subject.play(world, frozen=True).contexts("test")
        subject.state_changed |= subject.stateful and changes  # its context is all that shows of it
        return changes

    def _runs_without_embedder(self, case: Case) -> bool:
        try:
            replay.runs(self._subject, attrs.evolve(case, embedder=False))
        except UsageError:
            return False
        return True

    def _repeats_in_a_new_process(self) -> tuple[World, Transcript] | None:
        subject = self._subject
        least, most = subject.levels[-1], subject.levels[0]
        pairs = [(subject.modes[0], least), *((mode, most) for mode in subject.modes[:2])]
        first_world, *worlds = (case.world() for case in self._cases([pairs[0], *pairs]))
        try:
            unlabelled, *others = play_in_new_process(subject, [first_world, *worlds])
        except Unavailable as reason:
            if not self._recorder.crashed:
                self._recorder.note(f"It was not run in a second process: {reason}.")
            return None
        for world, other in zip(worlds, others, strict=True):
            replay.repeats_elsewhere(subject, world, other)
        return (first_world, unlabelled) if least != "label" and subject.is_method else None


def _check_case(prop: Property, subject: PluginUnderCheck, case: Case) -> None:
    """Add the case to the message of any violation."""
    try:
        prop.holds(subject, case)
    except Violation as violation:
        headline, _, rest = violation.message.partition("\n")
        raise Violation(violation.rule, f"{headline}\n  Case: {case}.\n{rest}".strip()) from None


def _check_all(holds: Callable[[Case], None], cases: Sequence[Case]) -> None:
    """A crash in one case must not hide a violation in the next."""
    crashes = []
    for case in cases:
        try:
            holds(case)
        except (PluginError, UsageError) as crash:
            crashes.append(crash)
    if crashes:
        raise crashes[0]
