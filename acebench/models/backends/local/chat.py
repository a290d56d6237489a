"""A chat model in this process, through mistralrs."""

import json
import os
from typing import Any

from acebench.errors import UsageError, unknown
from acebench.models.backends.local.weights import Weights, reason
from acebench.models.json_replies import answer_of
from acebench.models.request import NEEDS_TOOLS, ModelOptions, Request
from acebench.runlog.records import Reply, Usage

# Small models often never stop by themselves, and a CPU makes only a few tokens a second.
MAX_TOKENS = 512

_FILES = ("*.json", "*.jinja", "model*.safetensors")
_EXTRA_FIELDS = (
    "enable_thinking",
    "frequency_penalty",
    "min_p",
    "presence_penalty",
    "reasoning_effort",
    "repetition_penalty",
    "stop_seqs",
    "top_k",
    "top_p",
)
# On a CPU, the engine never drops a prompt from its prefix cache, so it is started again now and
# then. A block takes about 100 MB with SmolLM2-1.7B.
_BLOCK_TOKENS, _MOST_BLOCKS = 512, 64
_GRAMMAR_OPTIONS = {
    # Left free, whitespace takes many of the tokens, and a small model can loop on it.
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    # Keywords that a grammar cannot hold are checked when the reply is parsed.
    "lenient": True,
    "coerce_one_of": True,
}


class Local:
    """A Hugging Face id or a folder of safetensors weights."""

    priced = True
    serial = True
    is_remote = False
    _blocks_kept = 0

    def __init__(self, name: str, options: ModelOptions) -> None:
        for field in options.extra:
            if field not in _EXTRA_FIELDS:
                raise unknown("model.extra field for a local model", field, _EXTRA_FIELDS)
        self._weights, self._options = Weights(name), options

    def prepare(self) -> None:
        self._folder, self._served = self._weights.fetch(_FILES)
        self._load()

    def _load(self) -> None:
        self._runner: Any = None  # which frees the engine that it replaces
        self._has_sampled, self._blocks_kept = False, 0
        os.environ.setdefault("RUST_LOG", "off")
        # Idle workers otherwise spin, which halves the speed as soon as the cores are shared.
        os.environ.setdefault("CANDLE_BARRIER_POOL_SPIN_LIMIT", "100")
        import mistralrs

        try:
            which: Any = mistralrs.Which.Plain(model_id=str(self._folder))
            self._runner = mistralrs.Runner(which=which, token_source="none")
        except ValueError as error:
            raise UsageError(
                f"local:{self._weights.name} could not be loaded as a chat model: {reason(error)}"
            ) from None

    def send(self, request: Request) -> Reply:
        if request.tools or any("tool_calls" in message for message in request.messages):
            raise UsageError(
                f"{NEEDS_TOOLS} local:{self._weights.name} cannot call tools in this process. "
                "Start a server that can, then pass --model NAME --base-url URL."
            )
        if self._blocks_kept >= _MOST_BLOCKS:
            self._load()
        try:
            self._skip_draws(request)
            response = self._generate(**self._fields(request))
        except (AttributeError, TypeError, ValueError) as error:  # a malformed schema too
            said = reason(error)
            if "sequence length is greater" in said:
                return Reply(
                    text=said, failure="overflow", usage=Usage(input_tokens=0), dollars=0.0
                )
            remedy = " (Try --set model.json_mode=prompt.)" if "grammar" in said else ""
            raise UsageError(f"local:{self._weights.name} failed: {said}{remedy}") from None
        choice, used = response.choices[0], response.usage
        self._blocks_kept += 1 + (used.prompt_tokens + used.completion_tokens) // _BLOCK_TOKENS
        reply = Reply(
            text=choice.message.content or "",
            cut_off=choice.finish_reason == "length",
            served=self._served,
            usage=Usage(input_tokens=used.prompt_tokens, output_tokens=used.completion_tokens),
            dollars=0.0,
        )
        return answer_of(reply)

    def _generate(self, **fields: Any) -> Any:
        import mistralrs

        chat = mistralrs.ChatCompletionRequest(model="default", **fields)
        return self._runner.send_chat_completion_request(chat)

    def _skip_draws(self, request: Request) -> None:
        """The engine's generator takes no seed, and starts from the same state in every process.

        So a sample that came first after a resume would repeat the one that came first before it.
        """
        if self._has_sampled or not self._options.temperature_for(request):
            return
        self._has_sampled = True
        for _ in range(request.sample):
            self._generate(messages=[{"role": "user", "content": "."}], temperature=1, max_tokens=1)

    def _fields(self, request: Request) -> dict[str, Any]:
        options = self._options
        grammar = self._grammar(request)
        held = request.schema is not None and grammar is not None
        messages = request.messages if held else request.with_format_prompt()
        fields: dict[str, Any] = {
            "messages": [{"role": each["role"], "content": each["content"]} for each in messages],
            "temperature": options.temperature_for(request),
            "max_tokens": options.max_tokens_for(request) or MAX_TOKENS,
            "stop_seqs": list(request.stop) or None,
            **request.sampling(),
        }
        if grammar is not None:
            fields["grammar"] = json.dumps({"x-guidance": _GRAMMAR_OPTIONS, **grammar})
            fields["grammar_type"] = "json_schema"
        return fields | options.extra

    def _grammar(self, request: Request) -> Any:
        """The JSON Schema that the reply is held to, or None."""
        mode = self._options.json_mode
        if request.schema is not None:
            return _closed(request.schema) if mode == "schema" else None
        return {"type": "object"} if request.json_object and mode != "prompt" else None


def _closed(schema: Any) -> Any:
    """Forbid keys that the schema does not name, or a small model invents them without end."""
    if isinstance(schema, list):
        return [_closed(each) for each in schema]
    if not isinstance(schema, dict) or "allOf" in schema:
        return schema
    closed = dict(schema)
    for key in schema.keys() & {"items", "prefixItems", "anyOf", "oneOf"}:
        closed[key] = _closed(schema[key])
    for key in schema.keys() & {"properties", "$defs"}:
        closed[key] = {name: _closed(part) for name, part in schema[key].items()}
    if "properties" in schema and set(schema.get("required", ())) <= set(schema["properties"]):
        closed.setdefault("additionalProperties", False)
    return closed
