"""Pairs of worlds that differ only in what a method must not know."""

import re

import attrs

from acebench.conformance.fixtures.play import Subject
from acebench.conformance.fixtures.transcript import Transcript
from acebench.conformance.fixtures.world import SECRET, Case, Item, World
from acebench.conformance.outcomes import fault

_OWN_CELL = "Keep what is learned in the state: a module or a class is shared by all cells."
_LABELS_ONLY = "Read labels only from episode.label, inside update(), or from trainer.gold()."


def same(
    one: Transcript, other: Transcript, rule: str, what: str, change: str, remedy: str
) -> None:
    if difference := one.difference(other):
        raise fault(rule, what, f"{change} changed {difference}", remedy)


def no_look_ahead(subject: Subject, case: Case) -> None:
    split = "test" if subject.fits or not subject.learns else case.stream
    world = case.world()
    items = world.splits[split]
    at = min(case.at, len(items) - 2)
    if at < 0:
        return
    past, future = items[: at + 1], items[at + 1 :]
    whole = subject.play(world).until(split, at)
    for change, rest in (("Changing", map(Item.replaced, future)), ("Dropping", ())):
        same(
            whole,
            subject.play(world.having(split, [*past, *rest])).until(split, at),
            "ORDER-3",
            "depends on a later sample",
            f"{change} the samples after {split} sample {at}",
            "Use only the task or the episode that is passed in.",
        )


def own_label_unseen(subject: Subject, case: Case) -> None:
    world = case.world()
    usual = subject.play(world)
    stepwise = case.mode == "offline" and subject.learns and not subject.fits
    for split in ("train", "test") if stepwise else ("test",):
        items = world.splits[split]
        at = min(case.at, len(items) - 1)
        # Later labels stay, and earlier steps are not compared: both are ORDER-3's to report.
        altered = [each.relabelled() if each.number == at else each for each in items]
        same(
            usual.prediction(split, at),
            subject.play(world.having(split, altered)).prediction(split, at),
            "LABEL-1",
            "sees a label before the prediction is made",
            f"Changing the label of {split} sample {at}",
            _LABELS_ONLY if subject.plugin.kind == "method" else "Use only the task and context.",
        )


def withheld_labels_unseen(subject: Subject, case: Case) -> None:
    world = case.world()
    if case.feedback == "none":
        changes, change = [Item.relabelled, Item.respelt], "Changing the labels"
    else:
        changes, change = [Item.respelt], "Changing the labels but not the scores"
    usual = subject.play(world)
    for each in changes:
        same(
            usual,
            subject.play(world.mapped(each)),
            "LABEL-2",
            "depends on a label it was not given",
            change,
            _LABELS_ONLY,
        )


def no_label_carried(subject: Subject, case: Case) -> None:
    """Looks for the label itself, so it needs no second run to compare with."""
    control, world = (
        case.world().mapped(lambda item: attrs.evolve(item, label=SECRET)) for _ in range(2)
    )
    if _secret_in(subject.play(control)):
        return  # it needs no other cell to see labels, which another property reports
    if found := _secret_in(play_beside(subject, world, attrs.evolve(world, feedback="label"))):
        evidence = f"Beside a label cell, the {case.feedback} cell had a label in {found}."
        raise fault("LABEL-2", "carries labels from one cell to another", evidence, _OWN_CELL)


def no_feedback_carried(subject: Subject, case: Case) -> None:
    world = case.world()
    unswayed(subject, world, subject.play(world))


def unswayed(subject: Subject, world: World, alone: Transcript) -> None:
    same(
        alone,
        play_beside(subject, world, attrs.evolve(world, feedback="label")),
        "LABEL-2",
        "carries feedback from one cell to another",
        f"Running a label cell beside the {world.feedback} cell",
        _OWN_CELL,
    )


def play_beside(subject: Subject, world: World, neighbour: World) -> Transcript:
    """The neighbour runs first, and again in the middle, in case `start` clears what it shares."""
    subject.play(neighbour)
    middle = max(0, len(world.splits["test"]) // 2 - 1)
    return subject.play(world, meanwhile=lambda at: at == middle and subject.play(neighbour))


def scored_split_unseen(subject: Subject, case: Case) -> None:
    world = case.world()
    usual = subject.play(world)
    same(
        usual.contexts("test"),
        subject.play(world, backwards=True).contexts("test"),
        "FREEZE-1",
        "goes on learning while it is frozen",
        "Scoring the test samples in reverse order",
        "Make recall() a function of the state and the task: keep nothing on self.",
    )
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
        same(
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


def _secret_in(transcript: Transcript) -> str | None:
    """Another world's label still has its tag."""
    ours = re.compile(f"{SECRET}(?![a-z])", re.IGNORECASE)
    return next((str(m) for m, text in transcript.events.items() if ours.search(text)), None)
