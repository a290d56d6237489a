"""OpenAI's chat completions, Responses and embeddings. Its guides are at developers.openai.com.

A Responses request is checked, rewritten as a chat request, and then shares that one's rules.
"""

import base64
import json
import re
import struct
import time
from itertools import takewhile

from . import chat
from .base import (
    THOUGHT,
    Model,
    Prices,
    Provider,
    Refusal,
    as_list,
    embedding,
    new_id,
    not_simulated,
    prefixes,
    subschemas,
    tokens,
)

# openai/types/chat/completion_create_params.py, and the *_param(s).py of openai/types/responses
SHARED_FIELDS = """
    model metadata moderation parallel_tool_calls prompt_cache_key prompt_cache_options
    prompt_cache_retention safety_identifier service_tier store stream stream_options temperature
    tool_choice tools top_logprobs top_p user
"""
CHAT_FIELDS = f"""{SHARED_FIELDS}
    messages audio frequency_penalty function_call functions logit_bias logprobs max_tokens
    max_completion_tokens modalities n prediction presence_penalty reasoning_effort
    response_format seed stop verbosity web_search_options
"""
RESPONSES_FIELDS = f"""{SHARED_FIELDS}
    input instructions access_programs background background_options context_management
    conversation image include max_output_tokens max_tool_calls previous_response_id prompt
    reasoning storage_routing text truncation
"""
ITEM_FIELDS = {  # those required, and the others
    "message": ("role content", "type id status phase"),
    "reasoning": ("summary", "type id status content encrypted_content"),
    "function_call": ("call_id name arguments", "type id status caller namespace async"),
    "function_call_output": ("call_id output", "type id status caller name namespace"),
}
PART_FIELDS = {
    "input_text": "type prompt_cache_breakpoint",
    "output_text": "type annotations logprobs",
}
# pydantic_ai/profiles/openai.py: reasoning refuses these. Each is shown with its default.
SAMPLING = {
    "temperature": 1,
    "top_p": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "logit_bias": {},
    "logprobs": False,
}
NEWEST = "gpt-6.2-sol"  # the same file: it always reasons, and never caches `instructions`


class OpenAI(Provider):
    host = "api.openai.com"
    base_path = "/v1"
    key = "sk-openai-stand-in"
    model = NEWEST
    embedding_model = "text-embedding-3-small"
    models = {
        NEWEST: Model(NEWEST, Prices(2, 0.1, 2.5, 10), 922_000, 128_000),
        "gpt-6-luna": Model("gpt-6-luna", Prices(0.1, 0.01, 0.125, 0.5), 922_000, 128_000),
        "gpt-4o-mini": Model(
            "gpt-4o-mini-2024-07-18", Prices(0.15, 0.075, 0, 0.6), 128_000, 16_384, is_current=False
        ),
    }
    routes = {
        "/v1/chat/completions": "complete",
        "/v1/responses": "create_response",
        "/v1/embeddings": "embed",
    }

    def __init__(self, script, thinking=200):
        super().__init__(script, thinking)
        self.encrypted = {}  # the id of each encrypted content
        self.stored = {}  # for the id of a stored reasoning item, that of the item after it

    def error_body(self, refusal):
        error = {"message": refusal.message, "type": "invalid_request_error"}
        return {"error": {**error, "param": None, "code": None, **refusal.fields}}

    def authenticate(self, headers):
        sent = headers.get("authorization", "")
        if sent != f"Bearer {self.key}":  # recalled
            message = f"Incorrect API key provided: ****{sent[-4:]}."
            raise Refusal(message, 401, code="invalid_api_key")

    def unknown_model(self, name):
        message = f"The model `{name}` does not exist or you do not have access to it."  # recalled
        return Refusal(message, 404, code="model_not_found")

    def complete(self, request):
        check_fields("", request, "model messages", CHAT_FIELDS)
        model = self.find_model(request["model"])
        thinks = reasons(model, "reasoning_effort", request.get("reasoning_effort"))
        check_chat(request, model, thinks)
        output, bill = self.answer(request, model, thinks)
        message = chat.message_of(output) | {"refusal": None, "annotations": []}
        if output.calls and not output.text:
            message["content"] = None
        usage = {
            "prompt_tokens_details": cache_usage(bill),
            "completion_tokens_details": {"reasoning_tokens": output.thinking},
        }
        return chat.completion(model.name, output, message, bill, **usage)

    def create_response(self, request):
        check_fields("", request, "model input", RESPONSES_FIELDS)
        if request.get("previous_response_id") or request.get("conversation"):
            raise not_simulated("stored conversations")
        model = self.find_model(request["model"])
        thinks = reasons(model, "reasoning.effort", (request.get("reasoning") or {}).get("effort"))
        if not model.is_current and "reasoning.encrypted_content" in (request.get("include") or ()):
            message = "Encrypted content is not supported with this model."  # reported
            raise Refusal(message, param="include")
        items = request["input"]
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        check_responses(request, items)
        is_stored = request.get("store") is not False
        self.check_reasoning(items, is_stored)
        rewritten = self.as_chat(request, items)
        is_late = model.name == NEWEST and bool(request.get("instructions"))
        output, bill = self.answer(rewritten, model, thinks, has_late_instructions=is_late)
        return {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model.name,
            "status": "incomplete" if output.is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if output.is_cut else None,
            "error": None,
            "output": self.items_of(output, model, is_stored),
            "parallel_tool_calls": True,
            "tool_choice": request.get("tool_choice") or "auto",
            "tools": request.get("tools") or [],
            "usage": {
                "input_tokens": bill.input_tokens,
                "input_tokens_details": cache_usage(bill),
                "output_tokens": bill.output_tokens,
                "output_tokens_details": {"reasoning_tokens": output.thinking},
                "total_tokens": bill.input_tokens + bill.output_tokens,
            },
        }

    def answer(self, request, model, thinks, has_late_instructions=False):
        """Checks what both formats share in a chat request, and gives its output and bill."""
        prompt = chat.prompt_of(request)
        check_shared(request, prompt, model, thinks)
        messages = request["messages"]
        text = chat.render(prompt, messages)
        sent = tokens(text)
        if sent > model.window:  # recalled
            message = "Your input exceeds the context window of this model."
            raise Refusal(message, code="context_length_exceeded")
        limit = request.get("max_completion_tokens") or request.get("max_tokens")
        output = self.generate(
            prompt, thinks=thinks, limit=limit or model.max_output, stops=request.get("stop")
        )
        if model.is_current:
            cacheable = messages[1:] if has_late_instructions else messages
            read, written = self.use_breakpoints(request, prompt, cacheable)
        else:  # guides/prompt-caching
            read = self.read_steps(model.name, text, 1024)
            written = 0
        return output, self.charge(model.prices, sent, output, read, written)

    def use_breakpoints(self, request, prompt, messages):
        """guides/prompt-caching, for GPT-5.6 and later. A shared prefix is not enough for a hit."""
        pieces = [chat.preamble(prompt)]
        explicit = []
        message_ends = []
        for message in messages:
            pieces.append(chat.opening(message))
            for part in chat.parts_of(message):
                pieces.append(part["text"])
                if part.get("prompt_cache_breakpoint"):
                    explicit.append(len(pieces) - 1)
            message_ends.append(len(pieces) - 1)
        lookups = explicit[:2] + explicit[-50:]
        writes = explicit[-4:]
        if (request.get("prompt_cache_options") or {}).get("mode") != "explicit":
            roles = [chat.role_of(message) for message in messages]
            system_count = len(list(takewhile("system".__eq__, roles)))
            system_end = message_ends[:system_count][-1:]
            eligible = list(system_end)
            for end, role, following in zip(message_ends, roles, [*roles[1:], None], strict=False):
                if role == "user" or (role == "tool" and following != "tool"):
                    eligible.append(end)
            lookups += system_end + eligible[-21:]
            writes = explicit[-3:] + eligible[-1:]
        scope = request["model"], request.get("prompt_cache_key")
        ends = prefixes(scope, (piece.encode() for piece in pieces))
        return self.read_and_write([ends[i] for i in lookups], [ends[i] for i in writes], 1024)

    def items_of(self, output, model, is_stored):
        items = []
        if output.text:
            message = {
                "type": "message",
                "id": new_id("msg_"),
                "role": "assistant",
                "status": "incomplete" if output.is_cut else "completed",
                "content": [{"type": "output_text", "text": output.text, "annotations": []}],
            }
            if model.is_current:
                message["phase"] = "commentary" if output.calls else "final_answer"
            items.append(message)
        for name, arguments in output.calls:
            call = {"call_id": new_id("call_"), "name": name, "arguments": json.dumps(arguments)}
            items.append(
                {"type": "function_call", "id": new_id("fc_"), "status": "completed", **call}
            )
        if output.thinking:  # response_reasoning_item_param.py: the content needs no `include`
            id = new_id("rs_")
            content = new_id("gAAAA")
            self.encrypted[content] = id
            if is_stored:
                self.stored[id] = items[0]["id"] if items else None
            items.insert(
                0, {"type": "reasoning", "id": id, "summary": [], "encrypted_content": content}
            )
        return items

    def check_reasoning(self, items, is_stored):
        """Reported. Leaving out both the reasoning and the other items' ids is no error."""
        ids = [item.get("id") for item in items]
        for item, following in zip(items, [*ids[1:], None], strict=False):
            id = item.get("id")
            if item.get("type") != "reasoning":
                continue
            if content := item.get("encrypted_content"):
                if content not in self.encrypted or id not in (None, self.encrypted[content]):
                    message = f"The encrypted content for item {id} could not be verified."
                    raise Refusal(message, code="invalid_encrypted_content")
            elif id and not (is_stored and id in self.stored):
                message = f"Item with id '{id}' not found."
                if not is_stored:
                    message += " Items are not persisted when `store` is set to false."
                raise Refusal(message, 404, param="input")
            if is_stored and id in self.stored and following != (self.stored[id] or ""):
                raise Refusal(
                    f"Item '{id}' of type 'reasoning' was provided without its required following "
                    "item.",
                    param="input",
                )
        if is_stored:
            kinds = {item["id"]: item.get("type", "message") for item in items if item.get("id")}
            for id, following in self.stored.copy().items():
                if following in kinds and id not in kinds:
                    raise Refusal(
                        f"Item '{following}' of type '{kinds[following]}' was provided without "
                        f"its required 'reasoning' item: '{id}'.",
                        param="input",
                    )

    def as_chat(self, request, items):
        messages = []
        if request.get("instructions"):
            messages.append({"role": "system", "content": request["instructions"]})
        is_open = False  # whether the last message is an assistant's that may go on
        for item in items:
            kind = item.get("type", "message")
            if kind == "function_call_output":
                result = {"tool_call_id": item["call_id"], "content": as_parts(item["output"])}
                messages.append({"role": "tool", **result})
            elif kind == "message" and item["role"] != "assistant":
                messages.append({"role": item["role"], "content": as_parts(item["content"])})
            elif not is_open:
                messages.append({"role": "assistant", "content": []})
            is_open = messages[-1]["role"] == "assistant"
            if kind == "reasoning":
                messages[-1]["reasoning_content"] = THOUGHT * self.thinking
            elif kind == "function_call":
                function = {"name": item["name"], "arguments": item["arguments"]}
                call = {"id": item["call_id"], "type": "function", "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
            elif is_open:
                messages[-1]["content"] += as_parts(item["content"])
        form = (request.get("text") or {}).get("format") or {}
        choice = request.get("tool_choice")
        return {
            **request,
            "messages": messages,
            "tools": [as_function(tool) for tool in request.get("tools") or ()],
            "tool_choice": as_function(choice) if isinstance(choice, dict) else choice,
            "response_format": {"type": form.get("type"), "json_schema": form},
            "max_completion_tokens": request.get("max_output_tokens"),
        }

    def embed(self, request):
        if request["model"] != self.embedding_model:
            raise self.unknown_model(request["model"])
        texts = as_list(request["input"])
        sizes = [tokens(text) if isinstance(text, str) else len(text) for text in texts]
        if not 1 <= len(texts) <= 2048 or not all(sizes):  # types/embedding_create_params.py
            raise Refusal("'$.input' is invalid.")
        if max(sizes) > 8192:  # the same file
            raise Refusal("This model's maximum context length is 8192 tokens.")
        data = []
        for i, text in enumerate(texts):
            vector = embedding(text, request.get("dimensions") or 1536)
            if request.get("encoding_format") == "base64":
                vector = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
            data.append({"object": "embedding", "index": i, "embedding": vector})
        usage = {"prompt_tokens": sum(sizes), "total_tokens": sum(sizes)}
        return {"object": "list", "data": data, "model": request["model"], "usage": usage}


def cache_usage(bill):
    return {"cached_tokens": bill.cache_read_tokens, "cache_write_tokens": bill.cache_write_tokens}


def as_parts(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [part | {"type": "text"} for part in content]


def as_function(flat):
    return {"type": "function", "function": {key: flat[key] for key in flat if key != "type"}}


def unsupported(name, advice=""):
    message = f"Unsupported parameter: '{name}' is not supported with this model.{advice}"
    return Refusal(message, param=name, code="unsupported_parameter")


def check_fields(path, body, required, optional=None):
    """The errors are recalled. Without `optional`, any other field passes."""
    for name in required.split():
        if body.get(name) is None:
            message = f"Missing required parameter: '{path}{name}'."
            raise Refusal(message, param=path + name, code="missing_required_parameter")
    for name in body:
        if optional and name not in f"{required} {optional}".split():
            message = f"Unknown parameter: '{path}{name}'."
            raise Refusal(message, param=path + name, code="unknown_parameter")


def reasons(model, name, effort):
    """pydantic_ai/profiles/openai.py has each model's efforts. The errors are recalled."""
    if effort and not model.is_current:
        raise unsupported(name)
    if effort == "minimal" or (effort == "none" and model.name == NEWEST):
        message = f"Unsupported value: '{name}' does not support '{effort}' with this model."
        raise Refusal(message, param=name, code="unsupported_value")
    return model.is_current and effort != "none"


def check_chat(request, model, thinks):
    """The rules are in completion_create_params.py and pydantic_ai/profiles/openai.py."""
    if model.is_current and request.get("max_tokens") is not None:
        raise unsupported("max_tokens", " Use 'max_completion_tokens' instead.")
    if model.is_current and request.get("stop"):
        raise unsupported("stop")
    if thinks and request.get("temperature") not in (None, 1):
        raise Refusal(
            f"Unsupported value: 'temperature' does not support {request['temperature']} with this "
            "model. Only the default (1) value is supported.",
            param="temperature",
            code="unsupported_value",
        )
    if thinks and request.get("tools"):  # reported
        raise Refusal(
            f"Function tools with reasoning_effort are not supported for {model.name} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'.",
            param="reasoning_effort",
        )
    limit = request.get("max_completion_tokens") or request.get("max_tokens") or 0
    if limit > model.max_output:  # recalled, as is the rest
        raise Refusal(
            f"max_tokens is too large: {limit}. This model supports at most {model.max_output} "
            f"completion tokens, whereas you provided {limit}.",
            param="max_tokens",
            code="invalid_value",
        )
    if request.get("tool_choice") and not request.get("tools"):
        raise Refusal(
            "Invalid value for 'tool_choice': 'tool_choice' is only allowed when 'tools' are "
            "specified.",
            param="tool_choice",
        )
    check_json_word(request.get("response_format"), request["messages"], "messages")
    chat.check_tool_results(request["messages"])


def check_responses(request, items):
    limit = request.get("max_output_tokens")
    if limit is not None and limit < 16:  # litellm/llms/openai/responses/transformation.py
        raise Refusal(
            "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16, "
            f"but got {limit} instead.",
            param="max_output_tokens",
            code="integer_below_min_value",
        )
    for i, tool in enumerate(request.get("tools") or ()):
        check_fields(f"tools[{i}].", tool, "type name")
    if isinstance(request.get("tool_choice"), dict):
        check_fields("tool_choice.", request["tool_choice"], "type name")
    form = (request.get("text") or {}).get("format") or {}
    if form.get("type") == "json_schema":
        check_fields("text.format.", form, "name schema", "type strict description")
    check_json_word(form, items, "input")
    waiting = {}
    for i, item in enumerate(items):
        check_item(f"input[{i}].", item)
        if item.get("type") == "function_call":
            waiting[item["call_id"]] = item
        elif item.get("type") == "function_call_output" and not waiting.pop(item["call_id"], None):
            message = f"No tool call found for function call output with call_id {item['call_id']}."
            raise Refusal(message, param="input")  # reported
    if waiting:
        raise Refusal(f"No tool output found for function call {min(waiting)}.", param="input")


def check_item(path, item):
    kind = item.get("type", "message")
    if kind not in ITEM_FIELDS:
        raise not_simulated(f"an item of type {kind}")
    check_fields(path, item, *ITEM_FIELDS[kind])
    if item.get("role", "user") not in ("user", "assistant", "system", "developer"):
        raise Refusal(f"Invalid value: '{item['role']}'.", param=path[:-1], code="invalid_value")
    key = "content" if kind == "message" else "output"
    expected = "output_text" if item.get("role") == "assistant" else "input_text"
    if isinstance(item.get(key), list):
        for i, part in enumerate(item[key]):
            if part.get("type") != expected:  # reported
                message = f"Invalid value: '{part.get('type')}'. Supported values are: '{expected}'"
                raise Refusal(message, param=f"{path}{key}[{i}]", code="invalid_value")
            check_fields(f"{path}{key}[{i}].", part, "text", PART_FIELDS[expected])


def check_json_word(form, messages, name):
    """Recalled. The word does not count in `instructions`."""
    if (form or {}).get("type") == "json_object" and "json" not in json.dumps(messages).lower():
        message = f"'{name}' must contain the word 'json' in some form, to use 'json_object'."
        raise Refusal(message, param=name)


def check_shared(request, prompt, model, thinks):
    for name, default in SAMPLING.items():
        if thinks and request.get(name) not in (None, default):
            raise unsupported(name)
    if not model.is_current:  # reported
        parts = [part for message in request["messages"] for part in chat.parts_of(message)]
        for name in ("prompt_cache_options", "prompt_cache_breakpoint"):
            if any(name in body for body in [request, *parts]):
                message = f"{name} is not supported on this model"
                raise Refusal(message, param=name, code="invalid_parameter")
    for tool in prompt.tools:
        check_schema("function", tool["function"], "parameters")
    if prompt.schema is not None:
        check_schema("response_format", request["response_format"]["json_schema"], "schema")


def check_schema(kind, definition, key):
    """The name's rule is in completion_create_params.py. Those of strict schemas are recalled."""
    name = definition.get("name", "")
    if not re.fullmatch("[a-zA-Z0-9_-]+", name):
        message = "Invalid 'name': string does not match pattern '^[a-zA-Z0-9_-]+$'."
        raise Refusal(message, code="invalid_value")
    if not definition.get("strict"):
        return
    for part in subschemas(definition.get(key)):
        if part.get("type") == "object" and part.get("additionalProperties") is not False:
            fault = "'additionalProperties' is required to be supplied and to be false."
        elif set(part.get("properties", ())) - set(part.get("required", ())):
            fault = "'required' is required to be an array including every key in properties."
        else:
            continue
        raise Refusal(f"Invalid schema for {kind} '{name}': {fault}", code="invalid_json_schema")
