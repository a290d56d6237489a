"""A server's address and key, and keeping the secret parts of them out of logs and messages."""

import base64
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from acebench.errors import UsageError
from acebench.keys import HIDDEN
from acebench.models.backends.providers import Address

_SECRET_NAME = re.compile(
    r"(key|token|secret|password|authorization|auth|credentials?|sig|signature)$", re.IGNORECASE
)
_ROUTE = re.compile(r"/(chat/completions|responses|messages)$")
_TOKEN_IN_PATH = re.compile(r"(?=.*\d)(sk-[\w-]+|[\w-]*[^\W_]{20}[\w-]*)")


class Endpoint:
    """`shown` is the URL without credentials or query: the form to print or save.

    `retyped` is for a command: it marks the place of the login, and of each value in the query
    but Azure's `api-version`, since a key may go by any name.
    """

    def __init__(self, address: Address, extra: dict[str, Any]) -> None:
        self.address, url, self.key = address, address.url, address.key
        if not re.fullmatch(r"[!-~]*", self.key):
            raise UsageError(
                f"{address.key_variable} holds a space or a character that no key has."
            )
        try:
            parts = urlsplit(url)
            host = (parts.hostname or "").encode("idna")
            valid = parts.scheme in ("http", "https") and host and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isprintable() or " " in url:
            raise UsageError(
                "--base-url (or OPENAI_BASE_URL) must be a URL such as http://localhost:8000/v1."
            )
        path = _ROUTE.sub("", parts.path.rstrip("/"))
        self.host = parts.hostname
        self.url = f"{parts.scheme}://{parts.netloc}{path}"
        self.query = dict(parse_qsl(parts.query))
        password = parts.password or parts.username or ""
        secrets = {self.key, password, unquote(password), *_secrets([self.query, extra])}
        if password:  # as the Authorization header has it, less the padding that an echo may drop
            pair = unquote(f"{parts.username}:{parts.password or ''}")
            secrets.add(base64.b64encode(pair.encode()).decode().rstrip("="))
        secrets |= set(filter(_TOKEN_IN_PATH.fullmatch, path.split("/")))
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        self.shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{self.hide(path)}"
        values = {name: v if name == "api-version" else HIDDEN for name, v in self.query.items()}
        query = urlencode(values, safe="[]")
        login = f"://{HIDDEN}@" if password else "://"
        self.retyped = self.shown.replace("://", login, 1) + (f"?{query}" if query else "")

    def hide(self, text: str) -> str:
        """The text without secrets. A key such as `EMPTY` could also be an answer, so it stays."""
        for secret in self._secrets:
            if len(secret) >= 16 or (
                len(secret) >= 6 and not (secret.isalpha() or secret.isdigit())
            ):
                text = text.replace(secret, HIDDEN)
        return text

    def quote(self, said: str) -> str:
        """A server's complaint as one short, printable line."""
        for secret in self._secrets:
            if len(secret) >= 4:
                said = said.replace(secret, HIDDEN)
        return "".join(filter(str.isprintable, " ".join(said.split())))[:400]


def without_secrets(value: Any) -> Any:
    """A JSON value, such as `model.extra`, with each field that is named like a key hidden."""
    if isinstance(value, dict):
        return {k: HIDDEN if _is_secret(k, v) else without_secrets(v) for k, v in value.items()}
    return [without_secrets(each) for each in value] if isinstance(value, list) else value


def _is_secret(name: str, value: Any) -> bool:
    return isinstance(value, str) and bool(_SECRET_NAME.search(name))


def _secrets(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _secrets(each)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from [each.removeprefix("Bearer ")] if _is_secret(name, each) else _secrets(each)
