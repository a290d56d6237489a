"""OpenAI's Embeddings API."""

import math
from typing import Any

from acebench.models.conversation import BadRequest, encodable
from acebench.models.gateway.fields import Fields, read_count, read_model
from acebench.models.gateway.replies import ok, total_usage
from acebench.models.gateway.wire import Response
from acebench.models.handle import Handle
from acebench.models.request import pack, unpack

_MAX_DIMENSIONS = 65_536
# A library that names one of these has often sized its store to match, and sends no `dimensions`.
_USUAL_DIMENSIONS = {
    "text-embedding-3-small": 1536,
    "text-embedding-3-large": 3072,
    "text-embedding-ada-002": 1536,
}


def answer(model: Handle, fields: Fields) -> Response:
    encoding = fields.get("encoding_format")
    if encoding not in (None, "float", "base64"):
        raise BadRequest('`encoding_format` must be "float" or "base64".')
    asked = read_model(fields)
    texts = _read_input(fields.get("input"))
    dimensions = read_count(fields, "dimensions", _MAX_DIMENSIONS)

    replies = model.send_texts(texts, asked=asked)
    vectors = [vector for reply in replies for vector in unpack(reply.text)]
    size = dimensions or _USUAL_DIMENSIONS.get(asked) or len(vectors[0])
    data = []
    for index, vector in enumerate(vectors):
        resized = _resized(vector, size)
        embedding = pack([resized]) if encoding == "base64" else resized
        data.append({"object": "embedding", "index": index, "embedding": embedding})
    tokens = total_usage(replies).input_tokens
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return ok({"object": "list", "data": data, "model": replies[0].served or asked, "usage": usage})


def _read_input(given: Any) -> tuple[str, ...]:
    match given:
        case str():
            return (encodable(given),)
        case [int(), *_] | [[int(), *_], *_]:
            raise BadRequest(
                "`input` holds token ids, which mean nothing to another embedder. Send the text: "
                "in LangChain, pass check_embedding_ctx_length=False to OpenAIEmbeddings."
            )
        case [_, *_] if all(isinstance(text, str) for text in given):
            return tuple(map(encodable, given))
    raise BadRequest("`input` must be a string, or a list of at least one string.")


def _resized(vector: list[float], size: int) -> list[float]:
    """Padded with zeros, which changes no distance, or else cut and scaled to length 1."""
    if size >= len(vector):
        return vector + [0.0] * (size - len(vector))
    length = math.hypot(*vector[:size]) or 1.0
    return [value / length for value in vector[:size]]
