import json
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from acebench.errors import UsageError
from acebench.models.backends import connect
from acebench.models.backends.local.chat import Local
from acebench.models.request import ModelOptions, Request, unpack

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


@pytest.mark.slow
def test_a_real_model_answers_quietly_keeps_to_a_schema_and_overflows_cleanly(hub_model, capfd):
    hub_model(SMALL)
    capfd.readouterr()
    model = connect(SMALL, ModelOptions(max_tokens=24))
    model.prepare()

    def ask(text, **fields):
        return model.send(
            Request(role="r", messages=({"role": "user", "content": text},), **fields)
        )

    reply = ask("What is the capital of France?")
    assert "Paris" in reply.text
    assert (reply.usage.input_tokens > 7, reply.dollars) == (True, 0)
    assert ask("Tell a long story.", max_tokens=2).cut_off
    colours = {"type": "array", "items": {"enum": ["red"]}, "minItems": 1, "maxItems": 1}
    schema = {
        "type": "object",
        "properties": {"c": colours | {"uniqueItems": True}},
        "required": ["c"],
    }
    assert ask("Name a colour.", schema=schema).text == '{"c": ["red"]}'
    assert ask("word " * 9000).failure == "overflow"
    assert capfd.readouterr() == ("", "")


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


@pytest.mark.slow
def test_a_real_model_stops_where_told_and_gives_a_json_object(hub_model):
    hub_model(SMALL)
    model = connect(SMALL, ModelOptions(max_tokens=12, extra={"top_p": 0.9}))
    model.prepare()
    question = ({"role": "user", "content": "What is the capital of France?", "name": "ann"},)
    reply = model.send(Request(role="r", messages=question, stop=(" Paris",), top_p=0.5))
    assert (reply.text, reply.cut_off) == ("The capital of France is", False)
    assert model.send(Request(role="r", messages=question, json_object=True)).text.startswith('{"')


@pytest.mark.slow
def test_a_real_models_samples_differ_even_across_a_resume(hub_model):
    hub_model(SMALL)
    texts = []
    for samples in ([0, 1], [2]):
        model = connect(SMALL, ModelOptions(max_tokens=8, temperature=1))
        model.prepare()
        texts += [model.send(Request(role="r", messages=STORY, sample=n)).text for n in samples]
    assert len(set(texts)) == 3


@pytest.mark.slow
def test_a_real_embedder_gives_the_reference_librarys_vectors():
    embedder = connect(
        "local:sentence-transformers/all-MiniLM-L6-v2", ModelOptions(), embedding=True
    )
    embedder.prepare()
    texts = ("My card has not arrived yet.", "the quick brown fox jumps over 12 lazy dogs, " * 80)
    reply = embedder.send(Request(role="embedder", texts=texts))
    # The first four of 384 components, from sentence-transformers 6.3.
    reference = [
        [-0.043619, 0.018927, 0.000894, 0.022905],
        [0.048451, -0.012399, 0.070982, -0.013429],
    ]
    assert np.array(unpack(reply.text))[:, :4] == pytest.approx(np.array(reference), abs=1e-5)
    assert reply.usage.input_tokens == 9 + 256
