"""The protocol's rule ids, and the error that cites one."""

from acebench.errors import Error

SPEC_VERSION = "2.0"

RULES = {
    "ORDER-1": "A sample is scored before it is learned from",
    "ORDER-2": "Every method sees the samples in the same order",
    "ORDER-3": "Nothing depends on a later sample",
    "FREEZE-1": "Offline, nothing is learned from the test split",
    "MODEL-1": "One model serves every role",
    "AGENT-1": "Methods share one agent, and give it only context",
    "LABEL-1": "No prediction depends on its own label",
    "LABEL-2": "A method gets only what its feedback level allows",
    "BASE-1": "There is a baseline, and runs with and without labels",
    "SCORE-1": "Every sample counts, and is scored consistently",
    "COST-1": "Every model call is counted",
    "REPLAY-1": "The same replies give the same run",
}


class Violation(Error):
    """A plugin or a run folder broke a rule of the protocol.

    `rule` is the rule's id, such as `"LABEL-2"`, and `message` says what broke it.
    """

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(rule, message)
        self.rule, self.message = rule, message

    def __str__(self) -> str:
        return f"{self.rule}: {self.message}"
