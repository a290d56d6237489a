"""Reading programming problems, and finding the code in an answer. Nothing is run."""

import ast

import pytest

import acebench
from acebench_datasets.files import Files
from acebench_datasets.scorers.programs import HIDDEN, Problem, program_in
from problems import TO_FINISH, TO_WRITE
from tables import jsonl

OPENING = 'def f(x):\n    """Doc."""\n'
BODY = "    if x:\n        return 1\n    return 2"
WHOLE = OPENING + BODY


@pytest.mark.parametrize(
    "answer",
    [
        WHOLE,
        BODY,
        BODY.strip(),
        "if x:\n    return 1\nreturn 2",
        "  if x:\n    return 1\n  return 2",
        f"Here: ```python\n{BODY}\n```",
        f"```py\n{WHOLE}```",
        f"```python\n{WHOLE}".replace("\n", "\r\n"),
        f"```bash\nls\n```\n```\n{WHOLE}\n```\nUse it so:\n```python\nprint(f(1))\n```",
        f"```python\ndef f(x): pass\n```\nOr better:\n```python\n{WHOLE}\n```",
    ],
)
def test_an_answer_may_be_a_block_a_function_or_a_body(answer):
    program = program_in(answer, Problem(names=["f"], tests="", opening=OPENING))
    assert ast.dump(ast.parse(program)) == ast.dump(ast.parse(WHOLE))


def test_humanevals_shape_needs_no_option_and_shows_no_test():
    dataset = Files(path=jsonl(TO_FINISH))
    [sample] = dataset.load("test")
    assert dataset.chosen_options() == {"scorer": "tests"}
    assert sample.task.input == TO_FINISH["prompt"].strip()
    assert sample.label == (TO_FINISH["prompt"] + TO_FINISH["canonical_solution"]).strip()


@pytest.mark.parametrize(
    ("tests", "shown"),
    [
        (["assert f(1) == 7", "assert f(2) == 8"], ["assert f(1) == 7"]),
        (["x = f(1)", "assert x == 7", "assert f(2) == 8"], ["x = f(1)\nassert x == 7"]),
        (["assert f(1) == 7", "assert G(2).size() == 8"], ["assert f(1) == 7", "G(2).size()"]),
        (["assert abs(f(1) - 7) < 0.1"], ["f(1)"]),
        (["assert f(1) == 7", "assert f(2)==7"], ["f(1)"]),
        (["assert f(1) == [7]", "assert len(f(1)) == 1"], ["f(1)"]),
    ],
)
def test_mbpps_shape_shows_how_to_call_the_code_and_too_little_to_pass(tests, shown):
    row = {"text": "Write it.", "code": "f = abs\nclass G: pass", "test_list": tests}
    [sample] = Files(path=jsonl(row)).load("test")
    assert sample.task.input.split("\n\n")[::2] == ["Write it.", *shown]
    assert sample.hidden[HIDDEN]["tests"] == "\n".join(tests)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"input": "a", "label": "b"}, "needs HumanEval's columns"),
        (TO_FINISH | {"entry_point": "evens"}, "does not define the entry_point 'evens'"),
        (TO_FINISH | {"test": "assert True"}, "must define check"),
        (TO_FINISH | {"canonical_solution": None}, "solution is empty"),
        (TO_WRITE | {"test_list": ["area(0) == 0"]}, "assert nothing"),
        (TO_WRITE | {"test_list": []}, "use nothing that the solution defines"),
        (TO_WRITE | {"test_list": ["assert area(0) =="]}, "a test is not valid Python"),
    ],
)
def test_a_row_that_could_not_tell_right_from_wrong_is_refused(row, message):
    with pytest.raises(acebench.UsageError, match=f"line 1: .*{message}"):
        Files(path=jsonl(row), scorer="tests").load("test")
