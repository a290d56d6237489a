"""Properties of a method's or an agent's own conduct: order, state and repeatability."""

import itertools
import json

import attrs

from acebench.canonical import converter
from acebench.conformance.fixtures.play import Subject
from acebench.conformance.fixtures.transcript import Moment
from acebench.conformance.fixtures.world import Case, Tutor, World, grade, question
from acebench.conformance.outcomes import fault
from acebench.conformance.properties.labels import play_beside, same
from acebench.contracts import Context
from acebench.errors import PluginError
from acebench.runlog.records import Answered, Prediction, Rollout, Text, Update

_HANDS_OFF = "Leave the harness's objects alone: return a context or a state, and nothing else."
_ANNOTATE = (
    "Keep all that is learned in the state, and annotate what start() returns:\n"
    "  otherwise records come back as dicts, sets and tuples as lists, and keys as strings."
)
_FORGET = "Keep nothing between calls to solve()."
_REFUSALS = 4  # calls of one update that are made to fail, each in a play of its own
PURE = (
    "Keep nothing in a class, a module or a file. Sort sets, do not read the clock,\n"
    "  and draw random numbers from a random.Random of your own, with a fixed seed."
)


def runs(subject: Subject, case: Case) -> None:
    """The guard and the model handle raise on any call that escapes the meter."""
    subject.usual(case)


def repeats(subject: Subject, case: Case) -> None:
    world = case.world()
    first, again = subject.play(world), subject.play(world)
    same(first, again, "REPLAY-1", "does not repeat itself", "Running it a second time", PURE)


def repeats_in_company(subject: Subject, case: Case) -> None:
    world = case.world()
    same(
        subject.play(world),
        play_beside(subject, world, attrs.evolve(case, seed=case.seed + 1).world()),
        "REPLAY-1",
        "shares something between cells",
        "Running another cell beside it",
        PURE,
    )


def predicts_first(subject: Subject, case: Case) -> None:
    predicted: set[tuple[str, str]] = set()
    for record in subject.usual(case)[1].records:
        if not isinstance(record, Prediction | Update) or not record.task:
            continue
        step, known = (record.phase, record.task), isinstance(record, Update)
        if (step in predicted) != known:
            how = "learned from before it was predicted" if known else "predicted a second time"
            evidence = f"{record.phase.capitalize()} sample {record.index} was {how}."
            raise fault("ORDER-1", "does not predict before it updates", evidence, _HANDS_OFF)
        predicted.add(step)


def keeps_the_order(subject: Subject, case: Case) -> None:
    world = case.world()
    usual = subject.play(world)
    for phase in ("train", "test"):
        seen = [moment.sample or 0 for moment in usual.contexts(phase).events]
        if seen != sorted(seen):
            evidence = f"It saw the {phase} samples in the order {seen}."
            raise fault("ORDER-2", "changes the order", evidence, _HANDS_OFF)
    reversed_rows = {name: items[::-1] for name, items in world.splits.items()}
    same(
        usual,
        subject.play(attrs.evolve(world, splits=reversed_rows)),
        "ORDER-2",
        "depends on the order of the dataset's rows",
        "Reversing the rows",
        "Use only the task or the episode that is passed in.",
    )


def is_scored_fairly(subject: Subject, case: Case) -> None:
    world, usual = subject.usual(case)
    logged = {r.task: r for r in reversed(usual.records) if isinstance(r, Prediction)}
    for item in world.splits["test"]:
        prediction = logged.get(item.id)
        if prediction is None:
            how = "was never scored"
        elif prediction.score != grade(world.sample("test", item), prediction.answer).value:
            how = f"was scored {prediction.score:g}, which its answer did not earn"
        else:
            continue
        raise fault("SCORE-1", "changes the score", f"Test sample {item.number} {how}.", _HANDS_OFF)


def gives_context_only(subject: Subject, case: Case) -> None:
    world, usual = subject.usual(case)
    records = usual.records
    texts = {each.digest: each.body for each in records if isinstance(each, Text)}
    items = {item.id: item for item in world.splits["test"]}
    for rollout in (each for each in records if isinstance(each, Rollout)):
        if rollout.where.stage != "solve" or (item := items.get(rollout.where.task)) is None:
            continue
        context = converter.loads(texts[rollout.context], Context)
        calls = [
            r.call for r in records if isinstance(r, Answered) and r.call.where == rollout.where
        ]
        asked = [json.loads(texts[call.request])["messages"] for call in calls]
        if asked[:1] != [question(world.sample("test", item).task, context)]:
            evidence = f"For test sample {item.number}, more than the context shaped the request."
            raise fault("AGENT-1", "changes the task or the base agent", evidence, _HANDS_OFF)


def recall_changes_nothing(subject: Subject, case: Case) -> None:
    """A frozen phase raises if the state changes, so freeze it in the middle of the stream."""
    _, state, rest = _halves(subject, case)
    subject.play(rest, state=state, frozen=True)


def can_be_loaded(subject: Subject, case: Case) -> None:
    subject.usual(case)
    _, state, rest = _halves(subject, case)
    try:
        subject.play(rest, state=state)
    except PluginError as error:
        evidence = f"It raised only once its state had been saved and loaded: {error.__cause__!r}."
        raise fault("REPLAY-1", "does not survive saving", evidence, _ANNOTATE) from None


def survives_saving(subject: Subject, case: Case) -> None:
    world, state, rest = _halves(subject, case)
    frozen = case.mode == "offline"
    # One step alone: a seeded generator on the instance starts again after a load, and may.
    first = rest.splits["test"][0].number
    same(
        subject.play(world).contexts("test").only(lambda moment: moment.sample == first),
        subject.play(rest, state=state, frozen=frozen).contexts("test").until("test", first),
        "REPLAY-1",
        "does not survive saving",
        "Saving the state and loading it into a new instance",
        _ANNOTATE,
    )


def survives_a_failed_call(subject: Subject, case: Case) -> None:
    world, usual = subject.usual(case)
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


def shows_the_context(subject: Subject, case: Case) -> None:
    world, usual = subject.usual(case)
    for item in world.splits["test"]:
        asked = usual.events.get(Moment("test", item.number, "solve", "requests"), "")
        for part, word in Tutor.words(item.id.replace(world.tag, "")).items():
            if word not in asked:
                raise fault(
                    "AGENT-1",
                    "drops the context",
                    f"No request for test sample {item.number} held {part}.",
                    "Show the model all of context.text and context.examples, or str(context).",
                )


def forgets(subject: Subject, case: Case) -> None:
    world, usual = subject.usual(case)
    *earlier, last = world.splits["test"]
    after = usual.only(lambda moment: moment.sample == last.number)
    for item in earlier:
        if any(item.id.replace(world.tag, "") in text for text in after.events.values()):
            evidence = f"Part of test sample {item.number} came up for sample {last.number}."
            raise fault("AGENT-1", "remembers earlier tasks", evidence, _FORGET)


def forgets_wholly(subject: Subject, case: Case) -> None:
    world = case.world()
    same(
        subject.play(world),
        subject.play(world, backwards=True),
        "AGENT-1",
        "remembers earlier tasks",
        "Solving the tasks in reverse order",
        _FORGET,
    )


def _halves(subject: Subject, case: Case) -> tuple[World, str | None, World]:
    """A world, the state before its sample `at` (offline: the frozen one), and the rest of it."""
    world = case.world()
    if case.mode == "offline":
        return world, subject.play(world).state, world
    items = world.splits["test"]
    past, rest = world.having("test", items[: case.at]), world.having("test", items[case.at :])
    return world, subject.play(past).state if case.at else None, rest
