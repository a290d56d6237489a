"""A method whose state is records, whose context is examples, and which needs labels."""

import attrs

import acebench


@attrs.frozen
class Mistakes:
    """Shows the right answers to the latest tasks that the agent got wrong."""

    keep: int = attrs.field(default=8, validator=attrs.validators.ge(1))

    needs = "label"

    def start(self) -> list[acebench.Example]:
        return []

    def recall(
        self, state: list[acebench.Example], task: acebench.Task, model: acebench.Model
    ) -> acebench.Context:
        return acebench.Context(examples=state)

    def update(
        self, state: list[acebench.Example], episode: acebench.Episode, model: acebench.Model
    ) -> list[acebench.Example]:
        if episode.score == 1 or episode.label is None:
            return state
        correction = acebench.Example(input=episode.task.input, answer=episode.label)
        return [*state, correction][-self.keep :]
