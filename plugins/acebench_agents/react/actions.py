"""How the model writes an action: as a block of Python, or as a plain command."""

import re
from collections.abc import Callable

import attrs

from acebench_agents.replies import PYTHON, first_block

_ACTION_LINE = re.compile(
    r"^[ \t>*#]*action\**:\**[ \t]*`?(?P<command>[^\s`*].*?)[`* \t\r]*$",
    re.IGNORECASE | re.MULTILINE,
)


@attrs.frozen(kw_only=True)
class Format:
    """`read` gives a reply's action, or "", and the reply up to the action's end."""

    prompt_file: str
    read: Callable[[str], tuple[str, str]]
    write: Callable[[str], str]
    no_action: str


def first_action(reply: str) -> tuple[str, str]:
    """A block that names no language will do."""
    return first_block(reply, PYTHON) or first_block(reply, [""]) or ("", reply)


def first_command(reply: str) -> tuple[str, str]:
    """Without an `Action:` line, the first line of a block will do, or a reply of one line."""
    if line := _ACTION_LINE.search(reply):
        return line["command"], reply[: line.end()]
    if block := first_block(reply, ["", "text", *PYTHON]):
        code, kept = block
        return code.splitlines()[0].strip(), kept
    return reply.strip() if len(reply.strip().splitlines()) == 1 else "", reply


FORMATS = {
    "python": Format(
        prompt_file="prompt.txt",
        read=first_action,
        write="```python\n{}\n```".format,
        no_action="Nothing was run: your reply had no ```python block. "
        "The task is not finished yet.",
    ),
    "text": Format(
        prompt_file="commands.txt",
        read=first_command,
        write="Action: {}".format,
        no_action='Nothing was run: your reply had no line that starts with "Action:". '
        "The task is not finished yet.",
    ),
}
