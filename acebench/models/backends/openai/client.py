"""Any OpenAI-compatible endpoint."""

import functools
import json
from collections.abc import Sequence
from typing import Any

import attrs

from acebench.contracts import Message
from acebench.errors import Stopped, UsageError
from acebench.models import truncation
from acebench.models.backends.openai.endpoint import Endpoint
from acebench.models.backends.openai.errors import Fault
from acebench.models.backends.openai.formats import (
    JsonModes,
    Mode,
    response_format,
    without_lengths,
)
from acebench.models.backends.openai.parsing import (
    MALFORMED,
    figure,
    read_charge,
    read_completion,
    read_usage,
    read_vectors,
)
from acebench.models.backends.openai.prices import Price, given_price, listed_price
from acebench.models.backends.openai.transport import Transport
from acebench.models.request import LIMIT_FIELDS, ModelOptions, Rejected, Request, Transient
from acebench.runlog.records import Reply, Usage


class Remote:
    """A chat model or an embedder. It learns which parameters the server takes from its 400s."""

    serial = False
    is_remote = True

    def __init__(
        self, name: str, options: ModelOptions, endpoint: Endpoint, *, embedding: bool
    ) -> None:
        self._name, self._options, self._endpoint = name, options, endpoint
        self._embedding = embedding
        self._transport = Transport(endpoint, options.timeout)
        self._given = given_price(options, embedding=embedding)
        # Ollama ignores the newer name, and OpenAI's reasoning models refuse the older one.
        self._limit = "max_completion_tokens" if endpoint.host == "api.openai.com" else "max_tokens"
        self._modes = JsonModes(options.json_mode)
        self._batch: int | None = None
        self._answered = False

    @property
    def priced(self) -> bool:
        return self._price is not None or self._endpoint.host == "openrouter.ai"

    @functools.cached_property
    def _price(self) -> Price | None:
        return self._given or listed_price(self._name, self._endpoint.url)

    def prepare(self) -> None:
        self._transport.prepare()
        _ = self._price

    def send(self, request: Request) -> Reply:
        if self._embedding:
            return self._embed(request)
        result, mode = self._chat(request)
        reply = self._read(result, request)
        if mode != self._modes.wanted(request) and not isinstance(result, Fault):
            reply = attrs.evolve(reply, json_mode=mode)
        return reply

    def _read(self, result: Any, request: Request) -> Reply:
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
        return attrs.evolve(
            reply,
            text=reply.text if self._embedding else self._endpoint.hide(reply.text),
            tool_calls=tuple(
                attrs.evolve(call, arguments=self._endpoint.hide(call.arguments))
                for call in reply.tool_calls
            ),
            served=self._endpoint.hide(served) if isinstance(served, str) else None,
            usage=usage,
            dollars=self._dollars(usage, result),
            prompt_bytes=self._size_if_in_doubt(request, usage, result),
        )

    def _embed(self, request: Request) -> Reply:
        """In parts, on a server that takes fewer texts at once. Its limit is found by halving."""
        texts = [text or " " for text in request.texts]  # OpenAI refuses an empty text
        size, parts = min(len(texts), self._batch or len(texts)), list[Reply]()
        while texts:
            part = attrs.evolve(request, texts=tuple(texts[:size]))
            try:
                result = self._transport.post(
                    "/embeddings", {"model": self._name, "input": part.texts}
                )
                if isinstance(result, Fault) and result.meaning == "batch" and size > 1:
                    size = self._batch = (min(size, len(texts)) + 1) // 2
                    continue
                parts.append(self._read(result, part))
            except Transient as trouble:
                trouble.billed |= bool(parts)
                raise
            texts = [] if parts[-1].failure else texts[size:]
        return _joined(parts)

    def _chat(self, request: Request) -> tuple[Any, Mode]:
        """Ask again, in a form that the server may take, when it turns a request away unbilled."""
        mode = self._modes.first(request)
        complaints: dict[Mode, str] = {}
        while True:
            body = self._body(request, mode)
            result = self._transport.post("/chat/completions", body)
            if not isinstance(result, Fault):
                self._modes.remember(request, mode, complaints)
                return result, mode
            if result.meaning not in ("format", "rejected"):
                return result, mode
            old_name = "max_tokens" in body and "max_tokens" not in self._options.extra
            if old_name and "use 'max_completion_tokens'" in result.said.lower():
                self._limit = "max_completion_tokens"
            elif mode != "prompt" and "temperature" not in result.said:
                complaints[mode] = result.said
                mode = self._modes.after(mode)
            else:
                return result, mode

    def _body(self, request: Request, mode: Mode) -> dict[str, Any]:
        options = self._options
        body: dict[str, Any] = {
            "model": self._name,
            "messages": [_wire_message(message) for message in _messages(request, mode)],
            "temperature": options.temperature_for(request),
            "tools": [without_lengths(tool) for tool in request.tools] or None,
            "tool_choice": request.tool_choice,
            "parallel_tool_calls": request.parallel_tool_calls,
            "stop": request.stop or None,
            "response_format": response_format(request, mode),
            **request.sampling(),
        }
        if not options.extra.keys() & LIMIT_FIELDS:
            body[self._limit] = options.max_tokens_for(request)
        body |= options.extra
        if isinstance(body.get("seed"), int):  # one seed would make all samples the same
            body["seed"] += request.sample
        return {key: value for key, value in body.items() if value is not None}

    def _fail(self, fault: Fault, request: Request) -> Reply:
        said = self._endpoint.quote(fault.said)
        problem = f"{self._endpoint.shown} answered {fault.status}{f' ({said})' if said else ''}."
        flag = "--embedder" if self._embedding else "--model"
        match fault.meaning:
            case "overflow" | "refused" as failure:
                usage = None if fault.late else Usage(input_tokens=0)
                dollars = 0.0 if usage and self.priced else None
                return Reply(text=said, failure=failure, usage=usage, dollars=dollars)
            case "empty":  # the model ran, for tokens that the server does not tell
                return Reply(failure="empty", cut_off="limit" in said)
            case "limit":
                raise UsageError(f"{problem} {self._options.limit_remedy(request)}")
            case "quota":
                raise Stopped(f"{problem} Add credit or raise the account's limit.")
            case "key":
                verb = "Check" if self._endpoint.key else "Set"
                raise UsageError(f"{problem} {verb} OPENAI_API_KEY.")
            case "missing" if not self._answered:
                raise UsageError(
                    f"{problem} Check {flag} {self._name}, and --base-url: most end in /v1."
                )
            case "rejected" | "format" | "batch" if fault.status < 500:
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

    def _size_if_in_doubt(self, request: Request, usage: Usage | None, result: Any) -> int | None:
        """The prompt's bytes, if the server may have cut it. The meter then finds out."""
        if usage is None:
            return None
        size = truncation.Size(truncation.bytes_of(request.messages), usage.input_tokens)
        is_in_doubt = result.get("system_fingerprint") == "fp_ollama" or size.is_impossible
        return size.bytes if is_in_doubt else None

    def _dollars(self, usage: Usage | None, result: Any) -> float | None:
        """The user's price, or else what the server says that it charged, or else the list's."""
        charged = read_charge(result.get("usage"))
        if charged is not None and self._given is None:
            return charged
        if usage is None or self._price is None:
            return None
        written = figure(result, "usage", "prompt_tokens_details", "cache_write_tokens")
        tier = result.get("service_tier") or self._options.extra.get("service_tier")
        return self._price(usage, int(written), tier if isinstance(tier, str) else None)


def _joined(parts: Sequence[Reply]) -> Reply:
    """One reply for the parts of a batch, of which only the last can have failed."""
    if len(parts) == 1:
        return parts[0]
    tokens = [each.usage.input_tokens for each in parts if each.usage]
    dollars = [each.dollars for each in parts if each.dollars is not None]
    return attrs.evolve(
        parts[-1],
        text=parts[-1].text if parts[-1].failure else "\n".join(each.text for each in parts),
        usage=Usage(input_tokens=sum(tokens)) if len(tokens) == len(parts) else None,
        dollars=sum(dollars) if len(dollars) == len(parts) else None,
    )


def _messages(request: Request, mode: Mode) -> tuple[Message, ...]:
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
