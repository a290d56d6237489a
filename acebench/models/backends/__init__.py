"""From a model's name to its backend."""

import importlib.util

from acebench.errors import UsageError
from acebench.models.backends.http.endpoint import Endpoint
from acebench.models.backends.local.chat import Local
from acebench.models.backends.mock import Mock
from acebench.models.backends.providers import Address, address_of
from acebench.models.backends.remote_embedder import RemoteEmbedder
from acebench.models.backends.remote_model import RemoteModel
from acebench.models.request import Backend, ModelOptions

_WAYS = """Ways to get {a}:
  in this process   pip install '.[{extra}]' in acebench's checkout, then {flag} local:ID
  from its maker    set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY or DEEPSEEK_API_KEY
  from any server   {flag} NAME --base-url URL
  to test wiring    {flag} mock"""


def is_remote(name: str) -> bool:
    """Whether the model is on a server, and not in this process."""
    return name != "mock" and not name.startswith("local:")


def connect(
    name: str,
    options: ModelOptions,
    *,
    base_url: str | None = None,
    address: Address | None = None,
    embedding: bool = False,
) -> Backend:
    """Check what can be checked without a request or any weights.

    The server is at the `address`, if that was settled when the run was planned.
    """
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
    address = address or address_of(name, base_url, options.api)
    endpoint = Endpoint(address, options.extra)
    if address.provider and address.provider.host == address.host and not endpoint.key:
        raise UsageError(
            f"{flag} {name} needs a key for {address.host} in {address.key_variable}, or another "
            f"--base-url. {ways}"
        )
    return (RemoteEmbedder if embedding else RemoteModel)(name, options, endpoint)
