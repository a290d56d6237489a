"""Gemini's OpenAI-compatible endpoint. Its guides are at ai.google.dev/gemini-api/docs."""

from . import chat
from .base import Model, Prices, Provider, Refusal, as_list, embedding, new_id, tokens

# Reported as unknown: seed, frequency_penalty, prompt_cache_key, top_k and reasoning.
FIELDS = """
    model messages tools tool_choice parallel_tool_calls stream stream_options max_tokens
    max_completion_tokens temperature top_p n stop presence_penalty response_format
    reasoning_effort modalities audio service_tier user web_search_options extra_body
"""
DUMMY_SIGNATURES = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 500: "INTERNAL"}


class Gemini(Provider):
    host = "generativelanguage.googleapis.com"
    base_path = "/v1beta/openai"
    key = "AIza-gemini-stand-in"
    model = "gemini-3.5-flash"
    embedding_model = "gemini-embedding-001"
    models = {
        model: Model(model, Prices(1.5, 0.15, 0, 9), 2**20, 2**16),
        "gemini-2.5-flash": Model(
            "gemini-2.5-flash", Prices(0.3, 0.03, 0, 2.5), 2**20, 2**16, is_current=False
        ),
    }
    routes = {f"{base_path}/chat/completions": "complete", f"{base_path}/embeddings": "embed"}

    def __init__(self, script, thinking=200):
        super().__init__(script, thinking)
        self.signatures = set(DUMMY_SIGNATURES)

    def error_body(self, refusal):
        """Reported: an error comes in a list."""
        status = refusal.status
        return [{"error": {"code": status, "message": refusal.message, "status": STATUSES[status]}}]

    def authenticate(self, headers):
        if headers.get("authorization") != f"Bearer {self.key}":  # reported, as a 400
            raise Refusal("API key not valid. Please pass a valid API key.")

    def unknown_model(self, name):
        return Refusal(f"models/{name} is not found for API version v1main", 404)  # recalled

    def complete(self, request):
        check_fields(request, FIELDS)
        model = self.find_model(request["model"].removeprefix("models/"))
        if request.get("presence_penalty"):  # pydantic_ai/profiles/google.py
            raise Refusal("Penalty is not enabled for this model")
        prompt = chat.prompt_of(request)
        check_tools(prompt.tools)
        if model.is_current:
            self.check_signatures(request["messages"])
        text = chat.render(prompt, prompt.messages)
        sent = tokens(text)
        if sent > model.window:  # recalled
            raise Refusal(
                f"The input token count ({sent}) exceeds the maximum number of tokens allowed "
                f"({model.window})."
            )
        output = self.generate(
            prompt,
            thinks=model.is_current or request.get("reasoning_effort") != "none",
            limit=request.get("max_completion_tokens") or request.get("max_tokens") or 2**16,
            stops=request.get("stop"),
        )
        # The minimum is in litellm's list of models. The real cache promises no hit.
        read = self.read_steps(model.name, text, 4096 if model.is_current else 2048)
        message = chat.message_of(output)
        if not output.text:  # recalled
            del message["content"]
        if output.calls and model.is_current:
            signature = new_id("Eq")
            self.signatures.add(signature)
            message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": signature}}
        # pydantic_ai/providers/openai.py: only the total counts thinking
        usage = {"completion_tokens": output.tokens - output.thinking}
        if read:
            usage["prompt_tokens_details"] = {"cached_tokens": read}
        bill = self.charge(model.prices, sent, output, read)
        return chat.completion(request["model"], output, message, bill, **usage)

    def check_signatures(self, messages):
        """The first call of each step in this turn has one (recalled, with reported errors)."""
        for position, message in chat.current_turn(messages):
            if not message.get("tool_calls"):
                continue
            call = message["tool_calls"][0]
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            if not signature:
                raise Refusal(
                    "Function call is missing a thought_signature in functionCall parts. This is "
                    "required for tools to work correctly, and missing thought_signature may lead "
                    "to degraded model performance. Additional data, function call "
                    f"`default_api:{call['function']['name']}` , position {position + 1}."
                )
            if signature not in self.signatures:
                raise Refusal("Corrupted thought signature.")

    def embed(self, request):
        check_fields(request, "model input dimensions encoding_format user")
        name = request["model"].removeprefix("models/")
        if name != self.embedding_model:
            raise self.unknown_model(name)
        texts = as_list(request["input"])
        if len(texts) > 100:  # recalled
            raise Refusal(
                "* BatchEmbedContentsRequest.requests: at most 100 requests can be in one batch"
            )
        size = request.get("dimensions") or 3072
        data = [
            {"object": "embedding", "index": i, "embedding": embedding(text, size)}
            for i, text in enumerate(texts)
        ]
        del data[0]["index"]  # reported. That there is no usage is recalled
        return {"object": "list", "data": data, "model": request["model"]}


def check_tools(tools):
    """Reported up to 2025. Google's reference lets a function leave `parameters` unset."""
    for position, tool in enumerate(tools):
        schema = tool["function"].get("parameters") or {}
        if schema.get("type") == "object" and not schema.get("properties"):
            raise Refusal(
                f"* GenerateContentRequest.tools[0].function_declarations[{position}].parameters"
                ".properties: should be non-empty for OBJECT type\n"
            )


def check_fields(request, fields):
    lines = [
        f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
        for name in request
        if name not in fields.split()
    ]
    if lines:
        raise Refusal("\n".join(lines))
