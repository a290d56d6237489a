"""OpenRouter, for a model with a small window: openrouter.ai/docs, "Message Transforms"."""

from . import chat
from .base import Prices, Provider, Refusal, tokens

WINDOW = 8192  # up to this, compression is on unless the request turns it off


class OpenRouter(Provider):
    host = "openrouter.ai"
    base_path = "/api/v1"
    key = "sk-or-stand-in"
    routes = {f"{base_path}/chat/completions": "complete"}

    def authenticate(self, headers):
        if headers.get("authorization") != f"Bearer {self.key}":  # recalled
            raise Refusal("No auth credentials found", 401)

    def error_body(self, refusal):
        return {"error": {"code": refusal.status, "message": refusal.message}}

    def complete(self, request):
        prompt = chat.prompt_of(request)
        sent = tokens(chat.render(prompt, prompt.messages))
        plugins = {plugin["id"]: plugin for plugin in request.get("plugins", ())}
        compresses = plugins.get("context-compression", {}).get("enabled", True)
        if sent > WINDOW and not compresses:  # reported
            raise Refusal(
                f"This endpoint's maximum context length is {WINDOW} tokens. However, you "
                f"requested about {sent} tokens ({sent} of text input)."
            )
        output = self.generate(prompt, thinks=False, limit=request.get("max_tokens") or WINDOW)
        bill = self.charge(Prices(0, 0, 0, 0), min(sent, WINDOW), output)
        return chat.completion(request["model"], output, chat.message_of(output), bill)
