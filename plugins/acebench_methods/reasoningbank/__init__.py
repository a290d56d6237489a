"""ReasoningBank (Ouyang et al., arXiv 2509.25140): lessons from successes and from failures."""

import attrs
from attrs.validators import ge

import acebench
from acebench_methods import outcome, prompting, similarity

_MOST_ITEMS = 3
_INPUT_CHARS = 4000
_ITEM = prompting.record(
    title=prompting.TEXT_OR_BLANK, description=prompting.TEXT_OR_BLANK, content=prompting.TEXT
)
_SCHEMA = prompting.record(
    reasoning=prompting.TEXT_OR_BLANK, items=prompting.array(_ITEM, _MOST_ITEMS)
)


@attrs.frozen(kw_only=True)
class Experience:
    """An earlier task's input, and the memory items that were drawn from it."""

    input: str
    vector: str
    items: str


@attrs.frozen
class ReasoningBank:
    """Draws a few memory items from each task, and shows those of the most similar earlier one."""

    k: int = attrs.field(default=1, validator=ge(1))

    def start(self) -> list[Experience]:
        return []

    def recall(self, state: list[Experience], task: acebench.Task, model: acebench.Model) -> str:
        if not state:
            return ""
        text = prompting.clip(task.input, _INPUT_CHARS)
        [vector] = similarity.embed([text], model)
        inputs = [past.input for past in state]
        vectors = [past.vector for past in state]
        nearest = similarity.nearest(text, inputs, self.k, vector, vectors)
        items = prompting.clip_to_window("\n\n".join(state[at].items for at in nearest), model)
        return prompting.prompt(__name__, "generator", items=items)

    def update(
        self, state: list[Experience], episode: acebench.Episode, model: acebench.Model
    ) -> list[Experience]:
        is_success, reasons = outcome.succeeded(episode, model)
        aim = prompting.prompt(__name__, "success" if is_success else "failure")
        attempt = f"{episode}\n\nA judge's reasons:\n{reasons}" if reasons else str(episode)

        def write(tokens: int) -> str:
            shown = prompting.clip_to_tokens(attempt, tokens)
            return prompting.prompt(__name__, "reflector", most=_MOST_ITEMS, aim=aim, attempt=shown)

        reply = prompting.ask_fitted(model, write, _SCHEMA, role="reflector", temperature=1)
        items = [
            f"## {item['title']}\n{item['description']}\n{item['content']}"
            for item in reply["items"]
            if item["content"].strip()
        ]
        if not items:
            return state
        text = prompting.clip(episode.task.input, _INPUT_CHARS)
        [vector] = similarity.embed([text], model)
        return [*state, Experience(input=text, vector=vector, items="\n\n".join(items))]

    def files(self, state: list[Experience]) -> dict[str, str]:
        return {"memory.md": "".join(f"{past.items}\n\n" for past in state)}


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"reasoningbank": ReasoningBank}
