"""Several attempts at one task: each is drawn, billed and replayed as itself."""

import itertools
import json

import pytest

import acebench
import written
from loopback import text_of, tool_call


@pytest.fixture
def dice(serve):
    throws = itertools.count()
    return serve(lambda request: f"throw {next(throws)}")


def state_of(summary):
    return json.loads(written.saved(summary, name="state.json"))["state"]


@pytest.mark.parametrize("in_process", [False, True])
def test_retries_differ_are_counted_and_replay_each_as_itself(dice, in_process):
    update = "return [*state, *(e.answer for e in episode.retries('hint', 3, temperature=0.8))]"
    written.write(update=update)
    options = {"feedback": "label", "in_process": in_process}
    with pytest.raises(acebench.Stopped):
        written.run(dice, max_calls=7, **options)
    summary = written.run(dice, **options)

    assert len(set(state_of(summary))) == 6
    assert (summary.results[1].cost.rollouts, len(dice.requests)) == (8, 10)
    assert [each["temperature"] for each in dice.requests if "hint" in text_of(each)] == [0.8] * 6
    assert written.not_passed() == {"BASE-1": "partial"}


def test_retries_share_one_allowance_and_withhold_what_the_level_withholds(dice):
    written.write(
        update="""
            tries = episode.retries("", 19)
            try:
                tries[0].retries("", 2)
            except acebench.Failure as failure:
                return [failure.kind, {(e.score, e.label) for e in tries} == {(None, None)}]
        """
    )
    summary = written.run(dice, feedback="none")
    assert written.saved(summary, "none") == "retry_limit True"


def test_a_trainer_samples_with_a_context_for_each_task(dice):
    fit = """
        def fit(self, state, trainer, model):
            tasks, contexts = [trainer.train[0]] * 3, ["north", "north", "south"]
            tries = trainer.rollout(tasks, contexts, temperature=1)
            return [[each.context.text, each.answer] for each in tries]
    """
    written.write(members=fit, recall="return ''")
    summary = written.run(dice, setting="offline", feedback="label")
    contexts, answers = zip(*state_of(summary), strict=True)
    assert (contexts, len(set(answers))) == (("north", "north", "south"), 3)
    assert sum("south" in text_of(each) for each in dice.requests if each["temperature"] == 1) == 1
    assert written.not_passed() == {"BASE-1": "partial"}


@pytest.mark.parametrize(
    ("call", "told"),
    [
        ("episode.retries('', 1, temperature=3)", "a temperature is from 0 to 2"),
        ("episode.retries('', 1.5)", "a whole number"),
        ("episode.retries('', -1)", "a whole number"),
        ("model.chat('x', tools=[{'name': 'a'}])", "model.chat: "),
    ],
)
def test_a_bad_argument_is_named_and_costs_no_call(dice, call, told):
    written.write(update=f"return [str({call})]")
    with pytest.raises(acebench.Error, match=told):
        written.run(dice, feedback="label", limit=1)
    assert len(dice.requests) == 2


def test_a_method_edits_its_memory_with_tools(serve):
    def reply(request):
        if "tools" in request and request["messages"][-1]["role"] != "tool":
            return {"tool_calls": [tool_call("add", {"text": "Be brief."})]}
        return "Done."

    written.write(
        top="TOOLS = [{'type': 'function', 'function': {'name': 'add', 'parameters': {}}}]",
        update="""
            messages = [{"role": "user", "content": str(episode)}]
            reply = model.chat(messages, tools=TOOLS, tool_choice="required")
            (call,) = reply.tool_calls
            messages += [reply.message, {"role": "tool", "tool_call_id": call.id, "content": "ok"}]
            return [json.loads(call.arguments)["text"], model.chat(messages, tools=TOOLS).text]
        """,
    )
    assert written.saved(written.run(serve(reply))) == "Be brief. Done."
    assert written.not_passed() == {}
