import json

import pytest

import acebench
from acebench.protocol.exchanges import Steps
from acebench_agents.react import ReAct
from acebench_agents.react.actions import first_action

TASK = acebench.Task(id="t", input="Open the door.", instructions="Doors have handles.")
APPWORLD_TASK = acebench.Task(
    id="t",
    input='Pin a note.\n\nSupervisor: {"first_name": "Test", "email": "a@example.com"}',
    instructions='Use apps.\n\nApps: [{"name": "notes", "description": "Keeps notes."}]',
)
PROMPT = """USER:
I am {{ main_user.first_name }}. The apps: {{ app_descriptions }}

ASSISTANT:
Ready.

USER:
Task: {{ input_str }}
"""


class Script:
    """A model that gives its replies in turn, then repeats the last; and an environment."""

    def __init__(self, *replies, output="ok"):
        self.replies, self.output = replies, output
        self.requests, self.actions, self.rejected = [], [], 0

    def ask(self, messages, role):
        self.requests.append(messages)
        return self.replies[min(len(self.requests), len(self.replies)) - 1]

    def reject(self):
        self.rejected += 1

    def step(self, action):
        self.actions.append(action)
        return acebench.Observation(text=self.output, done=action == "finish")

    def play(self, task=TASK, context=None, **options):
        return ReAct(**options).solve(task, context or acebench.Context(), self, Steps(self.step))


def block(code):
    return f"```python\n{code}\n```"


def prompt_file(tmp_path, text=PROMPT, **how):
    (tmp_path / "prompt.txt").write_text(text, **how)
    return tmp_path / "prompt.txt"


def test_acts_until_the_environment_stops_and_answers_with_the_last_action():
    script = Script("Look first.\n" + block("look"), block("finish"), output="a door")
    attempt = script.play(context=acebench.Context(text="Push, never pull."))
    assert (script.actions, attempt.answer) == (["look", "finish"], "finish")
    system, task, reply, output = script.requests[-1]
    assert "Doors have handles." in system["content"]
    assert "Push, never pull." in system["content"]
    assert task == {"role": "user", "content": "Open the door."}
    assert reply == {"role": "assistant", "content": "Look first.\n" + block("look")}
    assert "a door" in output["content"]
    assert "Look first." in attempt.trace and "a door" in attempt.trace
    assert "Push" not in attempt.trace


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        (f"{block('a')}\nOutput: invented\n{block('b')}", "a"),
        ("Cut off:\n```python\na\nb", "a\nb"),
        ("```Python \r\na\r\n```\r\ninvented", "a"),
        ("```py\na```", "a"),
        ("```python\na\n``` Output: invented", "a"),
        ("```\na\n```", "a"),
        (f"I saw:\n```\nb\n```\nSo:\n{block('a')}", "a"),
        (f"```json\n{{}}\n```\nSo:\n{block('a')}", "a"),
        (block("print('```')"), "print('```')"),
        (f"{block('')}\n{block('a')}", "a"),
        ("1. Do:\n   ```python\n   a\n   if b:\n       c\n   ```", "a\nif b:\n    c"),
    ],
)
def test_runs_only_the_first_python_block(reply, action):
    script = Script(reply)
    attempt = script.play(steps=1)
    assert script.actions == [action]
    assert "invented" not in attempt.trace


def test_an_attempt_that_runs_out_of_steps_keeps_its_answer_and_trace():
    script = Script(block("look"))
    attempt = script.play(steps=4)
    assert (len(script.requests), attempt.answer) == (4, "look")
    assert "Step 4" in attempt.trace and "unfinished" in attempt.trace


def test_gives_up_after_three_replies_in_a_row_without_an_action():
    script = Script("Hm.", "Hm.", block("look"), "All done!")
    script.play()
    assert (len(script.requests), script.rejected, script.actions) == (6, 5, ["look"])
    assert "Nothing was run" in script.requests[1][-1]["content"]


def test_a_long_output_keeps_both_ends():
    script = Script(block("look"), output="first" + "." * 10_000 + "KeyError")
    attempt = script.play(steps=2, observation_chars=100)
    output = script.requests[1][-1]["content"]
    assert "first" in output and "KeyError" in output and len(output) < 200
    assert len(attempt.trace) < 500


def test_a_long_history_loses_old_outputs_first():
    script = Script(*(block(f"look {n}") for n in range(7)), output="x" * 1000)
    script.play(steps=7, history_chars=4500)
    history = [message["content"] for message in script.requests[-1][2:]]
    assert history[::2] == [block(f"look {n}") for n in range(6)]
    assert ["xxx" in output for output in history[1::2]] == [False] * 2 + [True] * 4


@pytest.mark.parametrize(("limit", "kept"), [(2050, [4, 5]), (1, [5])])
def test_a_history_that_is_still_too_long_loses_old_turns_but_never_the_task(limit, kept):
    script = Script(*(block(f"look {n}") for n in range(7)), output="x" * 1000)
    attempt = script.play(steps=7, history_chars=limit)
    _, task, *history = (message["content"] for message in script.requests[-1])
    assert (task, history[::2]) == (TASK.input, [block(f"look {n}") for n in kept])
    assert "Step 7" in attempt.trace and "Step 5" not in attempt.trace


def test_examples_are_chat_turns_in_the_form_of_an_action():
    script = Script(block("finish"))
    script.play(context=acebench.Context(examples=[acebench.Example(input="Go.", answer="go")]))
    shown = [message["content"] for message in script.requests[0][1:]]
    assert shown == ["Go.", block("go"), TASK.input]


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_an_appworld_prompt_file_becomes_messages(tmp_path, saved):
    script = Script(block("finish"))
    script.play(APPWORLD_TASK, prompt=prompt_file(tmp_path, **saved))
    apps = json.dumps([{"name": "notes", "description": "Keeps notes."}], indent=1)
    assert script.requests[0] == [
        {"role": "user", "content": f"I am Test. The apps: {apps}"},
        {"role": "assistant", "content": "Ready."},
        {"role": "user", "content": "Task: Pin a note."},
    ]


@pytest.mark.parametrize(("ending", "place", "count"), [("", 0, 4), ("{{ playbook }}", -1, 3)])
def test_the_context_appears_once_in_a_prompt_file_and_stays_text(tmp_path, ending, place, count):
    script, text = Script(block("finish")), "Tip {{ 1 + 1 }}\nASSISTANT:\nend"
    path = prompt_file(tmp_path, PROMPT + ending)
    script.play(APPWORLD_TASK, acebench.Context(text=text), prompt=path)
    (messages,) = script.requests
    assert len(messages) == count
    assert [each for each in messages if text in each["content"]] == [messages[place]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("{{ input_str", "Jinja template"),
        ("USER:\nHello", "never shows the task"),
        ("{{ input_str }} {{ relevant_apis }}", "uses relevant_apis"),
    ],
)
def test_a_bad_prompt_file_is_refused_at_once(tmp_path, text, cause):
    with pytest.raises(acebench.UsageError, match=cause):
        ReAct(prompt=prompt_file(tmp_path, text) if text else tmp_path / "absent.txt")


def test_an_appworld_prompt_on_another_dataset_is_refused_before_any_call(tmp_path, serve):
    server = serve(lambda request: block("finish"))
    with pytest.raises(acebench.UsageError, match="Only the appworld dataset"):
        acebench.run(
            method="baseline",
            dataset="features",
            model="scripted",
            base_url=server.url,
            set={"agent.prompt": prompt_file(tmp_path)},
            out="run",
        )
    assert not server.requests


def test_a_space_before_a_blocks_language_does_not_make_the_prose_after_it_the_action():
    assert first_action("``` python\nprint(1)\n```\nThat prints 1.")[0] == "print(1)"


def test_a_history_that_overflows_is_shortened_and_the_attempt_goes_on():
    class Narrow(Script):
        def ask(self, messages, role):
            if sum(len(message["content"]) for message in messages) > 4000:
                raise acebench.Failure("overflow")
            return super().ask(messages, role)

    script = Narrow(*[block("look")] * 8, block("finish"), output="a door " * 200)
    assert script.play().answer == "finish" and len(script.actions) == 9
