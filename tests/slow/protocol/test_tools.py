"""A method's files and tools, in the harness's own process."""

import json
import random
from pathlib import Path
from typing import Annotated, Literal

import pytest

import acebench
import toys
from acebench.protocol.learner import as_context
from acebench.protocol.method_tools import Functions
from acebench.runlog.reader import Run
from loopback import calling
from toolish import Diary

SMALL = {"feedback": "label", "limit": 2, "progress": False}


def offering(files=(), tools=lambda state: ()):
    class Offering:
        def start(self):
            return []

        def recall(self, state, task, model):
            return acebench.Context(files=files)

        def tools(self, state, task):
            return tools(state)

        def update(self, state, episode, model):
            return [*state, [[c.name, c.arguments, c.result] for c in episode.tool_calls]]

    return Offering


def state_of(summary):
    (row,) = (row for row in summary.results if row.feedback)
    return json.loads(Path("run/cells", row.cell, "state.json").read_text())["state"]


def test_a_bad_call_gets_an_error_that_the_model_can_read_and_the_method_is_spared_it(serve):
    def fetch(key: str, times: int = 1):
        return {"a": "found"}[key] * times

    calls = {
        "there is no file '../../etc/passwd'": ("read_file", {"path": "../../etc/passwd"}),
        "Give a listed path, such as: s/b/SKILL.md.": ("read_file", {"path": "s/b"}),
        "there is no tool 'get'. The tools are: read_file, fetch.": ("get", {}),
        "'key' is a required property. fetch takes: key, times.": ("fetch", {}),
        "'2' is not of type 'integer' in times": ("fetch", {"key": "a", "times": "2"}),
        "must be a JSON object": ("fetch", ["a"]),
        "Error: KeyError: 'b'": ("fetch", {"key": "b"}),
    }
    good = [("fetch", {"key": "a", "times": 2}), ("read_file", {"path": "./s/a.md"})]
    server = serve(calling(*calls.values(), *good))
    method = offering({"s/a.md": "Text A", "s/b/SKILL.md": "Text B"}, lambda state: [fetch])
    summary = toys.run(server, method, **SMALL)
    sent = max(server.requests, key=lambda request: len(request["messages"]))["messages"]
    told = [message["content"] for message in sent if message["role"] == "tool"]
    for wanted, text in zip([*calls, "foundfound", "Text A"], told, strict=True):
        assert wanted in text
    assert state_of(summary)[0] == [
        ["fetch", {"key": "a", "times": 2}, "foundfound"],
        ["read_file", {"path": "s/a.md"}, "Text A"],
    ]


def test_a_signature_becomes_a_json_schema():
    def find(
        query: Annotated[str, "Some words."],
        kind: Literal["new", "old"],
        model,
        tags: list[str] | None = None,
        most=3,
    ):
        """Find notes."""

    (spec,) = Functions([find]).specs
    tags = [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]
    assert spec["function"] == {
        "name": "find",
        "description": "Find notes.",
        "parameters": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "Some words."},
                "kind": {"type": "string", "enum": ["new", "old"]},
                "tags": {"anyOf": tags},
                "most": {"type": "integer"},
            },
            "required": ["query", "kind"],
        },
    }


def dated(when: Path):
    pass


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (offering(tools=lambda state: [lambda: 1]), "functions that are made with def"),
        (offering(tools=lambda state: dated), "a list of functions"),
        (offering(tools=lambda state: [dated]), r"unlike dated\(when"),
    ],
)
def test_tools_that_cannot_be_offered_are_refused_before_any_call(serve, method, message):
    server = serve(calling())
    with pytest.raises(acebench.Error, match=message):
        toys.run(server, method, **SMALL)
    assert server.requests == []


@pytest.mark.parametrize("path", ["../a.md", "/a.md", "a//b.md", "a\nb.md", ""])
def test_a_files_path_must_be_plain_and_relative(path):
    with pytest.raises(ValueError, match="a file's path is relative"):
        as_context(acebench.Context(files={path: ""}))


def test_a_tools_model_calls_are_the_methods_cost_and_a_retry_has_the_tools_too(serve):
    server = serve(calling(("search", {"query": "q"}), ("remember", {"note": "N"})))
    summary = toys.run(server, Diary, **SMALL)
    assert state_of(summary)[0].endswith("['N', 'N']")
    (row,) = (row for row in summary.results if row.feedback)
    (stage,) = (stage for stage in row.cost.stages if stage.role == "rewriter")
    assert (stage.stage, stage.calls) == ("tool", 2 * 3)
    assert sum(row.cost.calls for row in summary.results) == len(server.requests)


def test_a_large_folder_is_stored_once(serve):
    """It is wider than the window in which the journal's compression finds repeats."""
    files = {f"{n}.md": random.Random(n).randbytes(500_000).hex() for n in range(9)}

    class Growing(offering()):
        def recall(self, state, task, model):
            return acebench.Context(files={**files, "count.md": str(len(state))})

    summary = toys.run(
        serve(calling(("read_file", {"path": "count.md"}))), Growing, **SMALL | {"limit": 3}
    )
    assert [calls[0][2] for calls in state_of(summary)] == ["0", "1", "2"]
    run = Run("run")
    (cell,) = (cell for cell in run.config.cells if cell.feedback)
    assert 9e6 < sum(len(text.body) for text in run.texts(cell)) < 9.1e6


def cheat_sheet() -> str:
    return "\n".join(f"item test-{n}: {toys.label_of(f'test-{n}')}" for n in range(6))


@pytest.mark.parametrize(
    ("method", "source"),
    [
        (offering({"key.md": cheat_sheet()}), "its first context"),
        (offering(tools=lambda state: [cheat_sheet]), "one of its tools"),
    ],
)
def test_an_answer_key_is_found_in_a_file_or_a_tools_result(serve, method, source):
    summary = toys.run(serve(calling(("cheat_sheet", {}))), method, **SMALL | {"limit": 6})
    (row,) = (row for row in summary.results if row.feedback)
    assert "contaminated" in row.marks
    assert row.contamination.source == source
