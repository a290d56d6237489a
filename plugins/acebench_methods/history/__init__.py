"""Memory as the latest episodes themselves. It asks the model nothing."""

import attrs
from attrs.validators import ge, optional

import acebench
from acebench_methods import outcome, prompting, trajectories

DEFAULT_TOKENS = 50_000  # as much as `ace` may use, which is the most of any built-in method
_WORKING_CHARS = 2000


@attrs.frozen(kw_only=True)
class Past:
    """Episodes as they are shown, oldest first."""

    episodes: tuple[str, ...] = ()
    is_interactive: bool = False


@attrs.frozen
class History:
    """Shows as many of the latest episodes as fit the model's window, with their feedback."""

    max_tokens: int | None = attrs.field(default=None, validator=optional(ge(100)))

    def start(self) -> Past:
        return Past()

    def recall(self, state: Past, task: acebench.Task, model: acebench.Model) -> str:
        room = self._room(task, model, is_interactive=state.is_interactive)
        if model.context_window:  # a long input takes room from this one context
            asked = prompting.tokens(task.instructions + task.input + _header())
            room = min(room, (model.context_window - asked) * 7 // 8)
        episodes = prompting.latest(state.episodes, room)
        return "".join([_header(), *episodes]) if episodes else ""

    def update(self, state: Past, episode: acebench.Episode, model: acebench.Model) -> Past:
        is_interactive = state.is_interactive or bool(episode.trajectory)
        room = self._room(episode.task, model, is_interactive=is_interactive)
        text = prompting.clip_to_tokens(_described(episode), room // prompting.BLOCKS)
        episodes = (*state.episodes, f"\n\n<earlier_task>\n{text}\n</earlier_task>")
        return Past(episodes=prompting.latest(episodes, room), is_interactive=is_interactive)

    def files(self, state: Past) -> dict[str, str]:
        return {"history.txt": "".join(state.episodes).lstrip() + "\n"}

    def _room(self, task: acebench.Task, model: acebench.Model, *, is_interactive: bool) -> int:
        """The rest of the window is for the task and the reply, or for a whole attempt's steps."""
        if model.context_window is None:
            return self.max_tokens or DEFAULT_TOKENS
        free = max(0, model.context_window - prompting.tokens(task.instructions + _header()))
        room = free // 2 if is_interactive else free * 3 // 4
        return min(room, self.max_tokens or room)


def _header() -> str:
    return prompting.prompt(__name__, "generator")


def _described(episode: acebench.Episode) -> str:
    """With its steps in an environment, or else with its working unless that is known to be bad."""
    steps = trajectories.shortened(episode.trajectory)
    if steps:
        trace = "\n".join(f"Action: {s.action}\nObservation: {s.observation}" for s in steps)
    elif episode.score == 0 or episode.trace.strip() == episode.answer:
        trace = ""
    else:
        trace = prompting.clip(episode.trace, _WORKING_CHARS)
    task = attrs.evolve(episode.task, instructions="")  # the agent shows them already
    return outcome.described(attrs.evolve(episode, task=task, trace=trace))


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"history": History}
