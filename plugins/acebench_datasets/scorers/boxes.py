"""A reply's last `\\boxed{}`, with whatever is offered along with it."""

import re
from collections import deque
from collections.abc import Iterator

from acebench_datasets.scorers.prose import MAYBE, OR, REACH, words

_MOST = 20

_BOX = re.compile(r"\\(?:boxed|fbox) ?(?:\{|(?<= )([\w.]{1,40}))")
_BRACE = re.compile(r"\\.|[{}]", re.S)
_DELIMITERS = r"(?:[\s$*]|\\[()\[\],; ]|\\q?quad){0,20}"
_MARKUP = re.compile(r"\\[a-z]+|\w ?=")
_RIVAL_AFTER = re.compile(
    rf"{_DELIMITERS}[,(]? ?{OR} ?({MAYBE} )?{_DELIMITERS}(\S{{1,60}}?)"
    rf"{_DELIMITERS}[.)!?]{{0,2}}(?: *$| [A-Z])",
    re.M,
)
_RIVAL_BEFORE = re.compile(rf"\beither ([^\n]{{1,60}}) or{_DELIMITERS}\Z", re.I)


def last_box(reply: str) -> tuple[int, str] | None:
    """Its place and its content. Boxes that a word joins are one list, or one hedge."""
    boxes = [box for found in deque(_BOX.finditer(reply), _MOST) for box in _box(reply, found)]
    if not boxes:
        return None
    last_start, last_end, text = boxes.pop()
    start = last_start
    for earlier_start, earlier_end, earlier in reversed(boxes):
        joint = _MARKUP.sub("", reply[earlier_end:start])
        is_hedge = re.search(OR, joint)
        if len(words(joint)) > (4 if is_hedge else 1) or re.search(r"[.:。]", joint):
            break
        start = earlier_start
        if earlier != text:
            text = f"{earlier} {'or' if is_hedge else ','} {text}"
    if rival := _RIVAL_BEFORE.search(reply[max(0, start - 100) : start]):
        text = f"{rival[1]} or {text}"
    rival = _RIVAL_AFTER.match(reply, last_end)
    if rival and (rival[1] or _notation(rival[2]) == _notation(text)):
        text = f"{text} or {rival[2]}"
    return last_start, text[:REACH]


def _box(reply: str, found: re.Match[str]) -> Iterator[tuple[int, int, str]]:
    """Its start, end and content, unless it is empty or never closes."""
    if found[1]:
        yield found.start(), found.end(), found[1].rstrip(".")
        return
    depth = 1
    for brace in _BRACE.finditer(reply, found.end(), found.end() + REACH):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            if content := reply[found.end() : brace.start()].strip():
                yield found.start(), brace.end(), content
            return


def _notation(text: str) -> list[bool]:
    """In "1/2 or 0.5", the second only says the first in another way."""
    return [bool(re.search(sign, text)) for sign in (r"%", r"\.\d", r"/|frac", r"\^|sqrt")]
