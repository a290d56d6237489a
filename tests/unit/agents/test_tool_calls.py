"""Look-ups in every agent, the agent `tools`, plain commands, and trajectories as examples."""

import itertools
import json

import pytest

import acebench
from acebench import Completion, Context, Example, ToolCall, Transition
from acebench.models.conversation import read_messages
from acebench_agents import conversation
from acebench_agents.conversation import MAX_CALLS, MAX_LOOK_UPS
from acebench_agents.direct import Direct
from acebench_agents.python import LAST_TURN, Python
from acebench_agents.react import ReAct
from acebench_agents.react.actions import first_command
from acebench_agents.tools import Tools

TASK = acebench.Task(id="t", input="Open the door.", instructions="Doors have handles.")
FILE = "Push. " * 200
FINISH = "```python\nfinish\n```"
EMPTY = acebench.Failure("empty")
IDS = itertools.count()


def spec(name):
    return {"type": "function", "function": {"name": name}}


def calling(*names, arguments="{}", **fields):
    calls = tuple(ToolCall(id=f"c{next(IDS)}", name=name, arguments=arguments) for name in names)
    return Completion(tool_calls=calls, **fields)


class Model:
    """Gives its replies in turn, and then repeats the last. It refuses a malformed history."""

    def __init__(self, *replies, window=10**9):
        self.replies = replies
        self.window = window
        self.requests = []
        self.rejected = 0

    def ask(self, messages, role):
        return self.chat(messages, tools=None, tool_choice=None, role=role).text

    def chat(self, messages, tools, tool_choice, role):
        read_messages(messages)
        calls = [call for message in messages for call in message.get("tool_calls", ())]
        results = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
        assert [call["id"] for call in calls] == results
        assert all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in calls)
        assert all(message["content"] or message["tool_calls"] for message in messages)
        if len(json.dumps(messages)) > self.window:
            raise acebench.Failure("overflow")
        self.requests.append({"messages": messages, "tools": tools, "choice": tool_choice})
        reply = self.replies[: len(self.requests)][-1]
        if isinstance(reply, Exception):
            raise reply
        return Completion(text=reply) if isinstance(reply, str) else reply

    def reject(self):
        self.rejected += 1

    def shown(self, at=-1):
        return [message["content"] for message in self.requests[at]["messages"]]


class Box:
    tools = [spec("read_file")]
    listing = "Files: doors.md"
    calls = 0

    def call(self, call):
        self.calls += 1
        return FILE


class World:
    def __init__(self, *tools, actions="python", output="ok"):
        self.tools = list(map(spec, tools))
        self.actions = actions
        self.output = output
        self.taken = []

    def __call__(self, action):
        is_call = isinstance(action, ToolCall)
        self.taken.append(action.name if is_call else action)
        text = "Now lock it." if self.tools and not is_call else self.output
        return acebench.Observation(text=text, done=self.taken[-1] == "finish")


def solve(name, model, box=None, context=None):
    """With one step to spare, which look-ups must not use."""
    with open("prompt.txt", "w") as file:
        file.write("Task: {{ input_str }}")
    agent, *step = {
        "direct": [Direct()],
        "python": [Python(turns=1), World()],
        "react": [ReAct(steps=1), World()],
        "template": [ReAct(steps=1, prompt="prompt.txt"), World()],
        "tools": [Tools(steps=1), World("pull")],
    }[name]
    return agent.solve(TASK, context or Context(), model, *step, toolbox=box)


def last_reply(name):
    return FINISH if name in ("react", "template") else "finish"


every_agent = pytest.mark.parametrize("name", ["direct", "python", "react", "template", "tools"])


@every_agent
def test_an_agent_lists_the_files_and_keeps_what_was_opened(name):
    model = Model(calling("read_file"), calling("read_file"), last_reply(name))
    attempt = solve(name, model, Box(), Context(text="Advice."))
    assert attempt.answer == "finish"
    assert "Advice.\n\nFiles: doors.md" in model.shown()[0]
    assert model.shown().count(FILE) == 2
    assert all(spec("read_file") in request["tools"] for request in model.requests)
    assert attempt.trace.count("Call: read_file({})\nOutput:\nPush.") == 2
    assert len(attempt.trace) < len(FILE)


@every_agent
def test_at_the_limit_the_model_is_told_and_the_tools_stay_in_the_request(name):
    model = Model(*[calling("read_file")] * MAX_LOOK_UPS, last_reply(name))
    assert solve(name, model, Box()).answer == "finish"
    *earlier, last = model.requests
    assert {request["choice"] for request in earlier} == {None}
    assert last["tools"] == earlier[0]["tools"]
    assert last["choice"] == (None if name == "tools" else "none")
    assert "last look-up" in model.shown()[-1]


@every_agent
def test_a_model_that_never_stops_looking_up_is_stopped(name):
    box = Box()
    model = Model(calling(*["read_file"] * (MAX_CALLS + 1)))
    assert solve(name, model, box).answer == ""
    assert box.calls == MAX_LOOK_UPS * MAX_CALLS
    assert len(model.requests) == MAX_LOOK_UPS + 4


@every_agent
def test_an_empty_reply_after_a_look_up_is_asked_for_again(name):
    model = Model(calling("read_file"), EMPTY, last_reply(name))
    assert solve(name, model, Box()).answer == "finish"
    assert model.shown()[-1] == conversation.GO_ON
    with pytest.raises(acebench.Failure, match="empty"):
        solve(name, Model(calling("read_file"), EMPTY), Box())


def test_a_file_too_long_for_the_window_is_clipped_but_a_call_cannot_be():
    model = Model(calling("read_file", "read_file"), "4", window=1500)
    assert solve("direct", model, Box()).answer == "4"
    assert "characters not shown" in model.shown()[-1]
    model = Model(calling("read_file", arguments=json.dumps({"path": FILE * 2})), window=1500)
    with pytest.raises(acebench.Failure, match="overflow"):
        solve("direct", model, Box())


def test_a_long_history_loses_old_outputs_before_what_was_opened():
    model = Model(calling("read_file"), "```python\nlook\n```")
    world = World(output="x" * 1000)
    ReAct(steps=8, history_chars=5000).solve(TASK, Context(), model, world, Box())
    assert FILE in model.shown()
    assert sum("xxx" in text for text in model.shown()) == 3


def test_a_look_up_after_the_last_block_leaves_the_earlier_turns_as_they_were():
    model = Model(FINISH, calling("read_file"), "4")
    solve("python", model, Box())
    assert model.shown(1)[-1].endswith(LAST_TURN)
    assert model.shown(2)[:-2] == model.shown(1)


def play(model, world, box=None, **options):
    return Tools(**options).solve(TASK, Context(), model, world, box)


def test_calls_run_in_order_and_words_go_to_the_user():
    world = World("pull", "turn")
    model = Model(calling("turn", "read_file", "pull"), "It is open.", "finish")
    attempt = play(model, world, Box())
    assert world.taken == ["turn", "pull", "It is open.", "finish"]
    assert model.shown()[2:] == ["", "ok", FILE, "ok", "It is open.", "Now lock it."]
    assert "Step 2:\nIt is open.\n\nUser:\nNow lock it." in attempt.trace
    assert model.rejected == 0


def test_calls_after_the_end_are_not_run():
    world = World("pull", "finish")
    attempt = play(Model(calling("finish", "pull")), world)
    assert world.taken == ["finish"]
    assert attempt.answer == "finish({})"
    assert attempt.trace.endswith("the task had ended.")


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (calling("kick"), "no tool 'kick'. The tools are: pull."),
        (calling("pull", arguments='{"a'), "must be a JSON object"),
        (calling("pull", cut_off=True), "cut off"),
        (Completion(text="I will", cut_off=True), "cut off"),
    ],
)
def test_a_reply_that_cannot_be_run_is_explained_three_times(reply, told):
    world = World("pull")
    model = Model(reply)
    assert "unfinished, after step 3" in play(model, world).trace
    assert told in model.shown()[-1]
    assert (world.taken, model.rejected) == ([], 3)


def test_silence_after_a_result_hands_the_turn_to_the_user():
    world = World("pull")
    play(Model(calling("pull", arguments=""), EMPTY, "finish"), world)
    assert world.taken == ["pull", "", "finish"]


@pytest.mark.parametrize(("window", "chars"), [(3000, 400_000), (10**9, 1500)])
def test_a_short_history_keeps_the_users_latest_request(window, chars):
    world = World("pull", output="x" * 1000)
    model = Model("Done.", calling("pull"), window=window)
    assert "unfinished, after step 9" in play(model, world, steps=9, history_chars=chars).trace
    assert model.shown()[1:4] == [TASK.input, "Done.", "Now lock it."]
    assert len(model.shown()) <= 6


def test_react_refuses_an_environment_with_tools_before_any_call():
    model = Model()
    with pytest.raises(acebench.UsageError, match="--agent tools"):
        ReAct().solve(TASK, Context(), model, World("pull"))
    assert not model.requests


@pytest.mark.parametrize(
    ("reply", "command"),
    [
        ("It is shut.\nAction: open door\nOutput: invented\nAction: go", "open door"),
        ("**Action:** `open door`\r\n", "open door"),
        ("Action:\n```\nopen door\ngo in\n```", "open door"),
        (" open door\n", "open door"),
        ("It is shut.\nI am stuck.", ""),
    ],
)
def test_a_reply_gives_one_plain_command(reply, command):
    action, kept = first_command(reply)
    assert action == command
    assert "invented" not in kept


def example(*actions):
    steps = [Transition(action=action, observation=f"saw {n}") for n, action in enumerate(actions)]
    return Example(input="Go.", answer="", trajectory=steps)


@pytest.mark.parametrize(
    ("actions", "form"), [("text", "Action: {}"), ("python", "```python\n{}\n```")]
)
def test_react_shows_a_trajectory_as_it_asks_the_model_to_write(actions, form):
    world = World(actions=actions)
    model = Model(form.format("finish"))
    ReAct().solve(TASK, Context(examples=[example("look", "go")] * 2), model, world)
    assert world.taken == ["finish"]
    system, *turns = model.shown()
    assert form.format("your command" if actions == "text" else "your action") in system
    assert turns[1::2] == [form.format("look"), form.format("go")] * 2
    assert "saw 1" in turns[-1] and turns[-1].endswith(f"A new task starts here.\n\n{TASK.input}")


def test_tools_shows_a_trajectory_as_calls_with_ids_of_their_own():
    call = ToolCall(id="same", name="pull", arguments="{}")
    model = Model("finish")
    solve("tools", model, context=Context(examples=[example(call, "Open.", call)] * 2))
    messages = model.requests[0]["messages"]
    roles = ["user", "assistant", "tool", "assistant", "user", "assistant", "tool", "assistant"]
    assert [message["role"] for message in messages] == ["system", *roles * 2, "user"]
    assert len({message.get("tool_call_id") for message in messages} - {None}) == 4


@every_agent
def test_no_agent_drops_a_trajectory(name):
    model = Model(last_reply(name))
    steps = example("look about", ToolCall(name="kick", arguments="{}"))
    solve(name, model, context=Context(examples=[steps]))
    sent = json.dumps(model.requests)
    assert all(part in sent for part in ("look about", "saw 0", "kick", "saw 1"))
