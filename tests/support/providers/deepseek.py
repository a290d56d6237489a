"""DeepSeek's chat completions. Its guides are at api-docs.deepseek.com."""

import time

from . import chat
from .base import THOUGHT, Model, Prices, Provider, Refusal, longest, steps, tokens

PEAK_HOURS = (1, 2, 3, 6, 7, 8, 9)  # UTC. As in genai-prices, a weekend is charged like a weekday


class DeepSeek(Provider):
    host = "api.deepseek.com"
    base_path = ""
    key = "sk-deepseek-stand-in"
    model = "deepseek-flash"
    models = {
        "deepseek-v4-flash": Model("deepseek-flash", Prices(0.15, 0.003, 0, 0.6), 10**6, 393_216),
        "deepseek-v4-pro": Model("deepseek-v4-pro", Prices(0.66, 0.022, 0, 1.98), 10**6, 393_216),
    }
    routes = {"/chat/completions": "complete", "/v1/chat/completions": "complete"}

    def __init__(self, script, thinking=200):
        super().__init__(script, thinking)
        self.seen = set()

    def error_body(self, refusal):
        kind = "invalid_request_error"
        error = {"message": refusal.message, "type": kind, "param": None, "code": kind}
        return {"error": error | refusal.fields}

    def authenticate(self, headers):
        sent = headers.get("authorization", "")
        if sent != f"Bearer {self.key}":  # reported
            message = f"Authentication Fails, Your api key: ****{sent[-4:]} is invalid"
            raise Refusal(message, 401, type="authentication_error")

    def unknown_model(self, name):
        names = ", ".join(model.name for model in self.models.values())
        return Refusal(f"The supported API model names are {names}, but you passed {name}.")

    def complete(self, request):
        """Unknown fields are ignored, and so is `max_completion_tokens` (pydantic-ai)."""
        model = self.find_model(request.get("model"))
        prompt = chat.prompt_of(request)
        thinks = (request.get("thinking") or {}).get("type") != "disabled"  # guides/thinking_mode
        check(request, prompt, thinks)
        # guides/thinking_mode: without tools, reasoning that is sent back is not read
        text = chat.render(prompt, request["messages"] if prompt.tools else prompt.messages)
        sent = tokens(text)
        if sent > model.window:  # recalled
            raise Refusal(
                f"This model's maximum context length is {model.window} tokens. However, you "
                f"requested {sent} tokens. Please reduce the length of the messages or completion."
            )
        limit = request.get("max_tokens") or model.max_output
        if not 1 <= limit <= model.max_output:  # recalled
            raise Refusal(
                "Invalid max_tokens value, the valid range of max_tokens is "
                f"[1, {model.max_output}]"
            )
        output = self.generate(prompt, thinks=thinks, limit=limit, stops=request.get("stop"))
        factor = 2 if time.gmtime().tm_hour in PEAK_HOURS else 1
        prices = Prices(*(factor * price for price in model.prices))
        read = self.read_units(steps(model.name, text))
        message = chat.message_of(output)
        usage = {
            "prompt_tokens_details": {"cached_tokens": read},
            "prompt_cache_hit_tokens": read,
            "prompt_cache_miss_tokens": sent - read,
        }
        if thinks:
            message["reasoning_content"] = THOUGHT * output.thinking
            usage["completion_tokens_details"] = {"reasoning_tokens": output.thinking}
        bill = self.charge(prices, sent, output, read)
        return chat.completion(model.name, output, message, bill, **usage)

    def read_units(self, candidates):
        """guides/kv_cache: a hit is a whole earlier input, or what two earlier inputs shared.

        The guide also has units at intervals in long inputs, but does not say how long.
        """
        with self.lock:
            read = longest(candidates, self.cache)
            shared = [prefix for prefix in candidates if prefix in self.seen]
            self.cache.update(shared[-1:], candidates[-1:])
            self.seen.update(candidates)
        return read


def check(request, prompt, thinks):
    for i, message in enumerate(request["messages"]):
        if message["role"] == "developer":  # recalled
            raise Refusal(
                "Failed to deserialize the JSON body into the target type: "
                f"messages[{i}].role: unknown variant `developer`"
            )
    chat.check_tool_results(prompt.messages)
    if prompt.schema is not None:  # pydantic_ai/providers/deepseek.py
        raise Refusal("This response_format type is unavailable now")
    if prompt.wants_json and "json" not in prompt.text.lower():  # recalled
        raise Refusal(
            "Prompt must contain the word 'json' in some form to use 'response_format' of type "
            "'json_object'."
        )
    if thinks and prompt.tool_choice not in (None, "auto", "none"):  # the same file
        raise Refusal("Thinking mode does not support this tool_choice")
    # guides/thinking_mode asks for the reasoning of every turn. In pydantic-ai's recordings, the
    # server lets an earlier turn go without, and takes an empty text.
    if thinks and prompt.tools:
        for _, message in chat.current_turn(request["messages"]):
            if message.get("reasoning_content") is None:
                raise Refusal(
                    "The `reasoning_content` in the thinking mode must be passed back to the API."
                )
