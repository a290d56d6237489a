"""Finding out, in a few tiny calls, what a server can do and which flags a run on it needs."""

from collections.abc import Iterator
from typing import Any, Literal

import attrs

from acebench.contracts import Message
from acebench.errors import Error, Failure, Stopped, UsageError
from acebench.models.backends import connect, is_remote
from acebench.models.backends.openai.endpoint import OPENAI, Endpoint
from acebench.models.json_replies import parse_json
from acebench.models.request import Backend, ModelOptions, Rejected, Request, Transient, unpack
from acebench.runlog.records import Reply

_TOKENS = 1000  # a reasoning model needs room before its first word
_OPENAI_EMBEDDER = "text-embedding-3-small"
# No prompt names this field, so a reply has it only if the server enforced the schema.
_SCHEMA = {
    "type": "object",
    "properties": {"plum": {"type": "string", "enum": ["damson"]}},
    "required": ["plum"],
    "additionalProperties": False,
}
_TOOL = {"type": "function", "function": {"name": "pick", "parameters": _SCHEMA}}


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
        self._model = self._connect(name)
        self.flags: list[str] = []
        self.replies: list[Reply] = []

    def checks(self) -> Iterator[Check]:
        """Raises an `Error` if the model does not answer at all."""
        reply = self._first_reply()
        yield Check("key", "yes", self._key())
        yield self._served(reply)
        if "model.temperature=1" in self.flags:
            yield Check("temperature", "no", "The model takes no temperature but 1.")
        yield self._usage(reply)
        yield self._price(reply)
        for name, check in (
            ("json_schema", self._json_schema),
            ("tools", self._tools),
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

    def _ask(self, prompt: str, **fields: Any) -> Reply:
        messages = (Message(role="user", content=prompt),)
        request = Request(role="doctor", messages=messages, **fields)
        if self._options.max_tokens is None:
            request = attrs.evolve(request, max_tokens=_TOKENS)
        self.replies.append(self._model.send(request))
        return self.replies[-1]

    def _first_reply(self) -> Reply:
        try:
            reply = self._ask("Say OK.")
        except Transient as trouble:
            raise Stopped(f"{trouble} Try again later.") from None
        except Rejected as rejection:
            if "model.temperature=1" not in str(rejection):
                raise
            self._options = attrs.evolve(self._options, temperature=1.0)
            self._model = self._connect(self._name)
            self.flags += ["--set", "model.temperature=1"]
            return self._first_reply()
        if reply.failure == "overflow":
            problem = f"Even a two-word prompt overflows the context window ({reply.text})."
            raise UsageError(f"{problem} Set a lower model.max_tokens.")
        return reply

    def _key(self) -> str:
        if is_remote(self._name) and Endpoint(self._url, {}).key:
            return "The server takes OPENAI_API_KEY."
        return "It answers without OPENAI_API_KEY."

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
        reply = self._ask("Name a fruit in JSON.", schema=_SCHEMA)
        if reply.failure:
            return Check("json_schema", "unknown", f"There was no answer ({reply.failure}).")
        if self._options.json_mode != "schema":
            return Check("json_schema", "unknown", "This model.json_mode sends no schema.")
        if reply.json_mode:
            self.flags += ["--set", f"model.json_mode={reply.json_mode}"]
            return Check("json_schema", "no", "Schemas are refused, so they go in the prompt.")
        try:
            parse_json(reply, _SCHEMA)
        except Failure:
            self.flags += ["--set", "model.json_mode=prompt"]
            return Check("json_schema", "no", "Schemas are ignored, so they go in the prompt.")
        return Check("json_schema", "yes", "The reply followed the schema.")

    def _tools(self) -> Check:
        reply = self._ask("Call the tool.", tools=(_TOOL,), tool_choice="required")
        if reply.tool_calls:
            return Check("tools", "yes", "The model called a tool.")
        return Check("tools", "no", "A required tool was not called. Only some methods need one.")

    def _embeddings(self) -> Check:
        at_openai = is_remote(self._name) and Endpoint(self._url, {}).url == OPENAI
        name = self._embedder or (_OPENAI_EMBEDDER if at_openai else self._name)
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
