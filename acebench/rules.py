"""The protocol's rule ids, and the error that cites one."""

from acebench.errors import Error

SPEC_VERSION, FIRST_SPEC = "1.1", "1.0"
SAME_SCORES = (FIRST_SPEC, SPEC_VERSION)  # runs of these versions can be verified and compared

RULES = {
    "ORDER-1": "Predict before update",
    "ORDER-2": "One shared order",
    "ORDER-3": "No look-ahead",
    "FREEZE-1": "Offline contexts are frozen before the test",
    "MODEL-1": "One model for every role",
    "AGENT-1": "One base agent; methods give context only",
    "LABEL-1": "No prediction depends on its own label",
    "LABEL-2": "Only the feedback that the level allows",
    "BASE-1": "A baseline, and both label conditions",
    "SCORE-1": "A fixed denominator",
    "COST-1": "Every call is metered",
    "REPLAY-1": "The same replies give the same run",
}


class Violation(Error):
    """A rule of the protocol was broken."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(rule, message)
        self.rule, self.message = rule, message

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"
