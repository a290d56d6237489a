"""LABEL-1 and LABEL-2: pairs of worlds that differ only in a label that is withheld."""

import re

import attrs

from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.fixtures.transcript import Transcript
from acebench.conformance.fixtures.world import SECRET, Case, Item, World
from acebench.conformance.outcomes import fault
from acebench.conformance.properties import require_same
from acebench.protocol.state import STATEFUL

_OWN_CELL = f"Keep what is learned in the state, not in a module, a class or a file.\n  {STATEFUL}"
_LABELS_ONLY = "Read labels only from episode.label, inside update(), or from trainer.gold()."


def own_label_unseen(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.first_play(case)
    stepwise = case.mode == "offline" and subject.traits.learns and not subject.traits.fits
    for split in ("train", "test") if stepwise else ("test",):
        items = world.splits[split]
        at = min(case.at, len(items) - 1)
        # Later labels stay, and earlier steps are not compared: both are ORDER-3's to report.
        altered = [each.relabelled() if each.number == at else each for each in items]
        require_same(
            usual.prediction(split, at),
            subject.play(world.having(split, altered)).prediction(split, at),
            "LABEL-1",
            "sees a label before the prediction is made",
            f"Changing the label of {split} sample {at}",
            _LABELS_ONLY if subject.is_method else "Use only the task and context.",
        )


def withheld_labels_unseen(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.first_play(case)
    if case.feedback == "none":
        changes, change = [Item.relabelled, Item.respelt], "Changing the labels"
    else:
        changes, change = [Item.respelt], "Changing the labels but not the scores"
    for each in changes:
        require_same(
            usual,
            subject.play(world.mapped(each)),
            "LABEL-2",
            "depends on a label it was not given",
            change,
            _LABELS_ONLY,
        )


def no_label_carried(subject: PluginUnderCheck, case: Case) -> None:
    """Looks for the label itself, so it needs no second run to compare with."""
    control, world = (
        case.world().mapped(lambda item: attrs.evolve(item, label=SECRET)) for _ in range(2)
    )
    if _secret_in(subject.play(control)):
        return  # it needs no other cell to see labels, which another property reports
    if found := _secret_in(subject.play_beside(world, attrs.evolve(world, feedback="label"))):
        evidence = (
            f"Run beside a cell with labels, the cell with feedback {case.feedback} had a label "
            f"in {found}."
        )
        raise fault("LABEL-2", "carries labels from one cell to another", evidence, _OWN_CELL)


def no_feedback_carried(subject: PluginUnderCheck, case: Case) -> None:
    unaffected_by_label_cell(subject, *subject.first_play(case))


def unaffected_by_label_cell(subject: PluginUnderCheck, world: World, alone: Transcript) -> None:
    require_same(
        alone,
        subject.play_beside(world, attrs.evolve(world, feedback="label")),
        "LABEL-2",
        "carries feedback from one cell to another",
        f"Running a cell with labels beside the cell with feedback {world.feedback}",
        _OWN_CELL,
    )


def _secret_in(transcript: Transcript) -> str | None:
    """Another world's label still has its tag."""
    ours = re.compile(f"{SECRET}(?![a-z])", re.IGNORECASE)
    return next((str(m) for m, text in transcript.events.items() if ours.search(text)), None)
