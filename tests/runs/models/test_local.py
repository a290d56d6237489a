import json
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from acebench.errors import UsageError
from acebench.models.backends import connect
from acebench.models.backends.local.chat import Local
from acebench.models.request import ModelOptions, Request

SMALL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = ({"role": "user", "content": "Tell a story."},)


@pytest.mark.parametrize(
    ("engine", "extra", "embedding"),
    [("mistralrs", "local", False), ("tokenizers", "embeddings", True)],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, engine, extra, embedding):
    monkeypatch.setitem(sys.modules, engine, None)
    with pytest.raises(UsageError, match=rf"pip install '\.\[{extra}\]'"):
        connect(SMALL, ModelOptions(), embedding=embedding)


@pytest.mark.parametrize(
    ("name", "extra", "cause"),
    [
        ("local:", {}, "names no model"),
        ("local:./absent", {}, "neither a folder"),
        ("local:.", {}, "has no config.json"),
        (SMALL, {"top-p": 0.9}, "Did you mean 'top_p'"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_loaded(local_extra, name, extra, cause):
    with pytest.raises(UsageError, match=cause):
        connect(name, ModelOptions(extra=extra))


@pytest.mark.parametrize(
    ("kind", "module", "cause"), [("t5", "Pooling", "its type is t5"), ("bert", "Dense", "Dense")]
)
def test_an_embedder_that_would_give_wrong_vectors_is_refused(kind, module, cause):
    pytest.importorskip("tokenizers")
    Path("config.json").write_text(json.dumps({"model_type": kind}))
    Path("modules.json").write_text(json.dumps([{"type": f"models.{module}", "path": "1"}]))
    Path("model.safetensors").touch()
    Path("tokenizer.json").touch()
    with pytest.raises(UsageError, match=cause):
        connect("local:.", ModelOptions(), embedding=True).prepare()


def test_the_engine_is_started_again_before_its_cache_outgrows_memory(monkeypatch):
    def runner(**_):
        engines.append(mock.Mock())
        engines[-1].send_chat_completion_request.return_value = SimpleNamespace(
            choices=[SimpleNamespace(message=SimpleNamespace(content="a"), finish_reason="stop")],
            usage=SimpleNamespace(prompt_tokens=8000, completion_tokens=1),
        )
        return engines[-1]

    engines = []
    monkeypatch.setitem(sys.modules, "mistralrs", mock.Mock(Runner=runner))
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        Path(name).touch()
    model = Local(".", ModelOptions())
    model.prepare()
    for _ in range(9):
        model.send(Request(role="r", messages=STORY))
    assert [each.send_chat_completion_request.call_count for each in engines] == [4, 4, 1]


def test_tools_are_refused_with_the_flags_that_would_help(local_extra):
    tools = ({"type": "function", "function": {"name": "add"}},)
    with pytest.raises(UsageError, match="--model NAME --base-url URL"):
        connect(SMALL, ModelOptions()).send(Request(role="r", messages=STORY, tools=tools))
