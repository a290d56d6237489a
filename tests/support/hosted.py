"""The providers' stand-ins, reached by their real names, as a user who sets only a key does."""

import json

import httpx2

from providers import Anthropic, DeepSeek, Gemini, OpenAI, OpenRouter

KEY_VARIABLES = {
    OpenAI: "OPENAI_API_KEY",
    Anthropic: "ANTHROPIC_API_KEY",
    Gemini: "GEMINI_API_KEY",
    DeepSeek: "DEEPSEEK_API_KEY",
    OpenRouter: "OPENROUTER_API_KEY",
}
PROVIDERS = [OpenAI, Anthropic, Gemini, DeepSeek]  # the makers


class Hosts:
    """Leads each request for a stand-in's host to it. One for any other host fails the test."""

    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch
        self._servers = {}
        send = httpx2.HTTPTransport.handle_request

        def on_loopback(transport, request):
            if request.url.host != "127.0.0.1":
                port = self._servers[request.url.host].server_port
                request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=port)
            return send(transport, request)

        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", on_loopback)

    def start(self, provider, script, **options):
        server = self._servers[provider.host] = provider(script, **options)
        self._monkeypatch.setenv(KEY_VARIABLES[provider], server.key)
        return server

    def close(self):
        for server in self._servers.values():
            server.shutdown()
            server.server_close()


def cached_share(server):
    bills = server.bills
    return sum(b.cache_read_tokens for b in bills) / sum(b.input_tokens for b in bills)


def states_in(request):
    """How many pieces of opaque state it sends back."""
    text = json.dumps(request)
    marks = ('"encrypted_content"', '"signature"', '"thought_signature"', '"reasoning_content": "h')
    return sum(map(text.count, marks))
