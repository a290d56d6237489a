"""What a server does to a prompt without saying so."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import acebench
import lamps
from acebench.errors import Failure, Halt, UsageError
from acebench.models.backends import connect
from acebench.models.health_checks import HEALTH_ROLE
from acebench.models.request import ModelOptions, Request
from loopback import completion, error, text_of, tool_call
from providers import Answer, Gemini, OpenRouter, SelfHosted

TOOLS = [{"type": "function", "function": {"name": "light"}}]
RESTING = [{"type": "function", "function": {"name": "rest"}}]


def checks_in(live):
    return sum(answer.call.role == HEALTH_ROLE for answer in live.answers)


def at_once(ask, count=8):
    with ThreadPoolExecutor(count) as pool:
        return [pool.submit(ask, f"Question {number}") for number in range(count)]


def lighting(prompt):
    last = prompt.messages[-1]
    if last["role"] == "tool" or "light" not in str(prompt.tools):
        return "Done."
    return Answer(calls=[("light", {"room": last["content"].split()[-1]})])


def test_a_run_stops_unscored_on_a_template_without_tools_and_resumes_on_one_with_them(cli):
    with SelfHosted(lighting, has_tools=False) as server:
        options = {"dataset": "lamps", "plugin": lamps.__file__, "out": "run", "limit": 3}
        options |= {"model": "m", "base_url": server.url, "progress": False}
        with pytest.raises(UsageError, match="--chat-template-file") as caught:
            acebench.run("baseline", **options)
        assert [row.score for row in caught.value.summary.results] == [None]
        server.has_tools = True
        summary = acebench.run("baseline", **options)
    assert [row.score for row in summary.results] == [1]
    assert summary.cost.calls == len(server.requests)
    assert cli("verify", "run", "--plugin", lamps.__file__).exit_code == 0


def test_no_reply_is_used_of_many_that_were_in_flight_without_their_tools(step):
    with SelfHosted(lambda _: "Done.", has_tools=False) as server:
        live = step(server)
        futures = at_once(lambda text: live.model.chat(text, tools=TOOLS))
    assert all(isinstance(future.exception(), Halt) for future in futures)
    assert sum(answer.reply.is_used for answer in live.answers) == checks_in(live) == 3


def test_many_calls_share_the_checks_of_a_server_that_shows_its_tools(step):
    with SelfHosted(lambda _: "Done.") as server:
        live = step(server)
        futures = at_once(lambda text: live.model.chat(text, tools=TOOLS))
    assert [future.result().text for future in futures] == ["Done."] * 8
    assert checks_in(live) == 2


def counting(tokens, **message):
    usage = {"prompt_tokens": tokens, "completion_tokens": 1}
    return completion({"content": "Done.", **message}, usage=usage)


def estimating(request):
    """A proxy that counts only the messages, before a model that has its tools."""
    calls = [tool_call("pick", {})] if "pick" in str(request.get("tools")) else []
    return counting(len(text_of(request)), tool_calls=calls)


@pytest.mark.parametrize(
    ("reply", "checks"),
    [
        (lambda _: completion({"content": "Done."}), 0),
        (lambda _: counting(7), 3),
        (estimating, 1),
        (lambda request: error(400, "No.") if "pick" in str(request) else "Done.", 0),
    ],
    ids=["no usage", "constant usage", "estimated usage", "check rejected"],
)
def test_counts_that_show_nothing_stop_no_run(serve, step, reply, checks):
    live = step(serve(reply))
    assert [live.model.chat(text, tools=TOOLS).text for text in "ab"] == ["Done."] * 2
    assert checks_in(live) == checks


def test_no_check_follows_a_tool_call_or_goes_to_a_maker(hosts, step):
    with SelfHosted(lighting) as server:
        live = step(server)
        assert live.model.chat("Light the hall", tools=TOOLS).tool_calls
        live.model.chat("Rest.", tools=RESTING)
    maker = hosts.start(Gemini, lambda _: "Done.")
    step(name=maker.model).model.chat("Rest.", tools=RESTING)
    assert (len(server.requests), len(maker.requests)) == (2, 1)


@pytest.mark.parametrize("limit", [{"max_tokens": 20}, {"extra": {"max_tokens": 20}}])
def test_thinking_that_is_cut_off_before_any_tag_is_no_answer(step, limit):
    with SelfHosted(lambda _: "4", thinking=50) as server:
        live = step(server, **limit)
        futures = at_once(lambda text: live.model.ask(text, max_tokens=20))
    assert [future.exception().kind for future in futures] == ["empty"] * 8
    assert (len(server.requests), checks_in(live)) == (9, 1)
    with pytest.raises(Failure):
        live.replayed().model.ask("Question 0", max_tokens=20)


@pytest.mark.parametrize("limits", [(20, None), (None, 20), (52, None), (None, 52)])
def test_a_plugins_limit_does_not_count_untagged_thinking_whichever_reply_is_first(step, limits):
    with SelfHosted(lambda _: "A whole answer, of some length.", thinking=50) as server:
        model = step(server).model
        answers = {model.ask("Reflect.", max_tokens=limit) for limit in limits}
    assert answers == {"A whole answer, of some length."}


def test_a_cut_off_answer_is_kept_though_an_earlier_reply_had_a_closing_tag(step):
    def quoting(prompt):
        return "Never write </think> here." if "tag" in prompt.text else "A whole answer."

    with SelfHosted(quoting) as server:
        live = step(server, max_tokens=2)
        live.model.ask("Name a tag.", max_tokens=50)
        assert [live.model.ask(text) for text in "ab"] == ["A whole "] * 2
    assert checks_in(live) == 1


def test_json_that_is_cut_off_is_not_taken_for_thinking(step):
    with SelfHosted(lambda _: "[1, 2, 3, 4, 5]", thinking=50) as server:
        live = step(server, max_tokens=2)
        assert live.model.ask_json("Count.", {"items": {"type": "integer"}})[:2] == [1, 2]
    assert checks_in(live) == 0


def test_a_name_decides_if_the_check_is_cut_off_too(step):
    with SelfHosted(lambda _: "4", thinking=9000) as server:
        assert step(server, name="base", max_tokens=1).model.ask("Add.") == "hmm "
        with pytest.raises(Failure):
            step(server, name="QwQ-32B", max_tokens=1).model.ask("Add.")


@pytest.mark.parametrize(
    ("extra", "failure"),
    [
        ({}, "overflow"),
        ({"plugins": [{"id": "context-compression"}]}, None),
        ({"transforms": ["middle-out"]}, None),
    ],
)
def test_openrouter_compresses_a_long_prompt_only_if_the_user_asks(hosts, extra, failure):
    hosts.start(OpenRouter, lambda _: "Done.")
    model = connect("a/b", ModelOptions(extra=extra), base_url="https://openrouter.ai/api/v1")
    model.prepare()
    request = Request(role="agent", messages=({"role": "user", "content": "word " * 9000},))
    assert model.send(request).failure == failure
