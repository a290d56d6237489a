"""Real libraries, unpatched, behind the gateway. The server is scripted: this shows wiring only."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import acebench
import toys
import written
from hosted import PROVIDERS, states_in
from loopback import text_of, tool_call
from manual import ROOT, run_examples
from providers import Answer, OpenAI


def scripted(request):
    """A lesson that follows from the request, in the format that each library asks for."""
    if "input" in request:
        return [list(hashlib.sha256(text.encode()).digest()) for text in request["input"]]
    lesson = "lesson " + hashlib.sha256(text_of(request).encode()).hexdigest()[:8]
    if "response_format" in request:
        return json.dumps({"memory": [{"id": "0", "text": lesson}]})
    if "<IMPROVED_VARIABLE>" in text_of(request):
        return f"<IMPROVED_VARIABLE>{lesson}</IMPROVED_VARIABLE>"
    return toys.half_right(request)


@pytest.fixture(params=["mem0", "textgrad"])
def library(request, needs):
    needs(request.param)
    shutil.copy(ROOT / "tests/support/textgrad_wrapper.py", "tg.py")
    return request.param


@pytest.mark.parametrize("library", ["textgrad"], indirect=True)
def test_a_wrapped_library_passes_the_check_before_a_run(library):
    """Each play imports it anew. mem0 has the full check, in `test_engines.py`."""
    acebench.run(library, plugin="tg.py", model="mock", limit=1, feedback="label", out="run")
    cells = json.loads(Path("run/run.json").read_text())["cells"]
    assert [cell["check"] for cell in cells[1:]] == ["passed", "passed"]  # and its control


def test_a_wrapped_library_survives_a_kill_pays_once_and_verifies(library, serve):
    def reply(request):
        if len(server.requests) == 14:
            harness.send_signal(signal.SIGKILL)
        return scripted(request)

    server, files = serve(reply), [toys.FILE, "tg.py"]
    command = [sys.executable, "-m", "acebench", "run", f"--method={library}", "--dataset=items"]
    command += [*(f"--plugin={each}" for each in files), "--limit=3", "--no-check", "--out=run"]
    command += ["--model=m", "--embedder=e", f"--base-url={server.url}", "--concurrency=1"]
    harness = subprocess.Popen([*command, "--feedback=none"])
    assert harness.wait() == -signal.SIGKILL
    subprocess.run([*command, "--feedback=none"], check=True)
    assert "gold-" not in json.dumps(server.requests)
    unlabelled = len(server.requests)
    summary = json.loads(subprocess.check_output([*command, "--json"]))

    assert "gold-" in json.dumps(server.requests[unlabelled:])
    assert {each["model"] for each in server.requests} <= {"m", "e"}
    assert summary["cost"]["calls"] == len(server.requests)
    assert summary["cost"]["calls_without_usage"] == 1
    calls = Counter({row["feedback"]: row["cost"]["calls"] for row in summary["results"]})
    assert calls["none"] == calls["label"] + 1  # the one that was in flight
    learners = (row["cell"] for row in summary["results"] if row["feedback"])
    contexts = [Path("run/cells", cell, "context.txt").read_text() for cell in learners]
    assert [text.startswith("lesson ") for text in contexts] == [True, True]
    assert written.not_passed(plugin=files) == {}


CLIENTS = {
    "pydantic_ai": """
        from pydantic_ai import Agent

        agent, notes = Agent("openai-chat:gpt-4o"), []

        @agent.tool_plain
        def note(text: str) -> str:
            notes.append(text)
            return "Noted."

        async def ask():
            async with agent.run_stream(str(episode)) as result:
                return await result.get_output()

        answer = asyncio.run(ask())
        assert notes == ["Be brief."]
    """,
    "litellm": """
        import litellm

        messages = [{"role": "user", "content": str(episode)}]
        answer = litellm.completion(model="gpt-4o", messages=messages).choices[0].message.content
    """,
    "openai": """
        import openai

        messages = [{"role": "user", "content": str(episode)}]
        asked = openai.AsyncOpenAI().chat.completions.create(model="gpt-4o", messages=messages)
        answer = asyncio.run(asked).choices[0].message.content
    """,
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_needs_no_setting_but_the_environment(client, needs, serve):
    def reply(request):
        if "tools" in request and request["messages"][-1]["role"] != "tool":
            return {"tool_calls": [tool_call("note", {"text": "Be brief."})]}
        return "Done."

    needs(client)
    written.write(top="import asyncio", update=CLIENTS[client] + "    return [answer]")
    server = serve(reply)
    summary = written.run(server, feedback="label")
    assert written.saved(summary) == "Done."
    assert summary.models_asked == {"gpt-4o": "m"}
    assert summary.cost.input_tokens == server.input_tokens
    assert not any(each.get("stream") for each in server.requests)
    assert written.not_passed() == {"BASE-1": "partial"}


def test_agno_learns_from_the_mock_by_an_optional_tool_and_replays(needs):
    """Its default client chains responses, and sends the whole conversation when it is refused."""
    needs("agno")
    written.write(
        members="stateful = True",
        start="""
            from agno.db.in_memory import InMemoryDb
            from agno.memory import MemoryManager

            self.memory = MemoryManager(model="openai:gpt-5.4", db=InMemoryDb())
        """,
        recall="return ' '.join(note.memory for note in self.memory.get_user_memories())",
        update="self.memory.create_user_memories(str(episode))",
    )
    summary = written.run(feedback="label")
    assert written.saved(summary)
    assert summary.cost.calls == 2 + 2 * 3  # the baseline's, and then an answer, a call and a reply
    assert written.not_passed() == {"BASE-1": "partial"}


def test_the_guides_langmem_is_checked_run_and_admitted(serve):
    """`check` exits with 0 only if it is conclusive."""
    run_examples("docs/guide/library.md", serve(lambda request: "maple"))
    contexts = [
        path.read_text() for path in Path("runs/langmem/cells").glob("langmem*/context.txt")
    ]
    assert len(contexts) == 2
    assert all(contexts)


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.__name__)
def test_mem0_learns_on_each_provider_with_no_option(provider, hosts, needs):
    """The model thinks for longer than the limit that mem0 sends, and refuses its sampling."""

    def script(prompt):
        lesson = "lesson " + hashlib.sha256(prompt.text.encode()).hexdigest()[:8]
        is_mem0 = "memory" in prompt.text.lower()
        return json.dumps({"memory": [{"id": "0", "text": lesson}]}) if is_mem0 else "billing"

    needs("mem0")
    server = hosts.start(provider, script, thinking=3000)
    embedder = server if hasattr(server, "embedding_model") else hosts.start(OpenAI, script)
    models = {"model": server.model, "embedder": embedder.embedding_model}
    summary = acebench.run("mem0", **models, limit=3, feedback="label", out="run")
    assert written.saved(summary, name="files/memories.txt").count("lesson ") == 3
    assert (summary.cost.cut_off, summary.results[1].unusable) == (0, 0)
    assert summary.cost.output_tokens == server.output_tokens
    assert acebench.verify("run").ok


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.__name__)
@pytest.mark.parametrize("model", ["openai:gpt-5.6", "anthropic:claude-sonnet-5-6"])
def test_a_librarys_tool_loop_runs_on_each_provider_in_either_format(provider, model, hosts, needs):
    def script(prompt):
        tools = [tool["function"]["name"] for tool in prompt.tools]
        if prompt.messages[-1]["role"] == "tool":
            return "Done."
        if "note" in tools:
            return Answer(calls=[("note", {"text": "a"}), ("note", {"text": "b"})])
        if tools:
            return Answer(calls=[(tools[0], {"city": "Oslo"})])
        return '{"city": "Oslo"}' if prompt.wants_json or "Schema" in prompt.text else "North."

    needs("pydantic_ai")
    written.write(top="import clients", update=f"return clients.use_pydantic_ai({model!r})")
    server = hosts.start(provider, script)
    summary = written.run(model=server.model, feedback="label", limit=1)
    answers = json.loads(written.saved(summary, name="state.json"))["state"]
    assert answers == ["North.", "Oslo", "Done.", "North."]
    assert any(states_in(request) for request in server.requests)
    assert written.not_passed() == {"BASE-1": "partial"}
