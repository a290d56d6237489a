"""Any OpenAI-compatible endpoint."""

import contextlib
import functools
import json
import logging
import weakref
from typing import Any

import attrs

from acebench.contracts import Message
from acebench.errors import Stopped, UsageError
from acebench.models.backends.openai.endpoint import Endpoint
from acebench.models.backends.openai.errors import Fault
from acebench.models.backends.openai.parsing import (
    MALFORMED,
    figure,
    read_completion,
    read_usage,
    read_vectors,
)
from acebench.models.backends.openai.prices import Price, given_price, listed_price
from acebench.models.request import ModelOptions, Rejected, Request, Transient
from acebench.runlog.records import Reply, Usage

_JSON_MODES = ("schema", "object", "prompt")
_MOST_CHARS_A_TOKEN = 8  # twice what English takes

logger = logging.getLogger("acebench")


class Remote:
    """A chat model or an embedder. It learns which parameters the server takes from its 400s."""

    serial = False

    def __init__(
        self, name: str, options: ModelOptions, endpoint: Endpoint, *, embedding: bool
    ) -> None:
        self._name, self._options, self._endpoint = name, options, endpoint
        self._embedding = embedding
        self._given = given_price(options, embedding=embedding)
        # Ollama ignores the newer name, and OpenAI's reasoning models refuse the older one.
        self._limit = "max_completion_tokens" if endpoint.host == "api.openai.com" else "max_tokens"
        self._modes: dict[str, str] = {}
        self._reached = self._answered = self._warned = False
        self._idle: list[Any] = []
        weakref.finalize(self, _close, self._idle)

    @property
    def priced(self) -> bool:
        return self._price is not None or self._endpoint.host == "openrouter.ai"

    @functools.cached_property
    def _price(self) -> Price | None:
        return self._given or listed_price(self._name, self._endpoint.url)

    def prepare(self) -> None:
        import httpx2

        self._tls = httpx2.create_ssl_context()
        self._idle.append(self._client())
        _ = self._price

    def send(self, request: Request) -> Reply:
        if self._embedding:  # OpenAI refuses an empty text
            body = {"model": self._name, "input": [text or " " for text in request.texts]}
            result = self._post("/embeddings", body)
        else:
            result = self._chat(request)
        if isinstance(result, Fault):
            return self._fail(result, request)
        try:
            reply = (
                read_vectors(result, len(request.texts))
                if self._embedding
                else read_completion(result, tools=bool(request.tools))
            )
        except MALFORMED:
            said = self._endpoint.quote(result if isinstance(result, str) else json.dumps(result))
            problem = f"{self._endpoint.shown} sent something other than a reply ({said[:100]})."
            if not self._answered and "<html" in said.lower():
                raise UsageError(f"{problem} Check --base-url: most end in /v1.") from None
            raise Transient(problem, billed=True, suspect=True) from None
        self._answered = True
        usage = read_usage(result.get("usage"), chat=not self._embedding)
        served = result.get("model")
        self._warn_if_shortened(request, usage)
        return attrs.evolve(
            reply,
            text=reply.text if self._embedding else self._endpoint.hide(reply.text),
            tool_calls=tuple(
                attrs.evolve(call, arguments=self._endpoint.hide(call.arguments))
                for call in reply.tool_calls
            ),
            served=self._endpoint.hide(served) if isinstance(served, str) else None,
            usage=usage,
            dollars=self._dollars(usage, result.get("usage")),
        )

    def _chat(self, request: Request) -> Any:
        """Ask again, in a form that the server may take, when it turns a request away unbilled."""
        schema = json.dumps(request.schema)
        first = self._first_mode(request)
        mode = first if first == "prompt" else self._modes.get(schema, first)
        while True:
            body = self._body(request, mode)
            result = self._post("/chat/completions", body)
            if not isinstance(result, Fault):
                if mode != first:
                    self._modes[schema] = mode
                return result
            if result.meaning not in ("format", "rejected"):
                return result
            old_name = "max_tokens" in body and "max_tokens" not in self._options.extra
            if old_name and "use 'max_completion_tokens'" in result.said.lower():
                self._limit = "max_completion_tokens"
            elif mode != "prompt" and "temperature" not in result.said:
                mode = _JSON_MODES[_JSON_MODES.index(mode) + 1]
            else:
                return result

    def _first_mode(self, request: Request) -> str:
        if request.schema:
            return self._options.json_mode
        if request.json_object and self._options.json_mode != "prompt":
            return "object"
        return "prompt"

    def _body(self, request: Request, mode: str) -> dict[str, Any]:
        options = self._options
        body: dict[str, Any] = {
            "model": self._name,
            "messages": [_wire_message(message) for message in _messages(request, mode)],
            "temperature": options.temperature_for(request),
            "tools": request.tools or None,
            "tool_choice": request.tool_choice,
            "parallel_tool_calls": request.parallel_tool_calls,
            "stop": request.stop or None,
            **request.sampling(),
        }
        if not options.extra.keys() & {"max_tokens", "max_completion_tokens"}:
            body[self._limit] = options.max_tokens_for(request)
        if mode == "schema":
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif mode == "object":
            body["response_format"] = {"type": "json_object"}
        body |= options.extra
        if isinstance(body.get("seed"), int):  # one seed would make all samples the same
            body["seed"] += request.sample
        return {key: value for key, value in body.items() if value is not None}

    def _client(self) -> Any:
        import openai

        return openai.OpenAI(
            base_url=self._endpoint.url,
            default_query=self._endpoint.query,
            api_key=self._endpoint.key or "none",
            max_retries=0,
            timeout=openai.Timeout(self._options.timeout, connect=min(self._options.timeout, 10)),
            http_client=openai.DefaultHttpxClient(verify=self._tls),
        )

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        """The response's body, or a `Fault`."""
        import openai

        # The library's own encoder raises on a lone surrogate, which an environment can print.
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        # A client each: a shared one scans all of its connections, under a lock, at every request.
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._client()
        try:
            data = client.post(path, content=content, cast_to=object)
        except openai.APIStatusError as error:
            self._reached = True
            return Fault.read(error.status_code, _json(error.response.text), error.response.headers)
        except openai.APIConnectionError as error:
            raise self._unreached(error.__cause__ or error) from None
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            data = error.doc if isinstance(error, json.JSONDecodeError) else ""
        finally:
            self._idle.append(client)
        self._reached = True
        data = _json(data) if isinstance(data, str) else data
        match data:
            case {"error": error} | {"choices": [{"error": error}, *_]} if error:
                return Fault.read(200, {"error": error}, {})
        return data

    def _unreached(self, cause: BaseException) -> Exception:
        import httpx2

        where, said = self._endpoint.shown, self._endpoint.quote(str(cause))
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            problem = f"Could not connect to {where} ({said})."
            if self._reached:
                return Transient(problem)
            return UsageError(f"{problem} Check --base-url, and that the server is running.")
        self._reached = True
        if isinstance(cause, httpx2.TimeoutException):
            problem = f"{where} gave no reply in {self._options.timeout:g} s (model.timeout)."
            return Transient(problem, billed=True)
        return Transient(f"{where} dropped the connection ({said}).", billed=True, suspect=True)

    def _fail(self, fault: Fault, request: Request) -> Reply:
        said = self._endpoint.quote(fault.said)
        problem = f"{self._endpoint.shown} answered {fault.status}{f' ({said})' if said else ''}."
        flag = "--embedder" if self._embedding else "--model"
        match fault.meaning:
            case "overflow" | "refused" as failure:
                usage = None if fault.late else Usage(input_tokens=0)
                dollars = 0.0 if usage and self.priced else None
                return Reply(text=said, failure=failure, usage=usage, dollars=dollars)
            case "quota":
                raise Stopped(f"{problem} Add credit or raise the account's limit.")
            case "key":
                verb = "Check" if self._endpoint.key else "Set"
                raise UsageError(f"{problem} {verb} OPENAI_API_KEY.")
            case "missing" if not self._answered:
                raise UsageError(
                    f"{problem} Check {flag} {self._name}, and --base-url: most end in /v1."
                )
            case "rejected" | "format" if fault.status < 500:
                raise Rejected(f"{problem} {self._remedy(fault.said, flag, request)}")
        # A gateway that gave up waiting does not stop the model behind it.
        billed = fault.status in (504, 524) or (fault.late and fault.status != 429)
        suspect = fault.meaning in ("broken", "format")
        raise Transient(problem, wait=fault.wait, billed=billed, suspect=suspect)

    def _remedy(self, said: str, flag: str, request: Request) -> str:
        if "temperature" in said and request.temperature is None and self._options.temperature != 1:
            return "Add --set model.temperature=1."
        for field in ("temperature", *request.sampling(), *(["stop"] if request.stop else [])):
            if field in said:
                return f"""Leave it out with --set 'model.extra={{"{field}": null}}'."""
        if request.tools and "tool" in said.lower():
            return "This method uses tools. Check that --model, and its server, can call them."
        if "max_tokens" in said or "max_completion_tokens" in said:
            return "Change model.max_tokens, or give the server's own field in model.extra."
        return f"Check {flag}{', and the fields in model.extra' if self._options.extra else ''}."

    def _warn_if_shortened(self, request: Request, usage: Usage | None) -> None:
        """Ollama silently drops what does not fit its window, but its count gives that away."""
        chars = sum(len(message["content"]) for message in request.messages)
        if usage and not self._warned and 8000 <= usage.input_tokens * _MOST_CHARS_A_TOKEN < chars:
            self._warned = True
            logger.warning(
                "The server counted only %d tokens in a prompt of %d characters. If it cuts long "
                "prompts short, as Ollama does, raise its context length and start again.",
                usage.input_tokens,
                chars,
            )

    def _dollars(self, usage: Usage | None, reported: Any) -> float | None:
        """The user's price, or else what the server says that it charged, or else the list's."""
        charged = figure(reported, "cost")
        if isinstance(reported, dict) and reported.get("is_byok"):
            charged += figure(reported, "cost_details", "upstream_inference_cost")
        if charged and self._given is None:
            return charged
        if usage is None or self._price is None:
            return None
        written = figure(reported, "prompt_tokens_details", "cache_write_tokens")
        return self._price(usage, int(written))


def _messages(request: Request, mode: str) -> tuple[Message, ...]:
    """The format is put into words wherever `response_format` does not say it all."""
    if mode == "schema":
        return request.messages
    # OpenAI refuses its JSON-object mode unless a message has the word.
    if mode == "object" and request.schema is None:
        named = any("json" in message["content"].lower() for message in request.messages)
        return request.messages if named else request.spelt_out()
    return request.spelt_out()


def _wire_message(message: Message) -> dict[str, Any]:
    """A turn of tool calls alone goes back as it came, with null for its content."""
    if "tool_calls" in message and not message["content"]:
        return {**message, "content": None}
    return dict(message)


def _close(clients: list[Any]) -> None:
    for client in clients:
        client.close()


def _json(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(text)
    return text
