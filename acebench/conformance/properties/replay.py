"""REPLAY-1: the same replies give the same run, and the state holds all that is learned."""

import itertools

import attrs

from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.fixtures.transcript import Transcript
from acebench.conformance.fixtures.world import Case, World
from acebench.conformance.outcomes import fault
from acebench.conformance.properties import require_same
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
    require_same(
        first,
        again,
        "REPLAY-1",
        DOES_NOT_REPEAT,
        "Running it a second time",
        _how_to_repeat(subject),
    )


def repeats_elsewhere(subject: PluginUnderCheck, world: World, elsewhere: Transcript) -> None:
    change = "Running it in a new process"
    if not subject.isolated:
        change += ", with another hash seed and clock,"
    require_same(
        subject.play(world), elsewhere, "REPLAY-1", DOES_NOT_REPEAT, change, _how_to_repeat(subject)
    )


def window_in_any_order(subject: PluginUnderCheck, case: Case) -> None:
    if case.window == 1:
        return
    world, usual = subject.first_play(case)
    require_same(
        usual,
        subject.play(world, backwards=True),
        "REPLAY-1",
        "depends on the order of recalls that run side by side",
        "Making each window's recalls in reverse order",
        "Keep nothing from recall() for update(): read episode.task and episode.context.",
    )


def repeats_beside_another_cell(subject: PluginUnderCheck, case: Case) -> None:
    world = case.world()
    require_same(
        subject.play(world),
        subject.play_beside(world, attrs.evolve(case, seed=case.seed + 1).world()),
        "REPLAY-1",
        "shares something between cells",
        "Running another cell beside it",
        _how_to_repeat(subject),
    )


def can_be_loaded(subject: PluginUnderCheck, case: Case) -> None:
    subject.cached_play(case)
    _, past, rest = play_first_part(subject, case)
    try:
        subject.play(rest, after=past)
    except PluginError as error:
        cause = error.__cause__.cause if isinstance(error.__cause__, Crash) else error
        evidence = f"It raised only once its state had been saved and loaded: {cause}."
        raise fault("REPLAY-1", "does not survive saving", evidence, _ANNOTATE) from None


def survives_saving(subject: PluginUnderCheck, case: Case) -> None:
    world, past, rest = play_first_part(subject, case)
    frozen = case.mode == "offline"
    # One step alone: a seeded generator on the instance starts again after a load, and may.
    first = rest.splits["test"][0].number
    require_same(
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


def play_first_part(
    subject: PluginUnderCheck, case: Case
) -> tuple[World, Transcript | None, World]:
    """Return a world, its play up to sample `at` (offline: all of it), and what is left."""
    world = case.world()
    if case.mode == "offline":
        return world, subject.play(world), world
    items = world.splits["test"]
    past, rest = world.having("test", items[: case.at]), world.having("test", items[case.at :])
    return world, subject.play(past) if case.at else None, rest


def _how_to_repeat(subject: PluginUnderCheck) -> str:
    """In a process of its own, a method may read the date and use the global generators."""
    if subject.stateful:
        return "Look for a race between threads, or for randomness from the system, as in secrets."
    remedy = "Keep nothing in a class, a module or a file, and do not rely on the order of threads."
    if not subject.isolated:
        remedy += (
            "\n  Sort sets, do not read the clock, and draw random numbers from a random.Random"
            "\n  of your own, with a fixed seed."
        )
    return f"{remedy}\n  {STATEFUL}" if subject.is_method else remedy
