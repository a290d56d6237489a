"""Keeping keys out of whatever is recorded or shown, and a plugin's `.env` out of the harness."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

HIDDEN = "[hidden]"
KEY_VARIABLES = (
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "DEEPSEEK_API_KEY",
    "OPENROUTER_API_KEY",
    "JUDGE_API_KEY",
)
# The official clients read the first of each. LiteLLM, DSPy or LangChain reads another before it.
OPENAI_URLS = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
ANTHROPIC_URLS = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL")
ENDPOINT_VARIABLES = (*KEY_VARIABLES, *OPENAI_URLS, *ANTHROPIC_URLS)

_SHORTEST_KEY = 16  # a placeholder such as "lm-studio" may be part of PATH
_SURELY_A_KEY = re.compile(
    r"((api|access|auth|bearer|private|secret|hf)[_-]?(keys?|token)"
    r"|secret|password|authorization|credentials?)$",
    re.IGNORECASE,
)
_PERHAPS_A_KEY = re.compile(r"key|token|auth", re.IGNORECASE)
_RANDOM_PART = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z0-9]{12,}")
_STEERS_CALLS = re.compile(
    r"(OPENAI|ANTHROPIC|GOOGLE_GEMINI)_\w+|JUDGE_BASE_URL|(HTTPS?|ALL|NO)_PROXY|"
    + "|".join(KEY_VARIABLES),
    re.IGNORECASE,
)


def is_key(name: str, value: object) -> bool:
    """Whether an option holds a key. One such as `sort_key` or `stop_token` must also look so."""
    if isinstance(value, list | tuple):
        return any(is_key(name, item) for item in value)
    if not isinstance(value, str) or not value:
        return False
    if (_PERHAPS_A_KEY.search(name) or value.startswith("sk-")) and looks_like_a_key(value):
        return True
    return bool(_SURELY_A_KEY.search(name))


def looks_like_a_key(text: str) -> bool:
    """Unlike a name such as `reflect_detailed_v2`, it has a long run of letters and digits."""
    is_one_long_word = len(text) >= _SHORTEST_KEY and len(text.split()) == 1
    return is_one_long_word and bool(_RANDOM_PART.search(text))


def hide_keys(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, with each key replaced by `HIDDEN`, also inside a dictionary."""
    hidden = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            value = hide_keys(value)
        hidden[name] = HIDDEN if is_key(str(name), value) else value
    return hidden


def with_keys(recorded: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The `recorded` options, with what was hidden in them as it was `given`."""
    originals = {name.replace("-", "_"): value for name, value in given.items()}
    return {
        name: originals.get(name, value) if HIDDEN in str(value) else value
        for name, value in recorded.items()
    }


def real_keys() -> dict[str, str]:
    """The user's API keys, by variable, but for mere placeholders."""
    keys = {name: os.environ.get(name, "").strip() for name in KEY_VARIABLES}
    return {name: key for name, key in keys.items() if len(key) >= _SHORTEST_KEY}


def environment_without_key() -> dict[str, str]:
    """Also without any other variable that holds one of the keys."""
    keys = real_keys().values()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in ENDPOINT_VARIABLES and not any(key in value for key in keys)
    }


@contextlib.contextmanager
def keeping_the_endpoint() -> Iterator[None]:
    """Around a third party's code, which may load a `.env` that names another server and key."""
    before = {name: value for name, value in os.environ.items() if _STEERS_CALLS.fullmatch(name)}
    try:
        yield
    finally:
        for name in list(filter(_STEERS_CALLS.fullmatch, os.environ)):
            if name not in before:
                del os.environ[name]
        os.environ.update(before)
