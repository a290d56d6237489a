"""In `ask_json`, a required key's `default` stands in where the reply has no usable value.

Strict servers want every key required, and others may ignore the schema. So this is how a method
asks for a part without losing the whole reply for want of it.
"""

import copy
from collections.abc import Callable, Mapping
from typing import Any

Reading = Callable[[Any, Mapping[str, Any]], Any]  # a value as it fits a schema, or None


def without_defaults(schema: Any) -> Any:
    """The schema as it is sent."""
    if not isinstance(schema, Mapping):
        return schema
    sent = dict(schema)
    if "items" in sent:
        sent["items"] = without_defaults(sent["items"])
    if "properties" in sent:
        parts = {name: without_defaults(part) for name, part in sent["properties"].items()}
        for name in _with_a_default(schema):
            del parts[name]["default"]
        sent["properties"] = parts
    return sent


def fill_in(value: Any, schema: Any, read: Reading) -> None:
    """In place. An object with none of the schema's keys is some other object, and is left."""
    if not isinstance(schema, Mapping):
        return
    parts = schema.get("properties", {})
    if isinstance(value, list):
        for item in value:
            fill_in(item, schema.get("items"), read)
    elif isinstance(value, dict) and value.keys() & parts.keys():
        for name in value.keys() & parts.keys():
            fill_in(value[name], parts[name], read)
        for name in _with_a_default(schema):
            usable = read(value[name], parts[name]) if name in value else None
            value[name] = copy.deepcopy(parts[name]["default"]) if usable is None else usable


def _with_a_default(schema: Mapping[str, Any]) -> list[str]:
    return [
        name
        for name, part in schema.get("properties", {}).items()
        if name in schema.get("required", ()) and isinstance(part, Mapping) and "default" in part
    ]
