"""llama.cpp, vLLM or SGLang, whose prompt is whatever the model's chat template makes of it.

Seen on a real llama.cpp: a template without tools drops them with no error, even if a call is
required, and the prompt's tokens are then the same as without them.
"""

import dataclasses

from . import chat
from .base import Prices, Provider, tokens


class SelfHosted(Provider):
    base_path = "/v1"
    routes = {"/v1/chat/completions": "complete"}

    def __init__(self, script, *, has_tools=True):
        super().__init__(script)
        self.has_tools = has_tools

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def authenticate(self, headers):
        pass

    def error_body(self, refusal):
        return {"error": {"code": refusal.status, "message": refusal.message}}

    def complete(self, request):
        prompt = chat.prompt_of(request)
        if not self.has_tools:
            prompt = dataclasses.replace(prompt, tools=[], tool_choice=None)
        output = self.generate(prompt, thinks=False, limit=request.get("max_tokens") or 4096)
        sent = tokens(chat.render(prompt, prompt.messages))
        bill = self.charge(Prices(0, 0, 0, 0), sent, output)
        return chat.completion(request["model"], output, chat.message_of(output), bill)
