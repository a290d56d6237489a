"""From a model's name to its backend."""

import importlib.util

from acebench.errors import UsageError
from acebench.models.backends.local.chat import Local
from acebench.models.backends.mock import Mock
from acebench.models.backends.openai.client import Remote
from acebench.models.backends.openai.endpoint import OPENAI, Endpoint
from acebench.models.request import Backend, ModelOptions

_WAYS = """Ways to get {a}:
  in this process   pip install '.[{extra}]' in acebench's checkout, then {flag} local:ID
  from OpenAI       set OPENAI_API_KEY, then {flag} NAME
  from any server   {flag} NAME --base-url URL
  to test wiring    {flag} mock"""


def is_remote(name: str) -> bool:
    """Whether the model is on a server, and not in this process."""
    return name != "mock" and not name.startswith("local:")


def connect(
    name: str, options: ModelOptions, *, base_url: str | None = None, embedding: bool = False
) -> Backend:
    """Check what can be checked without a request or any weights."""
    a, flag, extra, engine = (
        ("an embedder", "--embedder", "embeddings", "tokenizers")
        if embedding
        else ("a model", "--model", "local", "mistralrs")
    )
    ways = _WAYS.format(a=a, flag=flag, extra=extra)
    if name == "mock":
        return Mock()
    if not name.removeprefix("local:").strip():
        raise UsageError(f"{flag} {name!r} names no model. {ways}")
    if name.startswith("local:"):
        if importlib.util.find_spec(engine) is None:
            raise UsageError(f"{name} needs the '{extra}' extra, which is not installed. {ways}")
        if embedding:
            from acebench.models.backends.local.embedder import Encoder  # it imports numpy

            return Encoder(name.removeprefix("local:"))
        return Local(name.removeprefix("local:"), options)
    endpoint = Endpoint(base_url, options.extra)
    if endpoint.url == OPENAI and not endpoint.key:
        raise UsageError(f"{flag} {name} needs OPENAI_API_KEY or --base-url. {ways}")
    return Remote(name, options, endpoint, embedding=embedding)
