"""From what a model wrote to its answer: text without thinking, and JSON that fits a schema."""

import functools
import itertools
import json
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from acebench.errors import Failure
from acebench.models.defaults import fill_in
from acebench.runlog.records import Reply

_THINKING = re.compile(
    r"""\s*(?: <((?:\w+:)?(?:think|thinking|thought))> .*? (?:</\1>|\Z)
             | \[THINK\] .*? (?:\[/THINK\]|\Z)
             | ◁think▷ .*? (?:◁/think▷|\Z)
             | <\|begin_of_thought\|> .*? (?:<\|end_of_thought\|>|\Z) )""",
    re.DOTALL | re.VERBOSE,
)
_GEMMA_THINKING = re.compile(r"<\|channel>thought.*?(?:<channel\|>|\Z)", re.DOTALL)
# OpenAI's harmony format, from a server that does not parse it. The other channels are thinking.
_HARMONY = re.compile(r"\A\s*<\|(?:channel|start)\|>|<\|channel\|>(?:analysis|final)")
_FINAL_CHANNEL = re.compile(
    r"<\|channel\|>final(?:.{0,80}?<\|message\|>)?(.*?)(?:<\|(?:return|end)\|>|\Z)", re.DOTALL
)
_OPENING = re.compile(r"""\{\s*(?:["'}]|\w+\s*:|//)|\[\s*(?:["'{\[\]\d-]|true|false|null)""")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|["{}\[\],:]', re.DOTALL)
_FENCE = re.compile(r"\A```\w*\s*|```\Z")
_MOST_SPANS = 100


def answer_of(reply: Reply) -> Reply:
    """The reply without its thinking. If nothing else is there, it has failed as `empty`."""
    text = reply.text.encode(errors="replace").decode()  # a lone surrogate could not be saved
    if _HARMONY.search(text):
        text = "".join(_FINAL_CHANNEL.findall(text)[-1:])
    elif text.startswith("analysis"):  # harmony again, with its special tokens stripped
        text = text.rpartition("assistantfinal")[2]
    text = _GEMMA_THINKING.sub("", text).rpartition("<channel|>")[2]
    start = 0
    while thought := _THINKING.match(text, start):
        start = thought.end()
    text = text[start:]
    # Some chat templates put the opening tag in the prompt, so only the closing one comes back.
    before, closing, after = text.partition("</think>")
    if closing and "<think>" not in before:
        text = after
    if text != reply.text:
        text = text.lstrip()
    if text.strip():
        return attrs.evolve(reply, text=text)
    if reply.tool_calls:
        return attrs.evolve(reply, text="")
    return attrs.evolve(reply, text="", failure=reply.failure or "empty")


def without_fence(text: str) -> str:
    """The inside of a text that is one fenced block. Any other text is left as it is."""
    bare = text.strip()
    is_fenced = bare.startswith("```") and bare.endswith("```")
    return _FENCE.sub("", bare).strip() or text if is_fenced else text


def parse_json(reply: Reply, schema: Mapping[str, Any]) -> Any:
    """The one value in the reply that fits the schema, less any list items that do not."""
    validator = _validator(json.dumps(schema))
    found: dict[str, tuple[bool, Any]] = {}
    problem = "it was cut off at the token limit" if reply.cut_off else "it holds no JSON"
    try:
        for value in _values(reply.text):
            for at, shape in enumerate(_shapes(value, schema)):
                # Lone surrogates could not be saved. This also copies, as `_prune` works in place.
                whole = json.dumps(shape, ensure_ascii=False).encode(errors="replace")
                pruned = _loads(whole.decode())
                fill_in(pruned, schema, functools.partial(_as_fitting, root=validator))
                if (misfit := _prune(pruned, validator)) is None:
                    found[json.dumps(pruned, sort_keys=True)] = not _hollow(pruned), pruned
                    break
                if at == 0 and not reply.cut_off:
                    problem = misfit
    except RecursionError:
        raise Failure("unusable", "The reply is nested too deeply.") from None
    # A stray `[]` or `{}` in the prose does not rival a value with something in it.
    values = [value for full, value in found.values() if full] or [v for _, v in found.values()]
    if len(values) == 1:
        return values[0]
    if values:
        problem = f"it holds {len(values)} different values"
    raise Failure("unusable", f"The reply does not fit the schema: {problem[:200]}.")


@functools.lru_cache(maxsize=64)
def _validator(schema: str) -> Any:
    import jsonschema

    return jsonschema.Draft202012Validator(json.loads(schema))


def _as_fitting(value: Any, schema: Mapping[str, Any], root: Any) -> Any:
    """A part of the reply, mended if need be, or None. A text may have come as a list of lines."""
    is_lines = isinstance(value, list) and all(isinstance(line, str) for line in value)
    holder = {"part": "\n".join(value) if is_lines and schema.get("type") == "string" else value}
    misfit = _prune(holder, root.evolve(schema={"properties": {"part": schema}}))
    return holder["part"] if misfit is None else None


def _loads(text: str) -> Any:
    return json.loads(text, strict=False, parse_constant=lambda _: None)


def _values(text: str) -> Iterator[Any]:
    """The whole text if it is JSON, or else each bracketed span of it."""
    try:
        yield _loads(_FENCE.sub("", text.strip()))
    except ValueError:
        import json_repair

        for span in itertools.islice(_spans(text), _MOST_SPANS):
            try:
                yield _loads(span)
            except ValueError:
                try:
                    yield _loads(json_repair.repair_json(span, strict=True))
                except ValueError:
                    continue


def _spans(text: str) -> Iterator[str]:
    """Outermost bracketed spans. An unclosed one ends at its last whole member or list item."""
    end = 0
    while opening := _OPENING.search(text, end):
        start = opening.start()
        closers, previous, whole = "", "", None
        for token in _TOKEN.finditer(text, start):
            mark = token.group()
            if mark == '"':  # a string that never ends
                break
            if mark in "{[":
                closers = ("}" if mark == "{" else "]") + closers
            elif mark in "}]":
                closers = closers[1:]
            if not closers:
                end = token.end()
                break
            is_value = mark[0] == '"' and (previous == ":" or closers[0] == "]")
            if (is_value or mark in "}],") and "]" not in closers[1:]:
                whole = token.start() if mark == "," else token.end(), closers
            previous = mark
        if closers:
            if whole:
                yield text[start : whole[0]] + whole[1]
            return
        yield text[start:end]


def _shapes(value: Any, schema: Mapping[str, Any]) -> Iterator[Any]:
    """The value, then without a wrapper that was not asked for, then with one that was."""
    yield value
    if isinstance(value, dict | list) and len(value) == 1:
        yield next(iter(value.values() if isinstance(value, dict) else value))
    parts = schema.get("properties", {})
    if isinstance(value, list) and len(parts) == 1:
        yield dict.fromkeys(parts, value)


def _prune(value: Any, validator: Any) -> str | None:
    """Leave out keys and list items that do not fit. Returns what is still wrong, if anything."""
    emptied = None
    while errors := list(validator.iter_errors(value)):
        if any([_mend(error, value) for error in errors]):  # noqa: C419 (each must run)
            continue
        doomed: dict[tuple[Any, ...], str] = {}
        # A list is cut to length last, so that a bad item does not take a good one's place.
        for error in [each for each in errors if each.validator != "maxItems"] or errors:
            path = list(error.absolute_path)
            if error.validator == "maxItems":
                surplus = range(error.validator_value, len(error.instance))
                doomed |= {(*path, at): error.message for at in surplus}
                continue
            while path and not isinstance(path[-1], int):
                path.pop()
            if not path:
                return str(error.message)
            doomed[tuple(path)] = error.message
        # Deepest and last first, so that no deletion moves an item that is still to go.
        for place in sorted(doomed, key=lambda place: (len(place), place[-1]), reverse=True):
            items = functools.reduce(operator.getitem, place[:-1], value)
            del items[place[-1]]
            emptied = emptied if items else doomed[place]
    # What is left must not pass for a choice to say nothing.
    return emptied if _hollow(value) else None


def _mend(error: Any, value: Any) -> bool:
    """Drop forbidden keys and respell choices, if that makes the schema, or one branch, fit."""
    if error.validator in ("anyOf", "oneOf"):
        branches = defaultdict(list)
        for each in error.context:
            branches[each.relative_schema_path[0]].append(each)
        near = [
            faults
            for faults in branches.values()
            if all(each.validator == "additionalProperties" or _meant(each) for each in faults)
        ]
        return len(near) == 1 and _mend(near[0][0], value)
    if meant := _meant(error):
        *path, last = error.absolute_path
        functools.reduce(operator.getitem, path, value)[last] = meant
        return True
    if error.validator != "additionalProperties" or "patternProperties" in error.schema:
        return False
    unknown = error.instance.keys() - error.schema.get("properties", {}).keys()
    if len(unknown) == len(error.instance):  # it is some other object, or a wrapper
        return False
    for key in unknown:
        del error.instance[key]
    return bool(unknown)


def _meant(error: Any) -> str | None:
    """The one choice of an enum that a field gives, apart from case and enclosing brackets."""
    if error.validator != "enum" or not (isinstance(error.instance, str) and error.absolute_path):
        return None
    given = error.instance.strip("[]() ").casefold()
    choices = [c for c in error.validator_value if isinstance(c, str) and c.casefold() == given]
    return choices[0] if len(choices) == 1 else None


def _hollow(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_hollow, value.values()))
    return isinstance(value, list) and not value
