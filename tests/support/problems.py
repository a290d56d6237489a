"""Small programming problems, in HumanEval's shape and MBPP's."""

TO_FINISH = {
    "task_id": "own/0",
    "prompt": (
        "from typing import List\n\n\ndef is_odd(n):\n    return n % 2 == 1\n\n\n"
        'def odds(numbers: List[int]) -> List[int]:\n    """The odd ones, in order."""\n'
    ),
    "entry_point": "odds",
    "canonical_solution": "    return [n for n in numbers if is_odd(n)]\n",
    "test": (
        "def check(candidate):\n    assert candidate([1, 2, 5]) == [1, 5]\n"
        "    assert all(map(is_odd, candidate([7, 8])))\n"
    ),
}
TO_WRITE = {
    "text": "Write a function for a circle's area.",
    "code": "import math\r\ndef area(r):\r\n  return math.pi * r * r",
    "test_setup_code": "",
    "test_list": ["assert math.isclose(area(2), 12.566, rel_tol=0.001)", "assert area(0) == 0"],
}
