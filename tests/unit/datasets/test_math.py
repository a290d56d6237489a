from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acebench_datasets.scorers.maths import math

COLUMN = r"\begin{pmatrix} -1/3 \\ 2 \end{pmatrix}"
SQUARE = r"\begin{pmatrix} 1 & 4 \\ 0 & 1 \end{pmatrix}"
EQUAL = [
    (r"\frac{3}{4}", [r"\dfrac 34", "0.75", "6/8", "¾"]),
    (r"\frac{1}{3}", [r"0.\overline{3}", r"3^{-1}"]),
    (r"1\frac{4}{5}", [r"\frac95", "1.8", "1 4/5"]),
    (r"2\sqrt{5}", [r"\sqrt{20}", "2√5", "2*sqrt(5)", r"2\sqrt5 \approx 4.47"]),
    (r"\frac{\sqrt{3}}{3}", [r"\frac{1}{\sqrt3}", r"\tan\frac{\pi}{6}"]),
    (r"-2", [r"\sqrt[3]{-8}", "x = -2", r"\log_2 \frac14"]),
    (r"6 - 5i", ["-5i+6", r"6 - 5\sqrt{-1}"]),
    (r"(a+5)(b+2)", ["ab + 2a + 5b + 10", "(b+2)(a+5)"]),
    (r"\cot x", [r"\frac{\cos x}{\sin x}"]),
    (r"90^\circ", ["90", "90°", r"90 \text{ degrees}", r"\angle ABC = 90^{\circ}"]),
    (r"\$32,\!348", ["32348", r"32{,}348", "32,348 dollars"]),
    (r"864 \mbox{ inches}^2", ["864", r"864\,\text{in}^2"]),
    (r"52_8", ["52", "52_{8}", "52₈"]),
    (r"1,-2", ["-2, 1", r"x = 1 \text{ or } x = -2", r"\{-2, 1\}"]),
    (r"1 \pm \sqrt{19}", [r"1-\sqrt{19}, 1+\sqrt{19}"]),
    (r"\left( 3, \frac{\pi}{2} \right)", [r"(3, \pi/2)", r"(r, t) = (3, 0.5\pi)"]),
    (r"x \in [-2,7]", ["[-2, 7]", r"-2 \le x \le 7", r"7 \geq x \geq -2"]),
    (r"(2,\infty)", ["x > 2", "(2, +∞)"]),
    (r"(0,9) \cup (9,36)", ["(9,36) U (0,9)"]),
    (r"y = 2x + 3", ["2x+3", "2x - y + 3 = 0"]),
    (COLUMN, [r"(-\frac13, 2)", r"\begin{bmatrix} -\frac{1}{3} \\ 2 \end{bmatrix}"]),
    (SQUARE, ["[[1, 4], [0, 1]]"]),
    (r"\text{Evelyn}", ["evelyn"]),
    (r"\text{(C)}", ["C", r"\textbf{(C)}"]),
    ("0", [r"\sin\pi", r"\sqrt{8} - 2\sqrt2"]),
    (r"120", ["5!", r"\binom{10}{3}", r"1.2 \times 10^2"]),
]
DIFFERENT = [
    ("2", ["2i", "x > 2", r"2\pi", "2, 3", r"\pm 2", "x + y = 2", "-2", r"2 \text{ million}", ""]),
    (r"\frac{1}{3}", ["0.333", "13", r"\frac{3}{1}"]),
    (r"\pi", ["3.14159", r"\frac{22}{7}"]),
    ("0", ["e^{-100}", r"0 \text{ or more}"]),
    (r"10^{30}", ["10^{30} + 1"]),
    (r"(3,4]", ["(3,4)", "[3,4]", "3, 4", "(4,3]"]),
    (r"1,-2", ["1", "1, -2, 3", "(1,-2)"]),
    (r"1 \pm \sqrt{19}", [r"1 + \sqrt{19}"]),
    (r"3R^2", ["3r^2"]),
    (r"x", [r"|x|", r"\sqrt{x^2}"]),
    (r"x=5", ["y=5"]),
    (r"x + y < 1", ["x + y > 1"]),
    (r"52_8", ["42", "52_9"]),
    (SQUARE, [r"\begin{pmatrix} 1 & 0 \\ 4 & 1 \end{pmatrix}"]),
    (r"\text{east}", ["seat"]),
    ("2024-01-05", ["2018"]),
]


def each_pair(table):
    return [(label, answer) for label, answers in table for answer in answers]


@pytest.mark.parametrize(("label", "answer"), each_pair(EQUAL))
def test_an_equal_answer_is_right_in_a_box_or_alone(label, answer):
    assert math(rf"First 17. So we get $\boxed{{{answer}}}$.", label)
    assert math(answer, label)


@pytest.mark.parametrize(("label", "answer"), each_pair(DIFFERENT))
def test_a_different_answer_is_wrong(label, answer):
    assert not math(rf"\boxed{{{answer}}}", label)
    assert not math(f"The answer is ${answer}$.", label)


@pytest.mark.parametrize(
    ("reply", "label", "right"),
    [
        (r"The roots are $\boxed{1}$ and $\boxed{-2}$.", "-2,1", True),
        (r"It is $\boxed{3}$ or $\boxed{4}$.", "4", False),
        (r"That is $\frac68$, or $\boxed{\frac34}$.", r"\frac34", True),
        (r"\boxed{\frac13} or 0.33.", r"\frac13", True),
        (r"Therefore, the value of $x$ is \(\sqrt{2}\). Hope this helps!", r"\sqrt2", True),
        (r"The value is not $\sqrt{2}$.", r"\sqrt2", False),
        (r"The answer is $\sqrt2$ or maybe $\sqrt3$.", r"\sqrt2", False),
        ('{"answer": "x**2 + 1"}', "x^2+1", True),
        ("She ends with 5 apples.", "5", True),
    ],
)
def test_the_final_formula_is_found(reply, label, right):
    assert math(reply, label) == right


def test_what_was_asked_for_may_be_named():
    assert math(r"\boxed{a+b = 7}", "7", "Find $a + b$.")
    assert not math(r"\boxed{a+b = 7}", "7", "Find $a$.")


def test_threads_agree():
    cases = each_pair(EQUAL) + each_pair(DIFFERENT)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda case: math(rf"\boxed{{{case[1]}}}", case[0]), cases))
    assert found == [True] * len(each_pair(EQUAL)) + [False] * len(each_pair(DIFFERENT))


TOKENS = [*"0129.,+-*/^_!=<>|&{}()[]xei ", r"\frac", r"\sqrt", r"\pm", r"\infty", r"\log", r"\cup"]
TOKENS += [r"\binom", r"\tan", r"\{", r"\}", r"\begin{pmatrix}", r"\end{pmatrix}", "1e999", "\\\\"]
FORMULAS = st.lists(st.sampled_from(TOKENS), max_size=12).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(FORMULAS, FORMULAS)
def test_any_formula_gets_a_grade_and_equals_itself(one, other):
    assert math(one, other) in (True, False)
    assert math(f"1{one}", f"1{one}")
