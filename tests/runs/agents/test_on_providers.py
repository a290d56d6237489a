"""`skills` and the agent `tools`, in whole runs: in each wire format, on the mock and refused."""

import json

import pytest

import acebench
import lamps
from acebench.experiment.dry_run import forecast
from acebench.experiment.rehearsal import ACTIONS
from acebench_agents.conversation import MAX_LOOK_UPS
from loopback import error
from providers import Answer, Anthropic, DeepSeek, Gemini, OpenAI

LAMPS = {"dataset": "lamps", "plugin": lamps.__file__, "feedback": "label", "out": "run"}
SKILL = {"name": "lamps", "description": "For lighting rooms.", "body": "Use the tool light."}
LEARNED = json.dumps({"write": [SKILL], "delete": []})
OPEN = ("read_file", {"path": "skills/lamps/SKILL.md"})
FORMATS = [(OpenAI, "responses"), (Anthropic, "anthropic"), (Gemini, "chat"), (DeepSeek, "chat")]
every_format = pytest.mark.parametrize(("provider", "api"), FORMATS)


def lighting(prompt):
    last = prompt.messages[-1]
    if not prompt.tools:
        return LEARNED
    if last["role"] == "tool":
        return "Lit."
    must_open = "SKILL.md" in prompt.text and SKILL["body"] not in prompt.text
    light = ("light", {"room": last["content"].split()[-1]})
    return Answer(calls=[OPEN, light] if must_open else [light])


@every_format
def test_skills_and_trajectories_reach_the_model_in_a_tool_environment(hosts, provider, api):
    server = hosts.start(provider, lighting)
    options = {"model": server.model, "set": {"model.api": api}, **LAMPS}
    summary = acebench.run(["skills", "icl"], **options)
    assert [result.score for result in summary.results] == [1, 1, 1]
    sent = [json.dumps(request) for request in server.requests]
    assert any(SKILL["body"] in text and "Now light" in text and "tools" in text for text in sent)
    assert any("ex0000001" in text for text in sent)
    assert all("temperature" in text or "response_format" in text for text in server.refusals)


@pytest.mark.slow
@every_format
def test_the_limit_on_look_ups_is_put_in_a_way_that_the_provider_takes(hosts, provider, api):
    def reading(prompt):
        if prompt.tools and prompt.tool_choice != "none":
            return Answer(calls=[OPEN])
        return LEARNED if "folder of skills" in prompt.text else "maple"

    server = hosts.start(provider, reading)
    options = {"model": server.model, "set": {"model.api": api}, "feedback": "label"}
    _, result = acebench.run("skills", limit=2, out="run", **options).results
    assert result.cost.calls == 4 + MAX_LOOK_UPS
    assert not any("tool" in refusal for refusal in server.refusals)


def test_a_refusal_of_tools_stops_the_run_at_once_and_the_same_command_resumes(serve, cli):
    refusals = [error(500, "tools param requires --jinja flag", type="server_error")]

    def reply(request):
        if "tools" in request and refusals:
            return refusals[0]
        return LEARNED if "response_format" in request else "maple"

    server = serve(reply)
    command = ["run", "--method=skills", "--feedback=label", "--limit=2", "--out=run"]
    command += ["--model=m", f"--base-url={server.url}"]
    stopped = cli(*command)
    assert stopped.exit_code == 2
    assert "Restart the server with --jinja" in " ".join(stopped.output.split())
    assert sum("tools" in request for request in server.requests) == 1
    refusals.clear()
    assert cli(*command).exit_code == 0
    assert [row["errors"] for row in acebench.load("run").results] == [0, 0]


def test_the_mock_opens_a_listed_file_and_calls_a_tool_for_each_request(cli):
    acebench.run("skills", model="mock", **LAMPS)
    shown = cli("show", "run", "--cell=skills", "--step=2").output
    assert "read_file(" in shown and "description:" in shown and "Error" not in shown
    assert "It is lit." in shown


@pytest.mark.parametrize(("method", "more"), [("skills", 2 + 1), ("retrieval", 0)])
def test_a_forecast_plays_the_agent_tools(method, more):
    likely = forecast({"method": method, "model": "mock", **LAMPS})[""].likely
    assert (likely.calls, likely.unrehearsed) == (4 * ACTIONS + more, ())
