"""Third-party methods to measure. None imports anything slow at the top."""

import http.client
import json
import os
from typing import Any
from urllib.parse import urlsplit

import attrs

import acebench


@attrs.frozen
class Lessons:
    """Makes one call an update, and keeps a few lessons."""

    keep: int = 5

    def start(self) -> list[str]:
        return []

    def recall(self, state: list[str], task: acebench.Task, model: acebench.Model) -> str:
        return "\n".join(state)

    def update(self, state: list[str], episode: acebench.Episode, model: acebench.Model) -> Any:
        return [*state, self.ask(str(episode), model)][-self.keep :]

    def ask(self, prompt: str, model: acebench.Model) -> str:
        return model.ask(prompt)


@attrs.frozen
class OverHttp(Lessons):
    """Makes that call through the gateway, with a client too light to be what is measured."""

    def ask(self, prompt: str, model: acebench.Model) -> str:
        body = {"model": "any", "messages": [{"role": "user", "content": prompt}]}
        headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        connection = http.client.HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)
        connection.request("POST", "/v1/chat/completions", json.dumps(body).encode(), headers)
        reply = json.load(connection.getresponse())
        connection.close()
        return str(reply["choices"][0]["message"]["content"])


class Hoard:
    """Keeps every input, and recalls the last."""

    def start(self) -> list[str]:
        return []

    def recall(self, state: list[str], task: acebench.Task, model: acebench.Model) -> str:
        return state[-1] if state else ""

    def update(self, state: list[str], episode: acebench.Episode, model: acebench.Model) -> Any:
        return [*state, episode.task.input]


@attrs.frozen
class Shelf:
    """Offers `count` files of 1,000 characters, and rewrites one at each step."""

    count: int = 1

    def start(self) -> int:
        return 0

    def recall(self, state: int, task: acebench.Task, model: acebench.Model) -> acebench.Context:
        if not state:
            return acebench.Context()
        files = {f"notes/{n}.md": f"Note {n:04} " * 100 for n in range(self.count)}
        return acebench.Context(files=files | {"notes/0.md": f"Step {state}"})

    def update(self, state: int, episode: acebench.Episode, model: acebench.Model) -> int:
        return state + 1


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"lessons": Lessons, "over-http": OverHttp, "hoard": Hoard, "shelf": Shelf}
