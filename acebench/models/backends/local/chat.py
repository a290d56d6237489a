"""A chat model in this process, through mistralrs."""

import json
import os
from typing import Any

from acebench.errors import UsageError, unknown
from acebench.models.backends.local.weights import Weights, reason
from acebench.models.json_replies import answer_of
from acebench.models.request import ModelOptions, Request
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

    def __init__(self, name: str, options: ModelOptions) -> None:
        for field in options.extra:
            if field not in _EXTRA_FIELDS:
                raise unknown("model.extra field for a local model", field, _EXTRA_FIELDS)
        self._weights, self._options = Weights(name), options

    def prepare(self) -> None:
        folder, self._served = self._weights.fetch(_FILES)
        os.environ.setdefault("RUST_LOG", "off")
        # Idle workers otherwise spin, which halves the speed as soon as the cores are shared.
        os.environ.setdefault("CANDLE_BARRIER_POOL_SPIN_LIMIT", "100")
        import mistralrs

        try:
            which: Any = mistralrs.Which.Plain(model_id=str(folder))
            self._runner = mistralrs.Runner(which=which, token_source="none")
        except ValueError as error:
            raise UsageError(
                f"local:{self._weights.name} could not be loaded as a chat model: {reason(error)}"
            ) from None

    def send(self, request: Request) -> Reply:
        import mistralrs

        options = self._options
        held = request.schema is not None and options.json_mode == "schema"
        fields: dict[str, Any] = {
            "messages": list(request.messages if held else request.spelt_out()),
            "temperature": options.temperature_for(request),
            "max_tokens": options.max_tokens_for(request) or MAX_TOKENS,
        }
        if held:
            grammar = json.dumps({"x-guidance": _GRAMMAR_OPTIONS, **_closed(request.schema)})
            fields |= {"grammar": grammar, "grammar_type": "json_schema"}
        try:
            chat = mistralrs.ChatCompletionRequest(model="default", **fields, **options.extra)
            response: Any = self._runner.send_chat_completion_request(chat)
        except (TypeError, ValueError) as error:
            said = reason(error)
            if "sequence length is greater" in said:
                return Reply(
                    text=said, failure="overflow", usage=Usage(input_tokens=0), dollars=0.0
                )
            remedy = " (Try --set model.json_mode=prompt.)" if "grammar" in said else ""
            raise UsageError(f"local:{self._weights.name} failed: {said}{remedy}") from None
        choice, used = response.choices[0], response.usage
        reply = Reply(
            text=choice.message.content or "",
            cut_off=choice.finish_reason == "length",
            served=self._served,
            usage=Usage(input_tokens=used.prompt_tokens, output_tokens=used.completion_tokens),
            dollars=0.0,
        )
        return answer_of(reply)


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
