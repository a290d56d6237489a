"""The environment of `interactive`: a wrong desk bounces the ticket, and the agent tries again."""

import attrs

import acebench
from acebench_datasets.scorers.choices import a_class

MAX_TRIES = 4  # one for each desk


@attrs.define
class Routing:
    """One ticket's attempt. Any action is a try, so a list of desks costs one for nothing."""

    desks: tuple[str, ...]
    right_desk: str
    _tries: int = 0
    _tried: set[str] = attrs.Factory(set)

    actions = "text"

    def step(self, action: object) -> acebench.Observation:
        if self._is_over:
            return acebench.Observation(text="The ticket is closed.", done=True)
        self._tries += 1
        offered = a_class(self.desks).offers(str(action))
        named = [desk for desk in self.desks if desk in offered]
        if len(named) == 1:
            [desk] = named
            self._tried.add(desk)
            if desk == self.right_desk:
                return acebench.Observation(text=f"Accepted by {desk}.", done=True)
            outcome = f"Bounced by {desk}."
        else:
            outcome = "Not sent: name exactly one desk."
        if self._is_over:
            return acebench.Observation(text=f"{outcome} No tries are left.", done=True)
        untried = ", ".join(desk for desk in self.desks if desk not in self._tried)
        return acebench.Observation(text=f"{outcome} Not yet tried: {untried}.")

    def score(self, answer: str) -> float:
        """1 at the first try, and half as much at each later one. Only what was sent counts."""
        return 0.5 ** (self._tries - 1) if self.right_desk in self._tried else 0.0

    @property
    def _is_over(self) -> bool:
        return self.right_desk in self._tried or self._tries == MAX_TRIES
