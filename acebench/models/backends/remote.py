"""What a chat model and an embedder on a server share: their faults, secrets and dollars."""

import json
from collections.abc import Callable
from typing import Any

import attrs

from acebench.errors import Stopped, UsageError
from acebench.models.backends.http.endpoint import Endpoint
from acebench.models.backends.http.faults import Fault
from acebench.models.backends.http.transport import Transport
from acebench.models.backends.prices import Price, listed_price, provider_at, served_price
from acebench.models.backends.wire import MALFORMED, figure
from acebench.models.request import NEEDS_TOOLS, ModelOptions, Rejected, Transient
from acebench.runlog.records import Reply, Usage

# One says what it charged, and the other's deployments are priced as the model that they serve.
_PRICED_BY_REPLY = ("openrouter", "azure")


class Remote:
    serial = False
    is_remote = True
    flag = "--model"

    def __init__(
        self,
        name: str,
        options: ModelOptions,
        endpoint: Endpoint,
        transport: Transport,
        given: Price | None,
    ) -> None:
        self._name, self._options, self._endpoint = name, options, endpoint
        self._transport, self._given = transport, given
        self._answered = False

    @property
    def priced(self) -> bool:
        url = self._endpoint.url
        if self._given or listed_price(self._name, url):
            return True
        return getattr(provider_at(url), "id", None) in _PRICED_BY_REPLY

    def prepare(self) -> None:
        self._transport.prepare()
        _ = self.priced  # it loads the list

    def _read(self, result: Any, read: Callable[[Any], Reply]) -> Reply:
        """The reply with its model and its dollars, or else the fault's failure or error."""
        if isinstance(result, Fault):
            return self._fail(result)
        try:
            reply = read(result)
        except MALFORMED:
            said = self._endpoint.quote(result if isinstance(result, str) else json.dumps(result))
            problem = f"{self._endpoint.shown} sent something other than a reply ({said[:100]})."
            if not self._answered and "<html" in said.lower():
                raise UsageError(f"{problem} Check --base-url: most end in /v1.") from None
            raise Transient(problem, billed=True, suspect=True) from None
        self._answered = True
        served = result.get("model")
        served = self._endpoint.hide(served) if isinstance(served, str) else None
        usage = reply.usage and _consistent(reply.usage)
        dollars = self._dollars(usage, served, result)
        return attrs.evolve(reply, served=served, usage=usage, dollars=dollars)

    def _fail(self, fault: Fault) -> Reply:
        said = self._endpoint.quote(fault.said)
        problem = f"{self._endpoint.shown} answered {fault.status}{f' ({said})' if said else ''}."
        match fault.meaning:
            case "overflow" | "refused" as failure:
                usage = None if fault.late else Usage(input_tokens=0)
                dollars = 0.0 if usage and self.priced else None
                return Reply(text=said, failure=failure, usage=usage, dollars=dollars)
            case "empty":  # the model ran, for tokens that the server does not tell
                return Reply(failure="empty", cut_off="limit" in said)
            case "limit":
                raise UsageError(f"{problem} {self._options.limit_remedy}")
            case "quota":
                raise Stopped(f"{problem} Add credit or raise the account's limit.")
            case "key":
                verb = "Check" if self._endpoint.key else "Set"
                raise UsageError(f"{problem} {verb} {self._endpoint.address.key_variable}.")
            case "missing" if not self._answered:
                raise UsageError(
                    f"{problem} Check {self.flag} {self._name}, and --base-url: most end in /v1."
                )
            case "no_tools" | "missing" if "tool" in said.lower() or fault.meaning == "no_tools":
                raise UsageError(f"{problem} {NEEDS_TOOLS} {_tools_remedy(said)}")
            case "rejected" | "format" | "batch" if fault.status < 500:
                raise Rejected(f"{problem} {self._remedy(fault.said)}")
        # A gateway that gave up waiting does not stop the model behind it.
        billed = fault.status in (504, 524) or (fault.late and fault.status != 429)
        suspect = fault.meaning in ("broken", "format")
        raise Transient(problem, wait=fault.wait, billed=billed, suspect=suspect)

    def _remedy(self, said: str) -> str:
        if "/responses" in said and self._options.api == "chat":
            return "Leave out model.api."
        if "max_tokens" in said or "max_completion_tokens" in said or "max_output_tokens" in said:
            return "Change model.max_tokens."
        if "tool" in said.lower():
            return f"{NEEDS_TOOLS} Check that --model, and its server, take these ones."
        extra = ", and the fields in model.extra" if self._options.extra else ""
        return f"Check {self.flag}{extra}."

    def _dollars(self, usage: Usage | None, served: str | None, result: Any) -> float | None:
        """The user's price, or else what the server says that it charged, or else the list's."""
        charged = _charge(result.get("usage"))
        if charged is not None and self._given is None:
            return charged
        price = self._given or served_price(served, self._name, self._endpoint.url)
        if usage is None or price is None:
            return None
        tier = result.get("service_tier") or self._options.extra.get("service_tier")
        return price(usage, tier if isinstance(tier, str) else None)


def _tools_remedy(said: str) -> str:
    resume = "Then the same command resumes the run."
    if "--tool-call-parser" in said:
        flags = "--enable-auto-tool-choice and this model's --tool-call-parser"
        return f"Restart the server with {flags}. {resume}"
    if "--jinja" in said:
        return f"Restart the server with --jinja. {resume}"
    return (
        "Choose a --model that can call tools. Or turn them on in the server, and the same "
        "command resumes the run."
    )


def _consistent(usage: Usage) -> Usage:
    """No more was read from the cache, and written to it, than was sent."""
    read = min(usage.cached_tokens, usage.input_tokens)
    written = min(usage.cache_write_tokens, usage.input_tokens - read)
    return attrs.evolve(usage, cached_tokens=read, cache_write_tokens=written)


def _charge(usage: Any) -> float | None:
    """The dollars that the server says it charged, if it says. Zero is a price too."""
    if not isinstance(usage, dict):
        return None
    charged = figure(usage, "cost")
    if usage.get("is_byok"):  # the provider bills the user's own key, beside this server's fee
        return charged + figure(usage, "cost_details", "upstream_inference_cost") or None
    is_free = usage.get("cost") == 0 and usage["cost"] is not False
    return float(charged) if charged or is_free else None
