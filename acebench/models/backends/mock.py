"""A model that proves wiring and nothing else: its reply is a function of the request."""

import itertools
import json
import math
import random
import re
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from acebench.canonical import digest
from acebench.contracts import ToolCall
from acebench.models.backends.mock_formats import like_shown_json, shown_tag
from acebench.models.json_replies import answer_of
from acebench.models.request import Rejected, Request, pack
from acebench.runlog.cost import AGENT_ROLE, LIBRARY_ROLE
from acebench.runlog.records import Reply, Usage

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_DIMENSIONS = 64
_DEPTH = 8  # past this, optional parts are left out so that a recursive schema ends
_WORDS = {"type": "string"}
_ID = re.compile(r'(["_]id|Id|ID)s?"')  # the end of a quoted name
_LISTING = re.compile(r"with the tool (?P<tool>\w*read_file):(?P<paths>(?:\n- .+)+)")


class Mock:
    """Deterministic, instant and free. It counts a word as a token."""

    priced = True
    serial = False
    is_remote = False

    def prepare(self) -> None:
        pass

    def send(self, request: Request) -> Reply:
        if request.texts:
            reply = Reply(text=pack(map(_embed, request.texts)))
            usage = Usage(input_tokens=sum(len(each.split()) for each in request.texts))
        else:
            prompt = "\n".join(message["content"] for message in request.messages)
            reply = _answer(request, f"{prompt}\0{request.sample}" if request.sample else prompt)
            made = " ".join([reply.text, *(call.arguments for call in reply.tool_calls)])
            usage = Usage(input_tokens=len(prompt.split()), output_tokens=len(made.split()))
        return attrs.evolve(reply, served="mock", usage=usage, dollars=0.0)


def _answer(request: Request, seed: str) -> Reply:
    if call := _call(request, seed):
        return Reply(tool_calls=(call,))
    if request.schema is not None:
        text = _json_for(request.schema, seed)
    elif request.json_object:
        text = _shown_json(seed) or json.dumps({"reply": value_for(_WORDS, seed)})
    elif request.role == LIBRARY_ROLE:
        text = _in_shown_format(seed)
    else:
        text = value_for(_WORDS, seed)
    end = min((text.index(stop) for stop in request.stop if stop in text), default=None)
    return answer_of(Reply(text=text[:end]))


def _in_shown_format(seed: str) -> str:
    """A prompt that never says "JSON" is taken to show it as data, and not as a format."""
    words: str = value_for(_WORDS, seed)
    if tag := shown_tag(seed):
        return f"<{tag}>{words}</{tag}>"
    return (_shown_json(seed) if "json" in seed.lower() else None) or words


def _shown_json(seed: str) -> str | None:
    numbers = itertools.count()
    shown = like_shown_json(seed, lambda: value_for(_WORDS, f"{digest(seed)}{next(numbers)}"))
    return json.dumps(shown) if shown else None


def _call(request: Request, seed: str) -> ToolCall | None:
    """It opens one of the listed files, if there are any, before it calls another tool."""
    call_id = f"call_{digest(seed)}"
    tools = {tool["function"]["name"]: tool["function"] for tool in request.tools}
    called = [
        call["function"]["name"] for turn in request.messages for call in turn.get("tool_calls", ())
    ]
    listing = _LISTING.search(seed.partition("\0")[0]) if tools else None
    if listing and listing["tool"] in tools and request.tool_choice in (None, "auto"):
        if listing["tool"] not in called:
            path = _pick(listing["paths"].split("\n- ")[1:], seed)
            return ToolCall(id=call_id, name=listing["tool"], arguments=json.dumps({"path": path}))
        del tools[listing["tool"]]
        called.remove(listing["tool"])
        has_result = bool(called)
    else:
        has_result = any(turn["role"] == "tool" for turn in request.messages)
    if not (names := _candidates(request, tools, has_result=has_result)):
        return None
    name = _pick(names, seed)
    arguments = _json_for({"type": "object", **(tools[name].get("parameters") or {})}, seed)
    return ToolCall(id=call_id, name=name, arguments=arguments)


def _candidates(request: Request, tools: Mapping[str, Any], *, has_result: bool) -> list[str]:
    """After a result it calls again only if it must, or if an agent's user has spoken again."""
    match request.tool_choice:
        case {"function": {"name": name}}:
            return [name]
        case "required":
            return list(tools)
        case None | "auto" if request.role == AGENT_ROLE:
            last = request.messages[-1]
            is_request = last["role"] == "user" and not last["content"].startswith("Output:")
            return list(tools) if is_request or not has_result else []
        case None | "auto" if not has_result:
            return [name for name in tools if _takes_new_content(tools[name])] or list(tools)
    return []


def _pick(choices: Sequence[str], seed: str) -> str:
    return choices[int(digest(seed), 16) % len(choices)]


def _takes_new_content(tool: Mapping[str, Any]) -> bool:
    """As `add(text)` does. `clear()` does not, and `update(id, text)` wants an id that exists."""
    parameters = tool.get("parameters") or {}
    needs_an_id = _ID.search(json.dumps(parameters.get("required")))
    return bool(parameters.get("properties")) and not needs_an_id


def _json_for(schema: Mapping[str, Any], seed: str) -> str:
    try:
        return json.dumps(value_for(schema, seed))
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        shown = json.dumps(schema)[:200]
        raise Rejected(f"The mock model finds no value for this JSON Schema: {shown}") from None


def value_for(schema: Mapping[str, Any], seed: str) -> Any:
    """A value that fits the JSON Schema, `pattern` aside. Strings are made-up words."""
    return _value(schema, schema, random.Random(seed.encode(errors="surrogatepass")), 0)


def _value(schema: Any, root: Mapping[str, Any], rng: random.Random, depth: int) -> Any:
    def make(part: Any) -> Any:
        return _value(part, root, rng, depth + 1)

    if not isinstance(schema, Mapping):
        schema = {}
    if "$ref" in schema:
        target = root
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        return make(target)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return rng.choice(schema["enum"])
    for key in ("anyOf", "oneOf", "allOf"):
        if key in schema:
            rest = {name: value for name, value in schema.items() if name != key}
            return make({**rest, **rng.choice(schema[key])})
    implied = "object" if "properties" in schema else "array" if "items" in schema else "string"
    kind = schema.get("type", implied)
    match kind if isinstance(kind, str) else rng.choice(kind):
        case "object":
            parts = schema.get("properties", {})
            names = [*(parts if depth < _DEPTH else ()), *schema.get("required", ())]
            return {name: make(parts.get(name)) for name in dict.fromkeys(names)}
        case "array":
            first = [make(part) for part in schema.get("prefixItems", ())]
            count = rng.randint(1, 2) if depth < _DEPTH and not first else 0
            count = min(max(count, schema.get("minItems", 0)), schema.get("maxItems", math.inf))
            items = first + [make(schema.get("items")) for _ in range(count - len(first))]
            if schema.get("uniqueItems"):
                return [item for at, item in enumerate(items) if item not in items[:at]]
            return items
        case "integer" | "number" as number:
            return _number(schema, rng, whole=number == "integer")
        case "boolean":
            return rng.random() < 0.5
        case "null":
            return None
    count = max(rng.randint(5, 9), schema.get("minLength", 0) // 6 + 1)
    words = ("".join(rng.choices(_SYLLABLES, k=3)) for _ in range(count))
    return " ".join(words)[: schema.get("maxLength")]


def _number(schema: Mapping[str, Any], rng: random.Random, *, whole: bool) -> float:
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    if low is None:
        low = 0 if high is None or high > 0 else high - 10
    if high is None:
        high = low + 10
    if not whole:
        return float(low + (high - low) * rng.randint(1, 99) / 100)
    first = math.floor(low) + 1 if "exclusiveMinimum" in schema else math.ceil(low)
    last = math.ceil(high) - 1 if "exclusiveMaximum" in schema else math.floor(high)
    return rng.randint(first, last)


def _embed(text: str) -> list[float]:
    """Hashed word counts, so that texts that share words are near each other."""
    vector = [0.0] * _DIMENSIONS
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % _DIMENSIONS] += 1
    length = math.hypot(*vector)
    return [each / length for each in vector]
