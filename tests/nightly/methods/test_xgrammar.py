"""Each schema that a first-party method sends, under the grammar engine of vLLM and SGLang."""

import importlib
import json
import sys
from unittest import mock

import pytest

import acebench
from loopback import text_of

TEXT = 'Write "4".\nThen C:\\done.'


@pytest.fixture
def accepts(needs, monkeypatch):
    """Only masks and tokenizers need torch and transformers, so neither has to be installed."""
    needs("xgrammar")
    importlib.import_module("tvm_ffi")  # it would take the stand-in for torch
    with monkeypatch.context() as patch:
        for name in ("torch", "transformers"):
            patch.setitem(sys.modules, name, mock.MagicMock())
        xgrammar = importlib.import_module("xgrammar")
    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), cache_enabled=False)

    def check(schema, reply):
        grammar = compiler.compile_json_schema(json.dumps(schema))
        matcher = xgrammar.GrammarMatcher(grammar, terminate_without_stop_token=True)
        return matcher.accept_string(reply) and matcher.is_terminated()

    return check


def example(schema):
    """A value with `TEXT` in each free string, and an item for each branch of a list."""
    if "anyOf" in schema:
        return example(schema["anyOf"][0])
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: example(each) for name, each in schema["properties"].items()}
    if schema["type"] == "array":
        branches = schema["items"].get("anyOf", [schema["items"]])
        items = [example(each) for each in branches] * schema.get("minItems", 1)
        return items[: schema.get("maxItems")]
    return {"string": TEXT, "boolean": True, "integer": schema.get("minimum", 0)}[schema["type"]]


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("ace", {}),
        ("cheatsheet", {}),
        ("notes", {}),
        ("skills", {}),
        ("reasoningbank", {}),
        ("awm", {}),
        ("ace", {"ace.incremental": False}),
    ],
)
def test_what_a_method_learns_may_hold_line_breaks_and_quotes(serve, accepts, method, options):
    schemas = {}

    def reply(request):
        if "response_format" not in request:
            return text_of(request)[-9:]
        schema = request["response_format"]["json_schema"]["schema"]
        schemas[json.dumps(schema)] = schema
        return json.dumps(example(schema))

    url = serve(reply).url
    acebench.run(method, model="m", base_url=url, limit=12, set=options, progress=False)
    replies = [json.dumps(example(each)) for each in schemas.values()]
    assert any(json.dumps(TEXT) in each for each in replies)
    assert all(map(accepts, schemas.values(), replies))


def test_the_engine_does_turn_replies_away(accepts):
    assert accepts({"type": "string"}, json.dumps(TEXT))
    assert not accepts({"type": "integer"}, json.dumps(TEXT))
