"""What a server's error means. The status and code decide; the wording only tells 400s apart."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

import attrs

Meaning = Literal[
    "overflow",  # the prompt does not fit
    "refused",  # a content filter
    "empty",  # the model ran, and left no answer
    "limit",  # no prompt would fit beside the token limit that was sent
    "batch",  # too many texts to embed at once
    "no_tools",  # the model or its server cannot call any
    "quota",
    "key",
    "missing",
    "busy",
    "broken",
    "format",
    "rejected",
]

_LONGEST_WAIT = 31 * 24 * 3600  # seconds. No quota lasts longer, so more is a garbled header
_LONGEST_COMPLAINT = 4000  # characters that are read

_OVERFLOW_CODES = {
    "context_length_exceeded",
    "exceed_context_size_error",
    "string_above_max_length",
}
_REFUSAL_CODES = {"content_filter", "content_policy_violation", "invalid_prompt"}
_QUOTA_CODE = re.compile(
    r"insufficient_quota|balance_exhausted|(spend|usage)_limit|budget_exceeded"
)
# Not "exceeded your current quota", which Gemini also says of a minute's allowance.
_QUOTA = re.compile(
    r"credit balance|insufficient (balance|credit|funds)|api usage limits|key limit exceeded"
    r"|quota exceeded.* limit: 0\b"
)
_KEY = re.compile(r"api key (not valid|expired)|(valid|incorrect) api key")
_EMPTY = re.compile(r"output limit was reached|failed to generate json")
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|maximum (model|prompt) length|max_model_len"
    r"|(prompt|input) (is )?too (long|large)|input token count|too many (input )?tokens"
    r"|`inputs` (tokens|must have less)|input length.* exceeds"
)
# Some of these name the window too.
_LIMIT = re.compile(
    r"tokens=\d+ ?cannot be greater than|supports at most \d+ completion tokens"
    r"|max_\w*tokens`? must be less than|valid range of max_\w*tokens"
    r"|maximum allowed number of output tokens"
)
_BATCH = re.compile(
    r"batch size|in one batch|more batches|too many inputs|number of texts|tokens per request"
)
# llama.cpp's requests share one cache, and all fail when they fill it together.
_CROWDED = "context size has been exceeded"
_IN_FLIGHT = "in_flight_budget_exhausted"  # OpenRouter's 402, which passes as calls end
_MISSING = re.compile(
    r"unexpected endpoint|model \S+ not found|not a valid model|invalid model name"
    r"|supported api model names"
)
_TOOLS = r"(tools|tool (use|calls|calling)|function call(s|ing))"
_NO_TOOLS = re.compile(
    rf"(not|n't|no endpoints found that) support {_TOOLS}\b|unsupported param(eter)?: '?tools\b"
    rf"|\b{_TOOLS}['`]? (is|are) not (supported|enabled)|--tool-call-parser|requires --jinja"
)
_FORMAT = re.compile(r"response[_ ]format|json[ _]schema|json_object|grammar")


@attrs.frozen(kw_only=True)
class Fault:
    """An error response, or an error inside a 200, which is `late`: the model may have run."""

    status: int
    said: str
    codes: frozenset[str] = frozenset()
    wait: float | None = None
    late: bool = False

    @classmethod
    def read(cls, status: int, body: Any, headers: Mapping[str, str]) -> "Fault":
        """Servers put the message under `error`, `detail` or the top level, or send plain text."""
        error = body[0] if isinstance(body, list) and body else body
        if isinstance(error, dict):
            error = error.get("error") or error
        if not isinstance(error, dict):
            error = {"message": error}
        details = metadata if isinstance(metadata := error.get("metadata"), dict) else {}
        said = error.get("message") or error.get("detail") or ""
        parts = (said, error.get("param"), details.get("raw"))
        codes: tuple[Any, ...] = (error.get("code"), error.get("type"), details.get("error_type"))
        codes += (details.get("reason"),)
        late = status == 200
        if late:
            code = str(error.get("code"))
            invalid = "invalid_request_error" in codes
            status = int(code) if re.fullmatch(r"[45]\d\d", code) else 400 if invalid else 500
        words = [each if isinstance(each, str) else json.dumps(each) for each in parts if each]
        return cls(
            status=status,
            said=" ".join(each for at, each in enumerate(words) if not at or each not in words[0]),
            codes=frozenset(map(str, codes)),
            wait=_wait(headers),
            late=late,
        )

    @property
    def meaning(self) -> Meaning:
        said, status = self.said[:_LONGEST_COMPLAINT].lower(), self.status
        if _LIMIT.search(said):
            return "limit"
        if self.codes & _OVERFLOW_CODES:
            return "overflow"
        if self.codes & _REFUSAL_CODES or (status == 403 and "flagged" in said):
            return "refused"
        if _IN_FLIGHT in self.codes or _IN_FLIGHT in said:
            return "busy"
        # One request that is over a whole minute's allowance of tokens would wait for ever.
        over_allowance = "rate_limit_exceeded" in self.codes and "request too large" in said
        is_spent = any(map(_QUOTA_CODE.search, self.codes)) or _QUOTA.search(said)
        if status == 402 or is_spent or over_allowance:
            return "quota"
        if status in (408, 409, 425, 429, 503, 529):
            return "busy"
        if status in (400, 413, 422) and _BATCH.search(said):
            return "batch"
        if status == 500 and _CROWDED in said:
            return "broken"
        if status == 413 or (status in (400, 403, 422, 500) and _OVERFLOW.search(said)):
            return "overflow"
        if status in (401, 403) or (status == 400 and _KEY.search(said)):
            return "key"
        if status == 400 and _EMPTY.search(said):
            return "empty"
        if _FORMAT.search(said):
            return "format"
        if _NO_TOOLS.search(said) and "/responses" not in said:  # which would take them
            return "no_tools"
        if status in (404, 405, 410, 501) or status < 400 or _MISSING.search(said):
            return "missing"
        return "broken" if status >= 500 else "rejected"


def _wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", headers.get(name, "")):
            seconds = float(headers[name]) * unit
            break
    else:
        try:
            date = email.utils.parsedate_to_datetime(headers.get("retry-after", ""))
            seconds = max(0.0, date.timestamp() - time.time())
        except (ValueError, OverflowError):
            return None
    return seconds if seconds <= _LONGEST_WAIT else None
