import pytest

import acebench
from acebench_agents.direct import Direct


class Replying:
    def __init__(self, reply):
        self.reply = reply

    def ask(self, messages, role):
        self.messages = [(each["role"], each["content"]) for each in messages]
        return self.reply


TASK = acebench.Task(id="t", input="2+2?", instructions="Add.")


def test_stable_parts_come_first_and_examples_are_chat_turns():
    model = Replying("4")
    context = acebench.Context(text="Carry.", examples=[acebench.Example(input="1+1?", answer="2")])
    Direct().solve(TASK, context, model)
    assert model.messages == [
        ("system", "Add.\n\nCarry."),
        ("user", "1+1?"),
        ("assistant", "2"),
        ("user", "2+2?"),
    ]


def test_a_bare_task_is_sent_with_no_system_turn():
    model = Replying("4")
    Direct().solve(acebench.Task(id="t", input="2+2?"), acebench.Context(), model)
    assert model.messages == [("user", "2+2?")]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (" 4\n", "4"),
        ("<answer>3</answer> No: <answer>\n4\n</answer> Done.", "4"),
        ("I will use <answer> tags. <ANSWER>4</ANSWER>", "4"),
        ("<answer>4</answer>, as the <answer> block says.", "4"),
        ("<answer></answer>", ""),
        ("<answer>4</answer>, between <answer> and </answer>.", "4"),
        ("The word is <answer>and</answer>", "and"),
        ("<answer>3</answer> or <answer>4</answer>", "3 or 4"),
        ("4<think>or <answer>5</answer></think>", "4"),
        ("Cut off at <answer>4", "Cut off at <answer>4"),
    ],
)
def test_the_answer_is_the_last_block_or_the_whole_reply(reply, answer):
    attempt = Direct().solve(TASK, acebench.Context(), Replying(reply))
    assert attempt == acebench.Attempt(answer=answer, trace=reply)
