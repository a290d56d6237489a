"""llama.cpp, vLLM or SGLang, whose prompt is whatever the model's chat template makes of it.

Seen on a real llama.cpp: a template without tools drops them with no error, even if a call is
required, and the prompt's tokens are then the same as without them.

Reported of vLLM without a reasoning parser: where the template ends in `<think>`, the content is
the thinking, `</think>` and the answer. A JSON format then holds from the first token (recalled).
"""

import dataclasses

from . import chat
from .base import THOUGHT, Prices, Provider, tokens


class SelfHosted(Provider):
    base_path = "/v1"
    routes = {"/v1/chat/completions": "complete"}

    def __init__(self, script, *, has_tools=True, thinking=0):
        super().__init__(script, thinking)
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
        thinks = bool(self.thinking) and not prompt.wants_json
        output = self.generate(prompt, thinks=thinks, limit=request.get("max_tokens") or 4096)
        if thinks:
            closing = "</think>\n\n" if output.thinking == self.thinking else ""
            text = THOUGHT * output.thinking + closing + output.text
            output = dataclasses.replace(output, text=text)
        sent = tokens(chat.render(prompt, prompt.messages))
        bill = self.charge(Prices(0, 0, 0, 0), sent, output)
        return chat.completion(request["model"], output, chat.message_of(output), bill)
