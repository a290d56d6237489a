"""Scripted stand-ins for hosted providers, which refuse what the real ones refuse.

    server = Anthropic(lambda prompt: Answer(calls=[("add", {"a": 1})]) if prompt.tools else "4")

They are written from each provider's docs and client, and never from what our client sends. No
real server was asked. A comment names each rule's source: "reported" is an error that users of the
real server have quoted, and "recalled" a rule or wording that was not checked against a source.

A token is 4 bytes. A cache never expires, and is written at once. Prices are those of
genai-prices 0.4.2, without the higher rates for very long prompts.
"""

from .anthropic import Anthropic
from .base import Answer, Bill, Prompt
from .deepseek import DeepSeek
from .gemini import Gemini
from .openai import OpenAI
from .openrouter import OpenRouter
from .self_hosted import SelfHosted

__all__ = [
    "Answer",
    "Anthropic",
    "Bill",
    "DeepSeek",
    "Gemini",
    "OpenAI",
    "OpenRouter",
    "Prompt",
    "SelfHosted",
]
