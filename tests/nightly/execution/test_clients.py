"""Real clients at their defaults, in the sandbox, behind the gateway. The server is scripted."""

import json

import pytest

import written
from loopback import text_of, tool_call

CALLS = [tool_call("note", {"text": "a"}, "call_a"), tool_call("note", {"text": "b"}, "call_b")]


def has_results(request):
    return any(message["role"] == "tool" for message in request["messages"])


def reply(request):
    tools = [tool["function"]["name"] for tool in request.get("tools", ())]
    if has_results(request) and "submit" in tools:  # how DSPy's loop ends
        return {"tool_calls": [tool_call("submit", {"answer": "Done."})]}
    if has_results(request):
        return "Done."
    if "note" in tools:
        return {"tool_calls": CALLS}
    if tools:  # how some clients get structured output
        return {"tool_calls": [tool_call(tools[0], {"city": "Oslo"})]}
    if "response_format" in request:
        return '{"city": "Oslo"}'
    return "<answer>North.</answer>" if "<answer>" in text_of(request) else "North."


@pytest.mark.parametrize(
    ("client", "model"),
    [
        ("openai", "gpt-5.6"),
        ("anthropic", "claude-sonnet-5-6"),
        ("dspy", "openai/gpt-5.6"),
        ("dspy", "anthropic/claude-sonnet-5-6"),
        ("langchain", "openai:gpt-5.6-sol"),
        ("langchain", "anthropic:claude-sonnet-5-6"),
        ("pydantic_ai", "openai:gpt-5.6"),
        ("pydantic_ai", "anthropic:claude-sonnet-5-6"),
        ("agents", None),
        ("litellm", "anthropic/claude-sonnet-5-6"),
    ],
)
def test_a_client_gets_text_json_tools_and_a_stream_and_replays(client, model, needs, serve):
    needs(client)
    update = f"return [*clients.use_{client}({model!r}), *sorted(clients.notes)]"
    written.write(top="import clients", update=update)
    server = serve(reply)
    summary = written.run(server, feedback="label", limit=1)

    answers = json.loads(written.saved(summary, name="state.json"))["state"]
    assert answers == ["North.", "Oslo", "Done.", "North.", "a", "b"]
    is_refused = "gateway-refused" in {note.kind for note in summary.notes}
    assert is_refused == (client == "anthropic")  # its tool runner first asks for a thread
    assert summary.cost.input_tokens == server.input_tokens
    (looped,) = filter(has_results, server.requests)
    called, *results = (
        turn for turn in looped["messages"] if turn["role"] in ("assistant", "tool")
    )
    assert [call["id"] for call in called["tool_calls"]] == ["call_a", "call_b"]
    assert [(result["tool_call_id"], result["content"]) for result in results] == [
        ("call_a", "Noted."),
        ("call_b", "Noted."),
    ]
    assert written.not_passed() == {"BASE-1": "partial"}
