"""A chat model on a server. It learns what the server takes from the requests that it refuses."""

import json
import re
from typing import Any

import attrs

from acebench.models import server_checks, truncation
from acebench.models.backends import caching, quirks
from acebench.models.backends.caching import Part
from acebench.models.backends.http.endpoint import Endpoint
from acebench.models.backends.http.faults import Fault
from acebench.models.backends.http.transport import Transport
from acebench.models.backends.json_modes import JsonModes, Mode, as_asked_in
from acebench.models.backends.prices import given_price
from acebench.models.backends.providers import OPENAI, api_for, is_hosted, thinks_unasked
from acebench.models.backends.remote import Remote
from acebench.models.backends.wire import (
    Fields,
    Marks,
    Prompt,
    Turn,
    Wire,
    anthropic,
    chat,
    responses,
)
from acebench.models.conversation import encodable
from acebench.models.health_checks import HEALTH_ROLE
from acebench.models.json_replies import answer_of, without_fence
from acebench.models.request import Api, Ask, ModelOptions, Request
from acebench.runlog.records import Reply

_WIRES: dict[Api, Wire] = {"chat": chat, "responses": responses, "anthropic": anthropic}
_TAKES_BREAKPOINTS = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")
_LEAST_OUTPUT_TOKENS = 16  # in the Responses API


@attrs.define(kw_only=True)
class _Form:
    """How one request is put. It changes with each complaint."""

    quirks: set[str]
    mode: Mode
    limits: list[int | None]  # the first is sent
    sends_state: bool
    complaints: dict[Mode, str] = attrs.Factory(dict)


class RemoteModel(Remote):
    def __init__(self, name: str, options: ModelOptions, endpoint: Endpoint) -> None:
        self._api = api_for(name, endpoint.address, options)
        transport = Transport(endpoint, options.timeout, to_anthropic=self._api == "anthropic")
        super().__init__(name, options, endpoint, transport, given_price(options, embedding=False))
        self._modes = JsonModes(options.json_mode, has_object_mode=self._api != "anthropic")
        self._starts = caching.PromptStarts() if is_hosted(name, endpoint.address) else None
        self._extra = quirks.extra_for(endpoint.address, options.extra)
        self._checks = None if endpoint.address.is_a_makers_host else server_checks.ServerChecks()
        self._has_thought_in_check = False
        self._served = ""
        self._quirks: frozenset[str] = frozenset()
        if endpoint.address.provider == OPENAI or quirks.NEWER_LIMIT_NAME in options.extra:
            self._quirks = frozenset({quirks.NEWER_LIMIT_NAME})

    def send(self, request: Request) -> Reply:
        form = _Form(
            quirks=set(self._quirks),
            mode=self._modes.first(request),
            limits=self._limits(request),
            sends_state=bool(request.opaque),
        )
        result = self._post(request, form)
        while isinstance(result, Fault) and self._adapt(form, request, result):
            result = self._post(request, form)
        if isinstance(result, Fault):
            return self._fail(result)
        self._modes.remember(request, form.mode, form.complaints)
        self._quirks |= form.quirks
        reply = self._read(result, _WIRES[self._api_of(form)].read)
        self._served = reply.served or ""
        return self._finished(reply, request, form, result)

    def checked(self, request: Request, reply: Reply, ask: Ask) -> Reply:
        if self._checks is None or reply.failure not in (None, "empty"):
            return reply
        if request.tools and request.tool_choice != "none":
            self._checks.require_tools(reply, ask)
        if reply.untagged and self._always_thinks(self._checks.once(server_checks.PLAIN, ask)):
            return self._as_thinking(request, reply)
        return reply

    def _always_thinks(self, check: Reply) -> bool:
        """Other replies have no say, or their order would. If the check cannot tell, names do."""
        if check.untagged or check.failure == "refused":
            return thinks_unasked(self._names)
        return self._has_thought_in_check

    def _as_thinking(self, request: Request, reply: Reply) -> Reply:
        """It is asked again if it ended at a plugin's limit, which is lifted from now on."""
        limit = None if "max_tokens" in reply.dropped else request.max_tokens
        self._quirks |= {quirks.THINKS}
        is_lifted = limit not in (None, self._limits(request)[0])
        failure = "spoilt" if is_lifted and not self._options.has_extra_limit else "empty"
        return attrs.evolve(reply, text="", failure=failure)

    def _api_of(self, form: _Form) -> Api:
        may_change = self._options.api is None and self._api == "chat"
        return "responses" if may_change and quirks.NEEDS_RESPONSES in form.quirks else self._api

    def _limits(self, request: Request) -> list[int | None]:
        """The token limits to try. A plugin's was meant for its answer, and not for thinking."""
        if self._options.has_extra_limit:
            if server_checks.is_check(request):
                return [request.max_tokens, self._options.extra_limit]
            return [self._options.extra_limit]
        wanted = [self._options.max_tokens] if self._options.max_tokens else []
        limits: list[int | None] = [*(wanted or _WIRES[self._api].DEFAULT_LIMITS)]
        is_lifted = quirks.THINKS in self._quirks and request.role != HEALTH_ROLE
        if request.max_tokens and not is_lifted:
            limits.insert(0, request.max_tokens)
        too_high = [quirks.refusal_of("max_tokens", limit) in self._quirks for limit in limits]
        return [limit for limit, no in zip(limits, too_high, strict=True) if not no] or limits[-1:]

    def _sampling(self, request: Request, form: _Form) -> Fields:
        """The fields that the format has, and that the server has not refused."""
        places = _WIRES[self._api_of(form)].PLACES
        return {
            name: value
            for name, value in quirks.sampling_of(request, self._options).items()
            if places.get(name, name) and quirks.refusal_of(name, value) not in form.quirks
        }

    @property
    def _names(self) -> str:
        """A deployment's name need not say which model it is."""
        return f"{self._name} {self._served}"

    def _marks(self, form: _Form) -> Marks | None:
        """Other models' caches need no telling."""
        api = self._api_of(form)
        if self._starts is None or quirks.NO_CACHE_MARKS in form.quirks:
            return None
        if "claude" in self._names:
            return None if api == "responses" else "anthropic"
        return "openai" if _TAKES_BREAKPOINTS.search(self._names) and api != "anthropic" else None

    def _post(self, request: Request, form: _Form) -> Any:
        wire, marks = _WIRES[self._api_of(form)], self._marks(form)
        sampling = self._sampling(request, form)
        request = as_asked_in(form.mode, request, is_claude="claude" in self._names)
        if quirks.NO_FORCED_TOOL in form.quirks:
            request = quirks.with_tool_in_words(request)
        if _drops_choice_of_none(request, form):
            request = attrs.evolve(request, tool_choice=None)
        if request.tools and "gemini" in self._names:
            request = quirks.without_empty_parameters(request)
        whole = caching.whole(request)

        def post(parts: list[list[Part]]) -> Any:
            turns = self._turns(request, parts if marks else whole, form)
            body = wire.body(Prompt(request=request, turns=turns, marks=marks))
            body = {"model": self._name, **body, **self._limit_field(form)}
            body = quirks.with_fields(body, wire, sampling, self._extra)
            return self._transport.post(wire.PATH, body)

        return self._starts.send(request, post) if self._starts else post(whole)

    def _turns(self, request: Request, parts: list[list[Part]], form: _Form) -> list[Turn]:
        api, turns = self._api_of(form), []
        for index, message in enumerate(request.messages):
            state = request.opaque.get(index, {}).get(api) if form.sends_state else None
            if state is None and api == "chat":
                state = quirks.stand_in_state(message, form.quirks)
            turns.append(Turn(message=message, parts=parts[index], state=state))
        return turns

    def _limit_field(self, form: _Form) -> Fields:
        api, limit = self._api_of(form), form.limits[0]
        if api == "chat" and quirks.NEWER_LIMIT_NAME in form.quirks:
            return {quirks.NEWER_LIMIT_NAME: limit}
        if api == "responses" and limit:
            limit = max(limit, _LEAST_OUTPUT_TOKENS)
        return {_WIRES[api].LIMIT: limit}

    def _adapt(self, form: _Form, request: Request, fault: Fault) -> bool:
        """Change the form to one that the server may take. False if there is none to try."""
        meaning = fault.meaning
        if fault.late and meaning not in ("format", "rejected"):
            return False
        if meaning in ("limit", "overflow"):
            if len(form.limits) == 1:
                return False
            limit = form.limits.pop(0)
            if meaning == "limit":  # an overflow may be this one prompt's
                form.quirks.add(quirks.refusal_of("max_tokens", limit))
            return True
        if meaning not in ("format", "rejected", "missing"):
            return False
        if quirk := quirks.quirk_shown(fault, self._sampling(request, form), form.quirks):
            form.quirks.add(quirk)
        elif len(form.limits) > 1 and re.search(r"max_\w*tokens", fault.said):
            form.quirks.add(quirks.refusal_of("max_tokens", form.limits.pop(0)))
        elif form.sends_state and meaning != "format":  # Claude's is bound to the turns before it
            form.sends_state = False
        elif form.mode != "prompt" and meaning != "missing":
            form.complaints[form.mode] = fault.said
            form.mode = self._modes.after(form.mode)
        else:
            return False
        return True

    def _finished(self, reply: Reply, request: Request, form: _Form, result: Any) -> Reply:
        """The answer as it was asked for, with a record of what the server did not take."""
        has_thought = bool(reply.opaque or (reply.usage and reply.usage.reasoning_tokens))
        if self._api_of(form) == "responses" and reply.usage and (limit := form.limits[0]):
            is_full = reply.usage.output_tokens >= max(limit, _LEAST_OUTPUT_TOKENS)
            reply = attrs.evolve(reply, cut_off=reply.cut_off or is_full)  # llama.cpp does not say
        written = self._without_secrets(reply, request)
        reply = written if written.failure else answer_of(written)
        has_thought = has_thought or len(reply.text.strip()) < len(written.text.strip())
        dropped = self._dropped(request, form)
        if reply.failure is None and "stop" in dropped:
            reply = _stopped(reply, quirks.sampling_of(request, self._options)["stop"])
        if request.wants_json and form.mode == "prompt":
            reply = attrs.evolve(reply, text=without_fence(reply.text))
        if has_thought and request.role == HEALTH_ROLE and request == server_checks.PLAIN:
            self._has_thought_in_check = True
        if has_thought or (reply.cut_off and reply.failure == "empty"):
            self._quirks |= {quirks.THINKS}
            is_plugins_limit = len(form.limits) > 1 and form.limits[0] == request.max_tokens
            if reply.cut_off and is_plugins_limit and request.role != HEALTH_ROLE:
                reply = attrs.evolve(reply, text="", tool_calls=(), opaque=None, failure="spoilt")
        return attrs.evolve(
            reply,
            dropped=dropped,
            json_mode=None if form.mode == self._modes.wanted(request) else form.mode,
            prompt_bytes=_size_if_in_doubt(request, reply, result),
            untagged=not has_thought and _may_be_thinking(reply, request),
        )

    def _without_secrets(self, reply: Reply, request: Request) -> Reply:
        """Where no tool was offered, a tool call is no answer."""
        hide = self._endpoint.hide
        calls = tuple(
            attrs.evolve(call, name=encodable(call.name), arguments=hide(encodable(call.arguments)))
            for call in (reply.tool_calls if request.tools else ())
        )
        opaque = json.loads(hide(json.dumps(reply.opaque))) if calls else None
        return attrs.evolve(reply, text=hide(reply.text), tool_calls=calls, opaque=opaque)

    def _dropped(self, request: Request, form: _Form) -> tuple[str, ...]:
        sent = self._sampling(request, form)
        dropped = [name for name in quirks.sampling_of(request, self._options) if name not in sent]
        is_forced = request.tool_choice not in (None, "auto", "none")
        if is_forced and quirks.NO_FORCED_TOOL in form.quirks:
            dropped.append("tool_choice")
        if _drops_choice_of_none(request, form):
            dropped.append(quirks.NO_BARRED_TOOLS)
        if request.max_tokens not in (None, form.limits[0]) and not self._options.has_extra_limit:
            dropped.append("max_tokens")
        if request.opaque and not form.sends_state:
            dropped.append("reasoning")
        return tuple(dropped)


def _drops_choice_of_none(request: Request, form: _Form) -> bool:
    return request.tool_choice == "none" and quirks.NO_BARRED_TOOLS in form.quirks


def _may_be_thinking(reply: Reply, request: Request) -> bool:
    """A server that parses no thinking holds a model to a JSON format from its first token."""
    if not reply.cut_off or reply.failure or reply.tool_calls:
        return False
    return not (request.wants_json and reply.text.lstrip().startswith(("{", "[")))


def _stopped(reply: Reply, stop: Any) -> Reply:
    """Cut at the first of the stop sequences, as the server would have done."""
    stops = [stop] if isinstance(stop, str) else stop
    ends = [
        reply.text.index(text) for text in stops if isinstance(text, str) and text in reply.text
    ]
    if not ends:
        return reply
    cut = attrs.evolve(reply, text=reply.text[: min(ends)], tool_calls=(), cut_off=False)
    return answer_of(attrs.evolve(cut, opaque=None))


def _size_if_in_doubt(request: Request, reply: Reply, result: Any) -> int | None:
    """The prompt's bytes, if the server may have cut it. The meter then finds out."""
    if reply.usage is None:
        return None
    size = truncation.Size(truncation.bytes_of(request.messages), reply.usage.input_tokens)
    is_in_doubt = result.get("system_fingerprint") == "fp_ollama" or size.is_impossible
    return size.bytes if is_in_doubt else None
