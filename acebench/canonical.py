"""One JSON form and one digest for records, requests and states."""

import hashlib
import json
from typing import Any

import attrs
from cattrs.gen import make_dict_unstructure_fn, override
from cattrs.preconf.json import make_converter

# The records that are digested or logged, with the fields that format 1 always writes. A field that
# is added later is written only when it is not at its default, so that no old digest changes.
FORMAT_1_FIELDS = {
    "Task": ("id", "input", "instructions"),
    "Sample": ("task", "label", "group"),
    "Example": ("input", "answer"),
    "Context": ("text", "examples"),
    "Attempt": ("answer", "trace"),
    "Observation": ("text", "done"),
    "Score": ("value", "explanation"),
    "Request": ("role", "messages", "temperature", "max_tokens", "schema", "texts"),
    "Call": ("where", "role", "via", "request", "occurrence"),
    "Reply": ("text", "failure", "cut_off", "served", "usage", "dollars"),
}

MAX_DEPTH = 64

converter = make_converter(unstruct_collection_overrides={set: sorted, frozenset: sorted})
converter.register_structure_hook_func(lambda kind: kind in (object, type(None)), lambda v, _: v)


def _later_fields(kind: Any) -> list[str]:
    """Those that the record, or the record of ours that it extends, has gained since format 1."""
    for record in getattr(kind, "__mro__", ()):
        if record.__module__.startswith("acebench.") and record.__name__ in FORMAT_1_FIELDS:
            first = FORMAT_1_FIELDS[record.__name__]
            return [each.name for each in attrs.fields(record) if each.name not in first]
    return []


def _wire_form(kind: Any) -> Any:
    rules: dict[str, Any] = dict.fromkeys(_later_fields(kind), override(omit_if_default=True))
    return make_dict_unstructure_fn(kind, converter, **rules)


converter.register_unstructure_hook_factory(lambda kind: bool(_later_fields(kind)), _wire_form)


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


def is_too_deep(value: Any) -> bool:
    """Whether its lists and dictionaries nest so far that Python could fail to walk them."""
    level = [value]
    for _ in range(MAX_DEPTH):
        containers = (each for each in level if isinstance(each, dict | list))
        level = [item for c in containers for item in (c.values() if isinstance(c, dict) else c)]
        if not level:
            return False
    return True


def digest(text: str) -> str:
    """The first 64 bits of the text's SHA-256, in hex."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
