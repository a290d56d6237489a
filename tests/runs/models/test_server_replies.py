"""Each reply in `replies.toml` comes from a loopback server, and must be read as its class."""

import tomllib
from pathlib import Path

import pytest

from acebench.errors import Stopped, UsageError
from acebench.models.backends import connect
from acebench.models.request import ModelOptions, Rejected, Request, Transient
from loopback import Raw

ROWS = tomllib.loads(Path(__file__).with_name("replies.toml").read_text(encoding="utf-8"))["reply"]
HELLO = ({"role": "user", "content": "hello"},)
REMEDIES = {"key": "OPENAI_API_KEY", "missing": "--base-url", "limit": "Lower model.max_tokens"}
REMEDIES["no_tools"] = "needs function calling"


def read(serve, row):
    """The class that the client acts on, and its reply. A smaller or plainer request works."""
    recorded = Raw(row["status"], row["body"].encode())
    embedding = row.get("endpoint") == "embeddings"

    def reply(request):
        if embedding:
            return recorded if len(request["input"]) > 1 else [[1.0]]
        return "{}" if row["class"] == "format" and "response_format" not in request else recorded

    backend = connect("m", ModelOptions(), base_url=serve(reply).url, embedding=embedding)
    backend.prepare()
    fields = {"texts": ("a", "b")} if embedding else {"messages": HELLO, "json_object": True}
    try:
        found = backend.send(Request(role="generator", **fields))
    except Transient:
        return "retry", None
    except Stopped:
        return "quota", None
    except Rejected:
        return "rejected", None
    except UsageError as error:
        return next(kind for kind, words in REMEDIES.items() if words in str(error)), None
    kind = "batch" if embedding else "format" if found.json_mode else "answer"
    return found.failure or kind, found


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_a_recorded_reply_is_read_as_its_class(serve, row):
    kind, reply = read(serve, row)
    assert kind == row["class"]
    if "text" in row:
        assert reply.text == row["text"]
    if "input_tokens" in row:
        usage = reply.usage
        assert usage.input_tokens == row["input_tokens"]
        assert usage.output_tokens == row["output_tokens"]
