"""The probe `noise`: which samples get wrong feedback, and with what label."""

from collections import Counter
from collections.abc import Mapping

from acebench.contracts import Sample, Task
from acebench.loading.parts import by_part
from acebench.protocol.order import Split, rank
from acebench.runlog.config import Cell
from acebench.text import folded

_LEAST_A_CLASS = 2  # samples for each label, on average, for the labels to be classes


def wrong_labels(cell: Cell, splits: Mapping[str, Split], phase: str) -> dict[Task, str]:
    """For the tasks whose feedback is wrong in this phase. They follow from the seed alone."""
    rate, wrong = cell.probe.noise if cell.probe else 0, dict[Task, str]()
    for use in ("dev", "train") if phase == "train" else (phase,):
        if rate and use in splits:
            for samples in by_part(splits[use].ordered(cell.seed or 0)):
                wrong |= _wrong_labels(samples, rate, cell.seed or 0)
    return wrong


def _wrong_labels(samples: list[Sample], rate: float, seed: int) -> dict[Task, str]:
    """Another class, or else an earlier sample's label, so that no later answer is given away.

    A higher rate keeps the samples of a lower one. Where all labels are the same, as in an
    environment that has none, only the score can be wrong.
    """
    counts = Counter(folded(sample.label) for sample in samples)
    labels = list({folded(sample.label): sample.label for sample in samples}.values())
    places = {label: place for place, label in enumerate(counts)}
    are_classes = len(counts) * _LEAST_A_CLASS <= len(samples)
    wrong, met = {}, 0
    for sample in samples:
        own = places[folded(sample.label)]
        met = max(met, own + 1)
        if others := (len(labels) if are_classes else met) - 1:
            drawn = int(rank("wrong label", seed, sample.task.id), 16) % others
            wrong[sample.task] = labels[drawn + (drawn >= own)]
        elif len(labels) == 1:
            wrong[sample.task] = sample.label
    chosen = sorted(wrong, key=lambda task: rank("noise", seed, task.id))
    return {task: wrong[task] for task in chosen[: round(rate * len(samples))]}
