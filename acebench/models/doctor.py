"""Finding out, in a few calls, what a server can do and which flags a run on it needs."""

from collections.abc import Iterator
from typing import Any, Literal

import attrs

from acebench.contracts import Completion, Message
from acebench.errors import Error, Failure, Stopped, UsageError
from acebench.models.backends import connect, is_remote
from acebench.models.backends.providers import GEMINI, OPENAI, address_of, is_hosted
from acebench.models.json_replies import parse_json
from acebench.models.request import Backend, ModelOptions, Request, Transient, unpack
from acebench.models.server_checks import FRUIT, TOOLS_IGNORED, WITH_TOOL, ignores_tools
from acebench.runlog.records import Reply

_TOKENS = 1000  # it is lifted for a model that thinks
_EMBEDDERS = {OPENAI: "text-embedding-3-small", GEMINI: "gemini-embedding-001"}
# Lines of about 12 tokens. Some providers cache nothing under 4,096 tokens, and a CPU is slow.
_HOSTED_LINES, _OWN_LINES = 450, 60


@attrs.frozen
class Check:
    name: str
    status: Literal["yes", "no", "unknown"]
    detail: str


class Doctor:
    """`checks()` makes the calls. It adds to `flags` what they show that a run needs."""

    def __init__(
        self, name: str, options: ModelOptions, base_url: str | None, embedder: str | None
    ) -> None:
        self._name, self._options, self._url, self._embedder = name, options, base_url, embedder
        self._address = address_of(name, base_url, options.api)
        self._model = self._connect(name)
        self.flags: list[str] = []
        self.replies: list[Reply] = []

    def checks(self) -> Iterator[Check]:
        """Raises an `Error` if the model does not answer at all."""
        reply = self._first_reply()
        yield Check("key", "yes", self._key())
        yield self._served(reply)
        if "temperature" in reply.dropped:
            yield Check("temperature", "no", "The model takes none, so a run leaves it out.")
        yield self._usage(reply)
        yield self._price(reply)
        for name, check in (
            ("json_schema", self._json_schema),
            ("tools", self._tools),
            ("caching", self._caching),
            ("embeddings", self._embeddings),
        ):
            try:
                yield check()
            except (Transient, Stopped) as trouble:
                yield Check(name, "unknown", str(trouble))
            except Error as refusal:
                yield Check(name, "no", str(refusal))

    def _connect(self, name: str, *, embedding: bool = False) -> Backend:
        backend = connect(name, self._options, base_url=self._url, embedding=embedding)
        backend.prepare()
        return backend

    def _ask(self, prompt: str | list[Message], **fields: Any) -> Reply:
        messages = [Message(role="user", content=prompt)] if isinstance(prompt, str) else prompt
        request = Request(role="doctor", messages=tuple(messages), **fields)
        if self._options.max_tokens is None:
            request = attrs.evolve(request, max_tokens=_TOKENS)
        self.replies.append(self._model.send(request))
        if not self.replies[-1].is_used:
            self.replies.append(self._model.send(request))
        return self.replies[-1]

    def _check(self, check: Request) -> Reply:
        return self._ask(list(check.messages), tools=check.tools)

    def _first_reply(self) -> Reply:
        try:
            reply = self._ask("Say OK.")
        except Transient as trouble:
            raise Stopped(f"{trouble} Try again later.") from None
        if reply.failure == "overflow":
            problem = f"Even a two-word prompt overflows the context window ({reply.text})."
            raise UsageError(f"{problem} Set a lower model.max_tokens.")
        return reply

    def _key(self) -> str:
        if is_remote(self._name) and self._address.key:
            return f"The server takes {self._address.key_variable}."
        return "It answers without a key."

    def _served(self, reply: Reply) -> Check:
        if reply.failure:
            return Check("model", "no", f"{reply.served or 'It'} gave no answer ({reply.failure}).")
        if reply.served is None:
            detail = "It answers, but gives no name, so a change of model would not be noticed."
            return Check("model", "unknown", detail)
        return Check("model", "yes", f"{reply.served} answers.")

    def _usage(self, reply: Reply) -> Check:
        if reply.usage is None:
            return Check("usage", "no", "Tokens are not reported. Cap a run with --max-calls.")
        counts = f"{reply.usage.input_tokens} tokens in, and {reply.usage.output_tokens} out."
        return Check("usage", "yes", counts)

    def _price(self, reply: Reply) -> Check:
        if reply.dollars is not None:
            return Check("price", "yes", f"The first call cost ${reply.dollars:.6f}.")
        if reply.usage is None:
            return Check("price", "no", "Without usage, dollars cannot be counted.")
        remedy = "--set model.input_price=USD --set model.output_price=USD, a million tokens"
        return Check("price", "no", f"For dollars and --max-cost, add {remedy}.")

    def _json_schema(self) -> Check:
        reply = self._ask("Name a fruit in JSON.", schema=FRUIT)
        if reply.failure:
            return Check("json_schema", "unknown", f"There was no answer ({reply.failure}).")
        if self._options.json_mode != "schema":
            return Check("json_schema", "unknown", "This model.json_mode sends no schema.")
        if reply.json_mode:
            return Check("json_schema", "no", "Schemas are refused, so they go in the prompt.")
        try:
            parse_json(reply, FRUIT)
        except Failure:
            self.flags += ["--set", "model.json_mode=prompt"]
            return Check("json_schema", "no", "Schemas are ignored, so they go in the prompt.")
        return Check("json_schema", "yes", "The reply followed the schema.")

    def _tools(self) -> Check:
        """Some servers refuse only the second turn, and some only a forced call."""
        messages = list(WITH_TOOL.messages)
        tools = WITH_TOOL.tools
        reply = self._check(WITH_TOOL)
        if is_remote(self._name) and ignores_tools(reply, self._check):
            return Check("tools", "no", f"{TOOLS_IGNORED} Only some methods need tools.")
        if not reply.tool_calls:
            reply = self._ask(messages, tools=tools, tool_choice="required")
        if not reply.tool_calls:
            return Check("tools", "no", "A tool was not called. Only some methods need one.")
        messages.append(Completion(text=reply.text, tool_calls=reply.tool_calls).message)
        messages += [
            Message(role="tool", content="A ripe one.", tool_call_id=call.id)
            for call in reply.tool_calls
        ]
        reply = self._ask(messages, tools=tools, opaque={1: reply.opaque} if reply.opaque else {})
        if reply.failure not in (None, "empty"):
            return Check("tools", "no", f"The turn after a tool's result failed ({reply.failure}).")
        return Check("tools", "yes", "The model called a tool, and went on after its result.")

    def _caching(self) -> Check:
        """The first prompt shows the start, the second writes it, and the third reads it."""
        if not is_remote(self._name):
            return Check("caching", "unknown", "There is no server, and no bill.")
        lines = _HOSTED_LINES if is_hosted(self._name, self._address) else _OWN_LINES
        text = "\n".join(f"Shelf {n} of the pantry holds jar number {7 * n}." for n in range(lines))
        for word in ("one", "two", "three"):
            question = Message(role="user", content=f"Reply with the word {word}.")
            usage = self._ask([Message(role="system", content=text), question]).usage
            if usage is None or not usage.input_tokens:
                return Check(
                    "caching", "unknown", "The server gave no token counts for the prompt."
                )
            if word != "one" and usage.cached_tokens:
                share = f"{usage.cached_tokens:,} of {usage.input_tokens:,} tokens"
                return Check(
                    "caching", "yes", f"A repeated start was read from the cache: {share}."
                )
        return Check("caching", "no", "No cached tokens were reported for a repeated start.")

    def _embeddings(self) -> Check:
        provider = self._address.provider if is_remote(self._name) else None
        name = self._embedder or (provider and _EMBEDDERS.get(provider)) or self._name
        untried = f"{name} gives no embeddings. If a method needs them, add --embedder NAME."
        if self._embedder is None and name.startswith("local:"):
            return Check("embeddings", "no", untried)
        try:
            reply = self._connect(name, embedding=True).send(Request(role="doctor", texts=("OK",)))
        except UsageError:
            if self._embedder:
                raise
            return Check("embeddings", "no", untried)
        self.replies.append(reply)
        if reply.failure:
            return Check("embeddings", "no", f"{name} gave no vector ({reply.text}).")
        if self._embedder is None:
            self.flags += ["--embedder", name]
        return Check("embeddings", "yes", f"{name} gives {len(unpack(reply.text)[0])} dimensions.")
