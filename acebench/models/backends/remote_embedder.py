"""An embedding model on a server."""

import functools
from collections.abc import Sequence
from typing import Any

import attrs

from acebench.models.backends.http.endpoint import Endpoint
from acebench.models.backends.http.faults import Fault
from acebench.models.backends.http.transport import Transport
from acebench.models.backends.prices import given_price, served_price
from acebench.models.backends.remote import Remote
from acebench.models.backends.wire import figure
from acebench.models.request import ModelOptions, Request, Transient, pack, tokens_in
from acebench.runlog.records import Reply, Usage


class RemoteEmbedder(Remote):
    flag = "--embedder"

    def __init__(self, name: str, options: ModelOptions, endpoint: Endpoint) -> None:
        transport = Transport(endpoint, options.timeout)
        super().__init__(name, options, endpoint, transport, given_price(options, embedding=True))
        self._batch: int | None = None

    def send(self, request: Request) -> Reply:
        """In parts, on a server that takes fewer texts at once. Its limit is found by halving."""
        texts = [text or " " for text in request.texts]  # OpenAI refuses an empty text
        size = min(len(texts), self._batch or len(texts))
        parts: list[Reply] = []
        while texts:
            batch = texts[:size]
            try:
                result = self._transport.post("/embeddings", {"model": self._name, "input": batch})
                if isinstance(result, Fault) and result.meaning == "batch" and size > 1:
                    size = self._batch = (len(batch) + 1) // 2
                    continue
                reply = self._read(result, functools.partial(_vectors, count=len(batch)))
                parts.append(self._with_dollars(reply, batch))
            except Transient as trouble:
                trouble.billed |= bool(parts)
                raise
            texts = [] if parts[-1].failure else texts[size:]
        return _joined(parts)

    def _with_dollars(self, reply: Reply, texts: Sequence[str]) -> Reply:
        """Gemini may count no tokens. They are then estimated, so that a cap still holds."""
        price = self._given or served_price(reply.served, self._name, self._endpoint.url)
        if reply.usage or reply.dollars is not None or reply.failure or price is None:
            return reply
        usage = Usage(input_tokens=sum(map(tokens_in, texts)))
        return attrs.evolve(reply, dollars=price(usage, None))


def _vectors(data: Any, count: int) -> Reply:
    rows = [row["embedding"] for row in sorted(data["data"], key=lambda row: row.get("index", 0))]
    if len(rows) != count or len(set(map(len, rows))) != 1 or not rows[0]:
        raise ValueError("not one vector a text")
    tokens = figure(data, "usage", "prompt_tokens") or figure(data, "usage", "total_tokens")
    return Reply(text=pack(rows), usage=Usage(input_tokens=int(tokens)) if tokens else None)


def _joined(parts: Sequence[Reply]) -> Reply:
    """One reply for the parts of a batch, of which only the last can have failed."""
    if len(parts) == 1:
        return parts[0]
    tokens = [part.usage.input_tokens for part in parts if part.usage]
    dollars = [part.dollars for part in parts if part.dollars is not None]
    return attrs.evolve(
        parts[-1],
        text=parts[-1].text if parts[-1].failure else "\n".join(part.text for part in parts),
        usage=Usage(input_tokens=sum(tokens)) if len(tokens) == len(parts) else None,
        dollars=sum(dollars) if len(dollars) == len(parts) else None,
    )
