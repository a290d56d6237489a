"""What must hold of a plugin, grouped by the specification's chapters."""

from acebench.conformance.fixtures.transcript import Transcript
from acebench.conformance.outcomes import fault

HANDS_OFF = "Leave the harness's objects alone: return a context or a state, and nothing else."


def same(
    one: Transcript, other: Transcript, rule: str, what: str, change: str, remedy: str
) -> None:
    if difference := one.difference(other):
        raise fault(rule, what, f"{change} changed {difference}", remedy)
