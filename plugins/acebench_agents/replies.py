"""Finding the answer, or the code, in a reply."""

import re
import textwrap
from collections.abc import Collection

PYTHON = ("python", "py", "python3")
ANSWER = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.DOTALL | re.IGNORECASE)
_THOUGHT = re.compile(r"<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL)
_ECHO = re.compile(r"\W*(?:and|\.\.\.|…)\W*")  # "between <answer> and </answer>"
_JOINT = re.compile(r"[\s,]*or(?: maybe| perhaps)?\s*", re.IGNORECASE)
# A closing fence starts or ends a line. A block that the token limit left open runs to the end.
_FENCED = re.compile(
    r"```[ \t]*+(?P<language>[\w+-]*)[ \t]*\r?\n(?P<body>.*?)(?:^[ \t]*```|```[ \t\r]*$|\Z)",
    re.DOTALL | re.MULTILINE,
)


def final_answer(reply: str) -> str:
    """The last <answer> block, or else the whole reply.

    Nothing comes from thinking, and blocks that are joined by "or" stay a hedge.
    """
    reply = _THOUGHT.sub("", reply)
    blocks = list(ANSWER.finditer(reply))
    answers = [block for block in blocks if not _ECHO.fullmatch(block[1][:100])]
    if not answers:
        # With nothing else in the reply, "and" is the answer.
        return blocks[0][1] if blocks and " " not in blocks[0][1] else ANSWER.sub("", reply)
    *earlier, last = answers
    if earlier and _JOINT.fullmatch(reply, earlier[-1].end(), last.start()):
        return last[1] if earlier[-1][1] == last[1] else f"{earlier[-1][1]} or {last[1]}"
    return last[1]


def first_block(reply: str, languages: Collection[str]) -> tuple[str, str] | None:
    """The code, and the reply up to its end: what follows is output that the model made up."""
    for block in _FENCED.finditer(reply):
        if block["language"].lower() in languages and block["body"].strip():
            kept = reply[: block.end("body")].rstrip()
            return textwrap.dedent(block["body"]).strip(), f"{kept}\n```"
    return None
