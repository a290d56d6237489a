"""A suite's task with `mix`, as the options of one dataset that holds its parts."""

from collections.abc import Mapping
from typing import Any

import attrs

from acebench.errors import UsageError
from acebench.experiment.options import Options
from acebench.loading.options import SCORER
from acebench.loading.parts import MIX, Part, for_part, scored_split

DATA_SCOPES = ("dataset.", SCORER)


def check_mix(table: Mapping[str, Any], mixes: Mapping[str, Any]) -> None:
    """`table` is the task's, and `mixes` has the suite's tasks that are mixes."""
    names = table[MIX]
    if not isinstance(names, list) or not all(isinstance(name, str) and name for name in names):
        raise UsageError('mix must be a list of names, as in mix = ["a", "b"].')
    if len(names) < 2:
        raise UsageError("a mix needs two or more parts. Name another, or use dataset = NAME.")
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"the mix has {name} twice. Name each part once.")
        if name in mixes:
            raise UsageError(f"{name} is a mix, which cannot be inside one. List its parts here.")
    misplaced = [key for key in table["set"] if key.startswith(DATA_SCOPES)]
    if table["dataset"] != MIX:
        misplaced.append("dataset")
    if misplaced:
        raise UsageError(
            f"a mix has no {misplaced[0]} of its own. Set that in a task for the part, and name "
            "that task in the mix."
        )


def mixed(options: Options, parts: Mapping[str, Options]) -> Options:
    """Each part has its own limits and dataset options already, so the whole has none."""
    agents = {part.agent for part in parts.values()}
    if options.agent is None and len(agents) > 1:
        raise different_agents()
    records = {
        name: Part(
            dataset=part.dataset, split=part.split, limit=part.limit, train_limit=part.train_limit
        )
        for name, part in parts.items()
    }
    values: dict[str, Any] = {"parts": {name: attrs.asdict(part) for name, part in records.items()}}
    for name, part in parts.items():
        values |= for_part(name, part.scope("dataset"))
    others = {key: value for key, value in options.set.items() if not key.startswith(DATA_SCOPES)}
    return attrs.evolve(
        options,
        agent=options.agent or agents.pop(),
        split=scored_split(records),
        limit=None,
        train_limit=None,
        set=others | {f"dataset.{key}": value for key, value in values.items()},
    )


def different_agents() -> UsageError:
    return UsageError(
        "The mix's parts have different agents, and one must solve them all. Name it in the mix's "
        'task, as in agent = "direct".'
    )
