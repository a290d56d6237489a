"""One HTTP request to a model server, under a deadline."""

import errno
import importlib.util
import json
import os
import weakref
from typing import TYPE_CHECKING, Any

from acebench.canonical import is_too_deep
from acebench.errors import Stopped, UsageError
from acebench.models.backends.http.deadline import Deadlines, Sockets
from acebench.models.backends.http.endpoint import Endpoint
from acebench.models.backends.http.faults import Fault
from acebench.models.backends.providers import OPENAI
from acebench.models.request import Transient

if TYPE_CHECKING:
    import httpx2
    import openai

_CONNECT_SECONDS = 10
# With these the client describes itself and this machine. They add a sixth to a request's CPU time.
_TELEMETRY = (
    "X-Stainless-Arch",
    "X-Stainless-Async",
    "X-Stainless-Lang",
    "X-Stainless-OS",
    "X-Stainless-Package-Version",
    "X-Stainless-Retry-Count",
    "X-Stainless-Runtime",
    "X-Stainless-Runtime-Version",
)
_OPENAI_ACCOUNT = ("OpenAI-Organization", "OpenAI-Project")  # the client reads these variables

_Client = tuple["openai.OpenAI", Sockets]


class Transport:
    def __init__(self, endpoint: Endpoint, timeout: float, *, to_anthropic: bool = False) -> None:
        self._endpoint, self._timeout, self._to_anthropic = endpoint, timeout, to_anthropic
        self._root = endpoint.url
        if to_anthropic and not self._root.endswith("/v1"):  # its own client adds that
            self._root += "/v1"
        self._reached = False
        # A client each: a shared one scans all of its connections, under a lock, at every request.
        self._idle: list[_Client] = []
        weakref.finalize(self, _close, self._idle)

    def prepare(self) -> None:
        import httpx2

        # openai reads `httpx` once it is in sys.modules, even while a plugin is still importing it.
        if importlib.util.find_spec("httpx"):
            importlib.import_module("httpx")
        self._tls = httpx2.create_ssl_context()
        self._headers = self._own_headers()
        self._idle.append(self._client())
        self._deadlines = Deadlines(self._timeout)
        weakref.finalize(self, self._deadlines.close)

    def post(self, path: str, body: dict[str, Any]) -> Any:
        """The response's JSON, or its text if it is none, or else a `Fault`."""
        # The library's own encoder raises on a lone surrogate, which an environment can print.
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        response = self._exchange(path, content)
        self._reached = True
        data = _json(response.text)
        if not response.is_success:
            return Fault.read(response.status_code, data, response.headers)
        match data:
            case {"error": error} | {"choices": [{"error": error}, *_]} if error:
                return Fault.read(200, {"error": error}, {})
        return data

    def _exchange(self, path: str, content: bytes) -> "httpx2.Response":
        import httpx2
        import openai

        try:
            client, sockets = self._idle.pop()
        except IndexError:
            client, sockets = self._client()
        url = self._root + path
        options: openai.RequestOptions = {"headers": self._headers}
        outcome: httpx2.Response | BaseException
        try:
            with self._deadlines.limit(sockets):
                outcome = client.post(
                    url, cast_to=httpx2.Response, content=content, options=options
                )
        except openai.APIStatusError as error:
            outcome = error.response
        except openai.APIConnectionError as error:
            outcome = error.__cause__ or error
        if sockets.are_cut:  # even with a reply, which may lack its end
            client.close()
            raise self._unanswered(TimeoutError())
        self._idle.append((client, sockets))
        if isinstance(outcome, BaseException):
            raise self._unanswered(outcome) from None
        return outcome

    def _own_headers(self) -> dict[str, Any]:
        import openai

        headers: dict[str, Any] = dict.fromkeys(_TELEMETRY, openai.Omit())
        if self._endpoint.address.provider not in (None, OPENAI):
            headers |= dict.fromkeys(_OPENAI_ACCOUNT, openai.Omit())
        if self._to_anthropic:
            headers["Authorization"] = openai.Omit()
            headers["x-api-key"] = self._endpoint.key or "none"
            headers["anthropic-version"] = "2023-06-01"
        return headers

    def _client(self) -> _Client:
        import openai

        connect, sockets = min(self._timeout / 2, _CONNECT_SECONDS), Sockets()
        hooks = {"request": [sockets.track]}
        client = openai.OpenAI(
            base_url=self._endpoint.url,
            default_query=self._endpoint.query,
            api_key=self._endpoint.key or "none",
            max_retries=0,
            timeout=openai.Timeout(self._timeout, connect=connect),
            http_client=openai.DefaultHttpxClient(
                verify=self._tls,
                event_hooks=hooks,
                # A redirect to another host loses `Authorization`, but would keep `x-api-key`.
                follow_redirects=not self._to_anthropic,
            ),
        )
        return client, sockets

    def _unanswered(self, cause: BaseException) -> Exception:
        import httpx2

        where, said = self._endpoint.shown, self._endpoint.quote(str(cause))
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            problem = f"Could not connect to {where} ({said})."
            if any(os.strerror(code) in said for code in (errno.EMFILE, errno.ENFILE)):
                return Stopped(f"{problem} Lower --concurrency, or raise `ulimit -n`.")
            if self._reached:
                return Transient(problem)
            return UsageError(f"{problem} Check --base-url, and that the server is running.")
        self._reached = True
        if isinstance(cause, httpx2.TimeoutException | TimeoutError):
            problem = f"{where} gave no whole reply in {self._timeout:g} s (model.timeout)."
            return Transient(problem, billed=True, suspect=True)
        return Transient(f"{where} dropped the connection ({said}).", billed=True, suspect=True)


def _close(clients: list[_Client]) -> None:
    for client, _ in clients:
        client.close()


def _json(text: str) -> Any:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return text if is_too_deep(data) else data
