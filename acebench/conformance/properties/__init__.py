"""What must hold of a plugin, grouped by the specification's chapters."""

from acebench.conformance.fixtures.transcript import Transcript
from acebench.conformance.outcomes import fault

RETURN_ONLY = "Do not change acebench's own objects. Only return a context or a state."


def require_same(
    one: Transcript, other: Transcript, rule: str, what: str, change: str, remedy: str
) -> None:
    if difference := one.difference(other):
        raise fault(rule, what, f"{change} changed {difference}", remedy)
