"""What a server's error means. The status and code decide; the wording only tells 400s apart."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

import attrs

Meaning = Literal[
    "overflow", "refused", "quota", "key", "missing", "busy", "broken", "format", "rejected"
]

_OVERFLOW_CODES = {
    "context_length_exceeded",
    "exceed_context_size_error",
    "string_above_max_length",
}
_REFUSAL_CODES = {"content_filter", "content_policy_violation", "invalid_prompt"}
_QUOTA_CODE = re.compile(r"insufficient_quota|balance_exhausted|(spend|usage)_limit")
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|maximum (model|prompt) length|max_model_len"
    r"|(prompt|input) (is )?too (long|large)|input token count|too many (input )?tokens"
)
# vLLM names the window here too, but no prompt, however short, would fit.
_LIMIT_TOO_HIGH = re.compile(r"tokens=\d+ ?cannot be greater than")
_FORMAT = re.compile(r"response_format|json[ _]schema|json_object|grammar")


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
        codes = (error.get("code"), error.get("type"), details.get("error_type"))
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
        said, status = self.said.lower(), self.status
        if self.codes & _OVERFLOW_CODES:
            return "overflow"
        if self.codes & _REFUSAL_CODES or (status == 403 and "flagged" in said):
            return "refused"
        # One request that is over a whole minute's allowance of tokens would wait for ever.
        over_allowance = "rate_limit_exceeded" in self.codes and "request too large" in said
        if status == 402 or any(map(_QUOTA_CODE.search, self.codes)) or over_allowance:
            return "quota"
        if status in (401, 403):
            return "key"
        if status in (408, 409, 425, 429, 503, 529):
            return "busy"
        if _LIMIT_TOO_HIGH.search(said):
            return "rejected"
        if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(said)):
            return "overflow"
        if _FORMAT.search(said):
            return "format"
        if status in (404, 405, 410, 501) or status < 400 or "unexpected endpoint" in said:
            return "missing"
        return "broken" if status >= 500 else "rejected"


def _wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d*)?", headers.get(name, "")):
            return float(headers[name]) * unit
    try:
        date = email.utils.parsedate_to_datetime(headers.get("retry-after", ""))
    except ValueError:
        return None
    return max(0.0, date.timestamp() - time.time())
