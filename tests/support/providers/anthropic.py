"""Anthropic's Messages API. Its guides are at platform.claude.com/docs."""

import json
import re
from collections import namedtuple
from itertools import groupby

from loopback import tool_call

from .base import (
    THOUGHT,
    Model,
    Prices,
    Prompt,
    Provider,
    Refusal,
    new_id,
    not_simulated,
    prefixes,
    subschemas,
)

# anthropic/types/*_param.py and message_create_params.py. The last line is for older models.
FIELDS = """
    model max_tokens messages system tools tool_choice thinking output_config cache_control
    stop_sequences stream metadata service_tier container diagnostics inference_geo speed
    temperature top_p top_k
"""
BLOCK_FIELDS = {
    "text": "type text cache_control citations",
    "thinking": "type thinking signature",
    "tool_use": "type id name input cache_control caller toolset_name",
    "tool_result": "type tool_use_id content is_error cache_control status toolset_name",
}
TOOL_FIELDS = """
    type name description input_schema strict cache_control allowed_callers defer_loading
    eager_input_streaming input_examples
"""
# Reported. anthropic/lib/_parse/_transform.py leaves these out too.
BAD_KEYWORDS = ("maxItems", "maximum", "minimum", "multipleOf")
ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 500: "api_error"}

Block = namedtuple("Block", "path role body")
Thought = namedtuple("Thought", "prefix previous")  # what came before a thinking block


class Anthropic(Provider):
    host = "api.anthropic.com"
    base_path = "/v1"
    key = "sk-ant-stand-in"
    model = "claude-sonnet-5-6"
    models = {
        model: Model(model, Prices(2, 0.1, 2.5, 10), 10**6, 128_000),
        "claude-haiku-4-5": Model(
            "claude-haiku-4-5-20251001", Prices(1, 0.1, 1.25, 5), 200_000, 64_000, is_current=False
        ),
    }
    routes = {"/v1/messages": "create"}

    def __init__(self, script, thinking=200):
        super().__init__(script, thinking)
        self.thoughts = {}  # by signature

    def error_body(self, refusal):
        kind = ERROR_TYPES.get(refusal.status, "invalid_request_error")
        error = {"type": kind, "message": refusal.message}
        return {"type": "error", "error": error, "request_id": new_id("req_")}

    def authenticate(self, headers):
        # api/getting-started has the first, and anthropic/_client.py sends the second
        sent = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
        if sent != self.key:
            raise Refusal("invalid x-api-key", 401)
        if "anthropic-version" not in headers:  # recalled
            raise Refusal("anthropic-version: header is required")

    def unknown_model(self, name):
        return Refusal(f"model: {name}", 404)  # recalled

    def create(self, request):
        check_fields("", request, FIELDS, required="model max_tokens messages")
        model = self.find_model(request["model"])
        check_settings(request, model)
        blocks = blocks_of(request, model)
        check_tool_results(blocks)
        thought = self.check_thinking(blocks, model)
        ends = prefixes(model.name, self.render(request, blocks))
        sent = ends[-1].tokens
        if sent > model.window:  # recalled
            raise Refusal(f"prompt is too long: {sent} tokens > {model.window} maximum")
        marks = breakpoints(request, blocks)
        thinks = model.is_current or request.get("thinking", {}).get("type") == "enabled"
        output = self.generate(
            prompt_of(request, blocks),
            thinks=thinks,
            limit=request["max_tokens"],
            stops=request.get("stop_sequences"),
        )
        # build-with-claude/prompt-caching: each breakpoint looks for a write in the last 20 blocks.
        # The minimum is that of the 5.5 models and of Haiku 4.5 in litellm's list.
        lookups = [end for i in marks for end in ends[max(0, i - 19) : i + 1]]
        minimum = 512 if model.is_current else 4096
        read, written = self.read_and_write(lookups, [ends[i] for i in marks], minimum)
        hour_ends = [ends[i].tokens for i in marks if marks[i].get("ttl") == "1h"]
        for_an_hour = min(written, max(0, max(hour_ends, default=0) - read))
        prices = model.prices
        if for_an_hour:  # those cost twice the input's price
            extra = (2 * prices.input - prices.cache_write) * for_an_hour / written
            prices = prices._replace(cache_write=prices.cache_write + extra)
        self.charge(prices, sent, output, read, written)
        return {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": model.name,
            "content": self.content_of(output, thought),
            "stop_reason": stop_reason(output),
            "stop_sequence": None if output.is_cut else output.stop,
            "usage": {
                "input_tokens": sent - read - written,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": written - for_an_hour,
                    "ephemeral_1h_input_tokens": for_an_hour,
                },
                "output_tokens": output.tokens,
                "output_tokens_details": {"thinking_tokens": output.thinking},
                "service_tier": "standard",
            },
        }

    def content_of(self, output, thought):
        content = []
        if output.thinking:  # types/thinking_config_adaptive_param.py: its text may be omitted
            signature = new_id("Eq")
            self.thoughts[signature] = thought
            content.append({"type": "thinking", "thinking": "", "signature": signature})
        if output.text:
            content.append({"type": "text", "text": output.text})
        for name, arguments in output.calls:
            call = {"id": new_id("toolu_"), "name": name, "input": arguments}
            content.append({"type": "tool_use", **call, "caller": {"type": "direct"}})
        return content

    def check_thinking(self, blocks, model):
        """Returns what the next thinking block is bound to. Leaving all of them out is no error.

        pydantic_ai/profiles/anthropic.py: a block is bound to the tools, the system prompt and the
        messages before it. Reported: thinking can be dropped from the front, but not the middle.
        """
        pieces = [b"" if is_thinking(block) else canonical(block) for block in blocks]
        ends = prefixes(None, pieces)
        previous = None
        for block, end in zip(blocks, ends, strict=True):
            if not is_thinking(block):
                continue
            invalid = f"{block.path}: Invalid `signature` in `thinking` block"
            thought = self.thoughts.get(block.body.get("signature"))
            if thought is None or block.body.get("thinking") != "":  # types/thinking_block_param.py
                raise Refusal(invalid)
            has_gap = previous and thought.previous and previous != thought.previous
            if model.is_current and (thought.prefix != end or has_gap):
                raise Refusal(
                    f"{invalid}. The block is bound to a different conversation. Remove the block, "
                    'or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
                )
            previous = block.body["signature"]
        return Thought(ends[-1], previous)

    def render(self, request, blocks):
        """tool-use/troubleshooting-tool-use: these settings are part of the messages' prefix."""
        settings = [request.get(name) for name in ("tool_choice", "thinking", "output_config")]
        pending = "".join(json.dumps(setting) for setting in settings if setting).encode()
        for block in blocks:
            piece = (THOUGHT * self.thinking).encode() if is_thinking(block) else canonical(block)
            if block.path.startswith("messages"):
                piece = pending + piece
                pending = b""
            yield piece


def is_thinking(block):
    return block.body.get("type") == "thinking"


def stop_reason(output):
    if output.is_cut:
        return "max_tokens"
    if output.stop:
        return "stop_sequence"
    return "tool_use" if output.calls else "end_turn"


def as_blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content


def text_of(body):
    if body.get("type") == "tool_result":
        return "".join(part["text"] for part in as_blocks(body.get("content", "")))
    return body.get("text", "")


def canonical(block):
    """What the model reads of a block, which a breakpoint does not change."""
    keys = ("name", "description", "input_schema", "id", "input", "tool_use_id")
    fields = {key: block.body[key] for key in keys if key in block.body}
    details = json.dumps(fields, sort_keys=True) if fields else ""
    return f"<{block.role}>{details}{text_of(block.body)}".encode()


def check_fields(path, body, fields, required=""):
    for name in body:
        if name not in fields.split():
            raise Refusal(f"{path}{name}: Extra inputs are not permitted")
    for name in required.split():
        if body.get(name) is None:
            raise Refusal(f"{path}{name}: Field required")


def check_pattern(path, value, pattern):
    if not re.fullmatch(pattern, value):
        raise Refusal(f"{path}: String should match pattern '{pattern}'")


def check_settings(request, model):
    """The rules are in pydantic_ai/profiles/anthropic.py, and the errors reported or recalled."""
    if request["max_tokens"] > model.max_output:
        raise Refusal(
            f"max_tokens: {request['max_tokens']} > {model.max_output}, which is the maximum "
            f"allowed number of output tokens for {model.name}"
        )
    if not all(stop.strip() for stop in request.get("stop_sequences", ())):
        raise Refusal("stop_sequences: each stop sequence must contain non-whitespace")
    config = request.get("output_config", {})
    check_fields("output_config.", config, "effort format")
    if config.get("format"):
        check_fields("output_config.format.", config["format"], "type schema", "type schema")
        check_schema("output_config.format.schema", config["format"]["schema"])
    choice = request.get("tool_choice", {})
    if not isinstance(choice, dict):
        raise Refusal("tool_choice: Input should be a valid dictionary or object")
    thinking = request.get("thinking", {}).get("type")
    if thinking and thinking not in (["adaptive"] if model.is_current else ["enabled", "disabled"]):
        raise Refusal(f'"thinking.type.{thinking}" is not supported for this model.')
    if model.is_current:
        for name, default in {"temperature": 1, "top_p": None, "top_k": None}.items():
            if request.get(name, default) != default:
                raise Refusal(f"`{name}` is deprecated for this model.")
        if choice.get("type") in ("any", "tool"):
            raise Refusal('tool_choice: type "tool" and "any" are not supported for this model.')
    elif "temperature" in request and "top_p" in request:
        raise Refusal("`temperature` and `top_p` cannot both be specified for this model.")
    elif not 0 <= request.get("temperature", 1) <= 1:
        raise Refusal("temperature: range: 0..1")
    elif config.get("effort"):
        raise Refusal("This model does not support the effort parameter.")


def check_schema(path, schema):
    for part in subschemas(schema):
        start = f"{path}: For '{part.get('type')}' type,"
        if part.get("type") == "object" and part.get("additionalProperties") is not False:
            raise Refusal(f"{start} 'additionalProperties' must be explicitly set to false")
        names = [name for name in BAD_KEYWORDS if name in part]
        if len(names) > 1:
            raise Refusal(f"{start} properties {', '.join(names)} are not supported")
        if names:
            raise Refusal(f"{start} property '{names[0]}' is not supported")
        if part.get("minItems", 0) > 1:
            raise Refusal(f"{start} 'minItems' values other than 0 or 1 are not supported")


def blocks_of(request, model):
    """The tools, the system prompt and the messages, in the order of the cache's prefix."""
    check_messages(request["messages"], model)
    blocks = []
    for i, tool in enumerate(request.get("tools", ())):
        check_fields(f"tools.{i}.custom.", tool, TOOL_FIELDS, required="name input_schema")
        check_pattern(f"tools.{i}.custom.name", tool["name"], "^[a-zA-Z0-9_-]{1,128}$")
        if "type" not in tool["input_schema"]:  # types/tool_param.py
            raise Refusal(f"tools.{i}.custom.input_schema.type: Field required")
        if tool.get("strict"):
            check_schema(f"tools.{i}.custom", tool["input_schema"])
        blocks.append(Block(f"tools.{i}", "tools", tool))
    contents = [("system", "system", request.get("system", ""))]
    for i, message in enumerate(request["messages"]):
        contents.append((f"messages.{i}.content", message["role"], message["content"]))
    for path, role, content in contents:
        for i, body in enumerate(as_blocks(content)):
            check_block(f"{path}.{i}", body)
            blocks.append(Block(f"{path}.{i}", role, body))
    return blocks


def check_messages(messages, model):
    """Recalled, but for the system role (reported) and prefill (message_create_params.py)."""
    if not messages:
        raise Refusal("messages: at least one message is required")
    for i, message in enumerate(messages):
        check_fields(f"messages.{i}.", message, "role content", required="role content")
        role = message["role"]
        if role == "system" and i == 0:
            raise Refusal(
                "messages.0: use the top-level 'system' parameter for the initial system prompt"
            )
        if role not in ("user", "assistant") and not (role == "system" and model.is_current):
            raise Refusal(f"role '{role}' is not supported on this model")
        if not message["content"] and not (role == "assistant" and i == len(messages) - 1):
            raise Refusal(
                f"messages.{i}: all messages must have non-empty content except for the optional "
                "final assistant message"
            )
    if model.is_current and messages[-1]["role"] == "assistant":
        raise Refusal(
            "This model does not support assistant message prefill. The conversation must end "
            "with a user message."
        )


def check_block(path, body):
    """The errors are recalled."""
    kind = body.get("type")
    if kind not in BLOCK_FIELDS:
        raise not_simulated(f"a block of type {kind}")
    check_fields(f"{path}.{kind}.", body, BLOCK_FIELDS[kind])
    if kind == "text" and not body["text"].strip():
        rule = "contain non-whitespace text" if body["text"] else "be non-empty"
        raise Refusal(f"{path.partition('.')[0]}: text content blocks must {rule}")
    if kind == "tool_use":
        check_pattern(f"{path}.tool_use.id", body["id"], "^[a-zA-Z0-9_-]+$")
        if not isinstance(body["input"], dict):
            raise Refusal(f"{path}.tool_use.input: Input should be a valid dictionary")


def check_tool_results(blocks):
    """Every call's result is at the front of the next turn (recalled)."""
    ids = set()
    waiting = {}
    for path, role, body in [*blocks, Block("", "user", {})]:
        if body.get("type") == "tool_result":
            if not waiting.pop(body["tool_use_id"], None):
                raise Refusal(
                    f"{path}: unexpected `tool_use_id` found in `tool_result` blocks: "
                    f"{body['tool_use_id']}. Each `tool_result` block must have a corresponding "
                    "`tool_use` block in the previous message."
                )
        elif body.get("type") == "tool_use":
            if body["id"] in ids:
                raise Refusal(f"{path}: `tool_use` ids must be unique")
            ids.add(body["id"])
            waiting[body["id"]] = path.partition(".content")[0]
        elif waiting and role != "assistant":
            raise Refusal(
                f"{min(waiting.values())}: `tool_use` ids were found without `tool_result` blocks "
                f"immediately after: {', '.join(waiting)}."
            )


def breakpoints(request, blocks):
    """Each breakpoint by the position of its block. One at the top level marks the last block."""
    marks = {i: block.body.get("cache_control") for i, block in enumerate(blocks)}
    marks[len(blocks) - 1] = marks[len(blocks) - 1] or request.get("cache_control")
    marks = {i: mark for i, mark in marks.items() if mark}
    if len(marks) > 4:  # build-with-claude/prompt-caching
        raise Refusal(
            f"A maximum of 4 blocks with cache_control may be provided. Found {len(marks)}."
        )
    return marks


def prompt_of(request, blocks):
    messages = []
    for (_, role), group in groupby(blocks, lambda b: (b.path.rpartition(".")[0], b.role)):
        if role == "tools":
            continue
        bodies = [block.body for block in group]
        texts = [body["text"] for body in bodies if body["type"] == "text"]
        message = {"role": role, "content": "".join(texts)}
        for body in bodies:
            if body["type"] == "tool_result":
                result = {"content": text_of(body), "tool_call_id": body["tool_use_id"]}
                messages.append({"role": "tool", **result})
            elif body["type"] == "tool_use":
                call = tool_call(body["name"], body["input"], body["id"])
                message.setdefault("tool_calls", []).append(call)
        if texts or role == "assistant":
            messages.append(message)
    tools = []
    for tool in request.get("tools", ()):
        function = {key: tool[key] for key in ("name", "description", "strict") if key in tool}
        function["parameters"] = tool["input_schema"]
        tools.append({"type": "function", "function": function})
    choice = request.get("tool_choice", {})
    named = {"type": "function", "function": {"name": choice.get("name")}}
    choices = {"auto": "auto", "none": "none", "any": "required", "tool": named}
    schema = (request.get("output_config", {}).get("format") or {}).get("schema")
    return Prompt(
        messages=messages,
        tools=tools,
        tool_choice=choices.get(choice.get("type")),
        schema=schema,
        wants_json=schema is not None,
    )
