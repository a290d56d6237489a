"""The mem0 library, unchanged, as a method."""

import importlib.util
import logging
import os

import attrs

import acebench

USER = "solver"
SPARE = 50  # results beyond top_k, among which the last place may be tied


@attrs.define(slots=False)
class Mem0:
    """mem0: extracts memories from each episode, and recalls those nearest to the task."""

    top_k: int = attrs.field(default=10, validator=attrs.validators.ge(1))

    stateful = True
    needs_embedder = True

    def __attrs_post_init__(self) -> None:
        if importlib.util.find_spec("mem0") is None:
            raise acebench.UsageError('mem0 needs an extra. In the checkout: pip install ".[mem0]"')

    def start(self) -> None:
        os.environ["MEM0_TELEMETRY"] = "False"
        # With these, mem0 would go past the gateway, leave its folder, and print a warning.
        for name in ("OPENROUTER_API_KEY", "MEM0_DIR", "OPENAI_API_BASE"):
            os.environ.pop(name, None)
        logging.getLogger("mem0").setLevel(logging.ERROR)  # it warns of each extra that it lacks
        from mem0 import Memory

        store = {"provider": "qdrant", "config": {"path": "store"}}
        self._memory = Memory.from_config({"vector_store": store})

    def recall(self, state: None, task: acebench.Task, model: acebench.Model) -> str:
        if not task.input.strip():
            return ""
        found = self._memory.search(task.input, top_k=self.top_k + SPARE, filters={"user_id": USER})
        # Qdrant's local store rescales its vectors at each search, so rounding error would break
        # ties by how many searches came before. They go by text instead.
        ranked = sorted((-round(each["score"], 4), each["memory"]) for each in found["results"])
        return "\n".join(text for _, text in ranked[: self.top_k])

    def update(self, state: None, episode: acebench.Episode, model: acebench.Model) -> None:
        self._memory.add(str(episode), user_id=USER)

    def files(self, state: None) -> dict[str, str]:
        found = self._memory.get_all(top_k=1_000_000, filters={"user_id": USER})["results"]
        oldest_first = sorted((each["created_at"], each["memory"]) for each in found)
        return {"memories.txt": "".join(f"{text}\n" for _, text in oldest_first)}


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"mem0": Mem0}
