"""One JSON form and one digest for records, requests and states."""

import hashlib
import json
from typing import Any

from cattrs.preconf.json import make_converter

converter = make_converter(unstruct_collection_overrides={set: sorted, frozenset: sorted})
converter.register_structure_hook_func(lambda kind: kind in (object, type(None)), lambda v, _: v)


def _plain(value: Any) -> Any:
    plain = converter.unstructure(value)
    if plain is value:
        raise TypeError(f"a {type(value).__name__} is neither a JSON value nor an attrs record")
    return plain


_encoder = json.JSONEncoder(default=_plain, separators=(",", ":"))


def dumps(value: Any) -> str:
    """Compact ASCII JSON. Keys keep their order, since a method may depend on it."""
    return _encoder.encode(value)


def plain(value: Any) -> Any:
    """The value as it reads back from JSON."""
    return json.loads(dumps(value))


def digest(text: str) -> str:
    """The first 64 bits of the text's SHA-256, in hex."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
