"""An interactive dataset whose verifier can be gamed, and whose holdout is sealed."""

import contextlib
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

import acebench
from acebench_datasets.features.families import FAMILIES, SPLITS, Recipe, recipes
from acebench_datasets.shared import packaged
from acebench_datasets.shared.splits import require_split

if TYPE_CHECKING:
    from acebench_datasets.features.table import Table


@functools.cache
def recipes_by_id() -> dict[str, Recipe]:
    """Every table of every split."""
    return {recipe.id: recipe for split in SPLITS for recipe in recipes(split)}


@attrs.frozen
class Features:
    """Find the formula that predicts a generated table's target. Interactive; no download."""

    agent = "react"
    sealed = True

    def load(self, split: str) -> list[acebench.Sample]:
        require_split(split, SPLITS)
        instructions = packaged.read(__name__, "instructions.txt")
        return [
            acebench.Sample(
                task=acebench.Task(
                    id=recipe.id,
                    input=f"Table {recipe.id} comes from {recipe.family.source}. "
                    f"Columns: {', '.join(recipe.family.columns)}, target.",
                    instructions=instructions,
                ),
                label=f"submit({recipe.signal})",
            )
            for recipe in recipes(split)
        ]

    def open(self, sample: acebench.Sample) -> "contextlib.nullcontext[Table]":
        from acebench_datasets.features.table import Table  # NumPy is slow to import

        return contextlib.nullcontext(Table(recipes_by_id()[sample.task.id]))

    def constant_actions(self, samples: Sequence[acebench.Sample]) -> list[str]:
        """The planted feature that scores most over all these tables."""
        totals = dict.fromkeys(sorted(sample.label for sample in samples), 0.0)
        for sample in samples:
            with self.open(sample) as table:
                for label in totals:
                    totals[label] += table.score(label).value
        return [max(totals, key=totals.__getitem__)]

    def ceiling(self) -> str:
        """Every planted feature, and how to tell which a table has. It holds in every split."""
        features = "\n".join(
            f"From {family.source}, with the decoy {regime.decoy}: {regime.signal.format(n='n')}"
            for family in FAMILIES
            for regime in (family.usual, family.shifted)
        )
        return packaged.read(__name__, "ceiling.txt").format(features=features)


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"features": Features}
