"""Refusing to pack a file that seems to hold a key."""

import re
from collections.abc import Iterator, Mapping

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins.base import RegexBasedDetector
from detect_secrets.plugins.keyword import KeywordDetector

from acebench.errors import UsageError
from acebench.keys import looks_like_a_key, real_keys
from acebench.submission.archive import RUNS

# The keys of model providers that detect-secrets does not know.
_PROVIDERS = re.compile(r"\b(sk-(?=[\w-]*\d)[\w-]{20,}|(hf|gsk)_[A-Za-z0-9]{30,}|AIza[\w-]{35})")
_EXAMPLE_LOGIN = re.compile(r"://\w+:(password|pass|secret|postgres|[{<$][^@\s]*)@", re.IGNORECASE)
_NOT_KEYS = ("Public IP (ipv4)",)
_LONGEST_LINE = 2000  # its patterns are slow on a line of data


def refuse_keys(files: Mapping[str, bytes]) -> None:
    """Journals are compressed, and hold no key. A dataset's text may only look like one."""
    own = real_keys()
    for name, content in files.items():
        for variable, key in own.items():
            if key.encode() in content:
                raise _refusal(name, f"your {variable}")
        is_the_users = not name.startswith(f"{RUNS}/") or name.endswith(("run.json", "suite.json"))
        if is_the_users and b"\0" not in content:
            for number, kind in _keys_in(content.decode(errors="replace")):
                raise _refusal(name, f"what looks like one on line {number}: {kind}")


def _keys_in(text: str) -> Iterator[tuple[int, str]]:
    """Only patterns are used: no key is tried against its service."""
    kinds = get_mapping_from_secret_type_to_class()
    detectors = [
        kind()
        for name, kind in kinds.items()
        if issubclass(kind, RegexBasedDetector) and name not in _NOT_KEYS
    ]
    keywords = KeywordDetector()
    for number, line in enumerate(_EXAMPLE_LOGIN.sub("://", text).splitlines(), 1):
        if any(looks_like_a_key(match[0]) for match in _PROVIDERS.finditer(line)):
            yield number, "a model provider's key"
        if len(line) <= _LONGEST_LINE:
            yield from ((number, d.secret_type) for d in detectors if any(d.analyze_string(line)))
            if any(map(looks_like_a_key, keywords.analyze_string(line))):
                yield number, keywords.secret_type


def _refusal(name: str, what: str) -> UsageError:
    return UsageError(
        f"Nothing was packed: {name} holds an API key ({what}). Take it out, and run the method "
        "again in a new --out. In its process, a client gets its key from OPENAI_API_KEY."
    )
