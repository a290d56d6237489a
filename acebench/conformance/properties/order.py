"""ORDER-1 to ORDER-3, and FREEZE-1: what a method may know, and when."""

import attrs

from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.fixtures.transcript import Transcript
from acebench.conformance.fixtures.world import Case, Item
from acebench.conformance.outcomes import fault
from acebench.conformance.properties import RETURN_ONLY, require_same
from acebench.conformance.properties.replay import play_first_part
from acebench.runlog.records import Prediction, Update

_USE_ARGUMENTS = "Use only the task or the episode that is passed in."
_CHANGE_NOTHING = (
    "recall() and tools may change nothing. Learn in update(), which finds the agent's calls in\n"
    "  episode.tool_calls."
)


def predicts_first(subject: PluginUnderCheck, case: Case) -> None:
    predicted: set[tuple[str, str]] = set()
    for record in subject.cached_play(case)[1].records:
        if not isinstance(record, Prediction | Update) or not record.task:
            continue
        step, known = (record.phase, record.task), isinstance(record, Update)
        if (step in predicted) != known:
            how = "learned from before it was predicted" if known else "predicted a second time"
            evidence = f"{record.phase.capitalize()} sample {record.index} was {how}."
            raise fault("ORDER-1", "does not predict before it updates", evidence, RETURN_ONLY)
        predicted.add(step)


def keeps_the_order(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.first_play(case)
    for phase in ("train", "test"):
        seen = [moment.sample or 0 for moment in usual.contexts(phase).events]
        if seen != sorted(seen):
            evidence = f"It saw the {phase} samples in the order {seen}."
            raise fault("ORDER-2", "changes the order", evidence, RETURN_ONLY)
    reversed_rows = {name: items[::-1] for name, items in world.splits.items()}
    require_same(
        usual,
        subject.play(attrs.evolve(world, splits=reversed_rows)),
        "ORDER-2",
        "depends on the order of the dataset's rows",
        "Reversing the rows",
        _USE_ARGUMENTS,
    )


def no_look_ahead(subject: PluginUnderCheck, case: Case) -> None:
    split = "test" if subject.traits.fits or not subject.traits.learns else case.stream
    world, usual = subject.first_play(case)
    items = world.splits[split]
    at = min(case.at, len(items) - 2)
    if at < 0:
        return
    past, future = items[: at + 1], items[at + 1 :]
    whole = usual.until(split, at)
    for change, rest in (("Changing", map(Item.replaced, future)), ("Dropping", ())):
        require_same(
            whole,
            subject.play(world.having(split, [*past, *rest])).until(split, at),
            "ORDER-3",
            "depends on a later sample",
            f"{change} the samples after {split} sample {at}",
            _USE_ARGUMENTS,
        )


def recall_changes_nothing(subject: PluginUnderCheck, case: Case) -> None:
    """A frozen phase raises if the state changes, so freeze it in the middle of the stream."""
    _, past, rest = play_first_part(subject, case)
    subject.play(rest, after=past, frozen=True)


def frozen_in_any_order(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.first_play(case)
    require_same(
        usual.contexts("test"),
        subject.play(world, backwards=True).contexts("test"),
        "FREEZE-1",
        "goes on learning during an offline test",
        "Scoring the test samples in reverse order",
        _CHANGE_NOTHING,
    )


def retests_unlearned(subject: PluginUnderCheck, case: Case) -> None:
    world = case.world().in_periods(case.at // 2 + 1)
    altered = world.having("retest", map(Item.replaced, world.splits["retest"]))
    require_same(
        subject.play(world).only(lambda moment: moment.phase != "retest"),
        subject.play(altered).only(lambda moment: moment.phase != "retest"),
        "FREEZE-1",
        "learns from its retests",
        "Changing the retests between two periods",
        _CHANGE_NOTHING,
    )


def periods_unseen(subject: PluginUnderCheck, case: Case) -> None:
    world, cut = case.world(), case.at // 2 + 1
    require_same(
        subject.play(world.in_periods(cut)),
        subject.play(world.in_periods(cut, ("spring", "autumn"))),
        "ORDER-2",
        "depends on the period",
        "Renaming the periods",
        _USE_ARGUMENTS,
    )


def scored_split_unseen(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.first_play(case)
    items = world.splits["test"]
    kept = case.at % len(items)
    altered = [each if each.number == kept else each.replaced() for each in items]
    del altered[kept - 1]
    for change, rest, sample in (
        ("Changing the test split", map(Item.replaced, items), None),
        (f"Changing every test sample but sample {kept}", altered, kept),
    ):
        one, other = (
            _learned_and_recalled(each, sample)
            for each in (usual, subject.play(world.having("test", rest)))
        )
        require_same(
            one,
            other,
            "FREEZE-1",
            "depends on the test split",
            change,
            "Offline, learn only from the episodes or the trainer that are passed in.",
        )


def _learned_and_recalled(transcript: Transcript, sample: int | None) -> Transcript:
    return transcript.only(
        lambda m: m.phase == "train" or (m.sample, m.what) == (sample, "context")
    )
