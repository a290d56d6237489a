"""Methods with files and tools, and agents for them. Load with `plugin=toolish.FILE`."""

import json
import os
import random
import sqlite3
import urllib.request

import acebench

FILE = __file__


class Diary:
    """Keeps what its tool is told, also in a retry. Its search asks the model."""

    def start(self):
        return []

    def recall(self, state, task, model):
        return acebench.Context(files={"diary/all.md": "\n".join(state)} if state else {})

    def tools(self, state, task):
        def remember(note: str):
            """Keep a note."""

        def search(query: str, model, most: int = 2) -> list[str]:
            """Find notes."""
            model.ask(f"Rewrite: {query}", role="rewriter")
            return state[-most:]

        return [remember, search]

    def update(self, state, episode, model):
        calls = [*episode.tool_calls, *episode.retries("Again.", 2)[1].tool_calls]
        notes = [call.arguments["note"] for call in calls if call.name == "remember"]
        return [*state, f"{episode.task.input} {episode.label} {notes}"]


class Lucky(Diary):
    def tools(self, state, task):
        def draw() -> float:
            return random.random()

        return [draw]

    def update(self, state, episode, model):
        episodes = [episode, *episode.retries("", 3)]
        return [*state, *(call.result for tried in episodes for call in tried.tool_calls)]


class Store:
    """Its memory is a database, and its search uses its own client."""

    stateful = True

    def start(self):
        self.rows = sqlite3.connect("store.db")
        self.rows.execute("CREATE TABLE notes (text)")

    def recall(self, state, task, model):
        return ""

    def tools(self, state, task):
        def search(query: str) -> list[str]:
            body = {"model": "theirs", "messages": [{"role": "user", "content": query}]}
            url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
            headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
            urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
            return [text for (text,) in self.rows.execute("SELECT text FROM notes")]

        return [search]

    def update(self, state, episode, model):
        found = [call.result for call in episode.retry("").tool_calls]
        self.rows.execute("INSERT INTO notes VALUES (?)", [f"{episode.task.input} {len(found)}"])


class WritesAtOnce(Store):
    """Its tool learns, whatever the phase."""

    def tools(self, state, task):
        def search(query: str) -> list[str]:
            self.rows.execute("INSERT INTO notes VALUES (?)", [task.input])
            return [text for (text,) in self.rows.execute("SELECT text FROM notes")]

        return [search]


class OneLookUp:
    def solve(self, task, context, model, toolbox=None):
        prompt = f"{task.instructions} {context} {task.input}"
        if toolbox is None:
            return model.ask(prompt)
        reply = model.chat(f"{toolbox.listing} {prompt}", tools=toolbox.tools)
        results = [toolbox.call(call) for call in reply.tool_calls]
        return model.ask(f"{results} {prompt}") if results else reply.text


class NoToolbox:
    def solve(self, task, context, model):
        return model.ask(f"{context} {task.input}")


@acebench.hookimpl
def acebench_methods():
    return {"diary": Diary, "lucky": Lucky, "store": Store, "writes-at-once": WritesAtOnce}


@acebench.hookimpl
def acebench_agents():
    return {"one-look-up": OneLookUp, "no-toolbox": NoToolbox}
