"""The three periods of `drift`: one topic's rules change, and then change back."""

from collections.abc import Mapping

import attrs

from acebench_datasets.helpdesk.rules import Rule

CHANGING = "billing"
# By period. A stable topic comes in one period only, so a method has the chance to forget it.
STABLE = {"1": "delivery", "2": "login", "3": "fault"}
PERIODS = tuple(STABLE)


def rules_by_period(first: Mapping[str, Rule]) -> dict[str, Mapping[str, Rule]]:
    """In the second period, the changing topic goes to the two desks that it did not use."""
    rule = first[CHANGING]
    unused = sorted({other.desk for other in first.values()} - {rule.desk, rule.other_desk})
    if unused[0] == first[STABLE["2"]].desk:  # one desk would get nearly the whole period
        unused.reverse()
    changed = attrs.evolve(rule, desk=unused[0], other_desk=unused[1])
    return {"1": first, "2": {**first, CHANGING: changed}, "3": first}


def period_before(period: str) -> str:
    """The first period stands for the time before it."""
    return PERIODS[max(PERIODS.index(period) - 1, 0)]
