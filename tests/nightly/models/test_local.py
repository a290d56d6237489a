"""Real models, on this machine."""

import numpy as np
import pytest

from acebench.models.backends import connect
from acebench.models.request import ModelOptions, Request, unpack

SMALL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


STORY = ({"role": "user", "content": "Tell a story."},)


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


def test_a_real_model_stops_where_told_and_gives_a_json_object(hub_model):
    hub_model(SMALL)
    model = connect(SMALL, ModelOptions(max_tokens=12, extra={"top_p": 0.9}))
    model.prepare()
    question = ({"role": "user", "content": "What is the capital of France?", "name": "ann"},)
    reply = model.send(Request(role="r", messages=question, stop=(" Paris",), top_p=0.5))
    assert (reply.text, reply.cut_off) == ("The capital of France is", False)
    assert model.send(Request(role="r", messages=question, json_object=True)).text.startswith('{"')


def test_a_real_models_samples_differ_even_across_a_resume(hub_model):
    hub_model(SMALL)
    texts = []
    for samples in ([0, 1], [2]):
        model = connect(SMALL, ModelOptions(max_tokens=8, temperature=1))
        model.prepare()
        texts += [model.send(Request(role="r", messages=STORY, sample=n)).text for n in samples]
    assert len(set(texts)) == 3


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
