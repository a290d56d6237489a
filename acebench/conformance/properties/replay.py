"""REPLAY-1: the same replies give the same run, and the state holds all that is learned."""

import itertools

import attrs

from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.fixtures.transcript import Transcript
from acebench.conformance.fixtures.world import Case, World
from acebench.conformance.outcomes import fault
from acebench.conformance.properties import same
from acebench.errors import Crash, PluginError
from acebench.protocol.state import STATEFUL
from acebench.runlog.records import Answered, Update

DOES_NOT_REPEAT = "does not repeat itself"

_ANNOTATE = (
    "Keep all that is learned in the state, not on self. If the state has a type that is not\n"
    f"  saved as it is, annotate what start() returns.\n  {STATEFUL}"
)
_REFUSALS = 4  # calls of one update that are made to fail, each in a play of its own


def runs(subject: PluginUnderCheck, case: Case) -> None:
    """The guard and the model handle raise on any call that escapes the meter."""
    subject.cached_play(case)


def repeats(subject: PluginUnderCheck, case: Case) -> None:
    world, first = subject.first_play(case)
    again = subject.play(world)
    same(first, again, "REPLAY-1", DOES_NOT_REPEAT, "Running it a second time", _purity(subject))


def repeats_elsewhere(subject: PluginUnderCheck, world: World, elsewhere: Transcript) -> None:
    change = "Running it in a new process"
    if not subject.walled:
        change += ", with another hash seed and clock,"
    same(subject.play(world), elsewhere, "REPLAY-1", DOES_NOT_REPEAT, change, _purity(subject))


def window_in_any_order(subject: PluginUnderCheck, case: Case) -> None:
    if case.window == 1:
        return
    world, usual = subject.first_play(case)
    same(
        usual,
        subject.play(world, backwards=True),
        "REPLAY-1",
        "depends on the order of recalls that run side by side",
        "Making each window's recalls in reverse order",
        "Keep nothing from recall() for update(): read episode.task and episode.context.",
    )


def repeats_in_company(subject: PluginUnderCheck, case: Case) -> None:
    world = case.world()
    same(
        subject.play(world),
        subject.play_beside(world, attrs.evolve(case, seed=case.seed + 1).world()),
        "REPLAY-1",
        "shares something between cells",
        "Running another cell beside it",
        _purity(subject),
    )


def can_be_loaded(subject: PluginUnderCheck, case: Case) -> None:
    subject.cached_play(case)
    _, past, rest = halves(subject, case)
    try:
        subject.play(rest, after=past)
    except PluginError as error:
        cause = error.__cause__.cause if isinstance(error.__cause__, Crash) else error
        evidence = f"It raised only once its state had been saved and loaded: {cause}."
        raise fault("REPLAY-1", "does not survive saving", evidence, _ANNOTATE) from None


def survives_saving(subject: PluginUnderCheck, case: Case) -> None:
    world, past, rest = halves(subject, case)
    frozen = case.mode == "offline"
    # One step alone: a seeded generator on the instance starts again after a load, and may.
    first = rest.splits["test"][0].number
    same(
        subject.play(world).contexts("test").only(lambda moment: moment.sample == first),
        subject.play(rest, after=past, frozen=frozen).contexts("test").until("test", first),
        "REPLAY-1",
        "does not survive saving",
        "Saving the state and loading it into a new instance",
        _ANNOTATE,
    )


def survives_a_failed_call(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.cached_play(case)
    steps: dict[str, list[str]] = {"": []}
    for call in (each.call for each in usual.records if isinstance(each, Answered)):
        if call.where.stage in ("update", "fit") and not call.where.attempt:
            steps.setdefault(call.where.task, []).append(call.request)
    # The step with the most calls is the one that does the rare work, such as a consolidation.
    busiest = max(reversed(steps), key=lambda task: len(steps[task]))
    requests = list(dict.fromkeys(steps[busiest]))
    chosen = dict.fromkeys([*requests[: _REFUSALS // 2], *requests[-_REFUSALS // 2 :]])
    for played in itertools.chain([usual], (subject.play(world, refused=r) for r in chosen)):
        for update in (each for each in played.records if isinstance(each, Update)):
            if update.error and update.changed:
                step = f"update() for {update.phase} sample {update.index}" if update.task else ""
                raise fault(
                    "REPLAY-1",
                    "is left half-changed by a failed model call",
                    f"A call failed in {step or 'fit()'}, yet the state changed.",
                    "Change the state only after the last model call, or return a new one.",
                )


def halves(subject: PluginUnderCheck, case: Case) -> tuple[World, Transcript | None, World]:
    """A world, its play up to sample `at` (offline: all of it), and the rest of the world."""
    world = case.world()
    if case.mode == "offline":
        return world, subject.play(world), world
    items = world.splits["test"]
    past, rest = world.having("test", items[: case.at]), world.having("test", items[case.at :])
    return world, subject.play(past) if case.at else None, rest


def _purity(subject: PluginUnderCheck) -> str:
    """The remedy for not repeating. Behind the wall, the date and global generators are safe."""
    if subject.stateful:
        return "Look for a race between threads, or for randomness from the system, as in secrets."
    remedy = "Keep nothing in a class, a module or a file, and let no race between threads show."
    if not subject.walled:
        remedy += (
            "\n  Sort sets, do not read the clock, and draw random numbers from a random.Random"
            "\n  of your own, with a fixed seed."
        )
    return f"{remedy}\n  {STATEFUL}" if subject.is_method else remedy
