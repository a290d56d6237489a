"""A scripted chat server on loopback, light enough not to be what is measured.

The model's name is its delay in milliseconds, as in `wait-200`. `GET /stats` says what has been
served since it was last asked. The port is printed on start, and it ends when stdin closes.
"""

import asyncio
import json
import random
import re
import string
import sys
import time
import zlib
from typing import Any

_LETTERS = random.Random(0)
WORDS = ["".join(_LETTERS.choices(string.ascii_lowercase, k=2 + i % 8)) for i in range(5000)]


def completion(request: dict[str, Any], body: bytes) -> str:
    """One answer for agents. For ACE, two new bullets of `model.extra`'s `words` words a step."""
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
    if b"simulated house" in body and b"Action:" in body:  # ScienceWorld, where that ends it
        return "Action: look around" if len(request["messages"]) < 20 else "Action: focus on air"
    if schema is None:
        return "<answer>\n4\n</answer>" if b"<question>" in body else "4"  # DSPy wants its tags
    chance = random.Random(zlib.crc32(body))

    def words(count: int) -> str:
        return " ".join(chance.choices(WORDS, k=count))

    if "add" not in schema["properties"]:
        parts = {part: words(8) for part in ("reasoning", "error", "cause", "approach", "insight")}
        return json.dumps({**parts, "helpful": [], "harmful": []})
    bullets = [words(request.get("words", 10)) for _ in range(2)]
    adds = [{"section": "STRATEGIES", "text": text} for text in bullets]
    return json.dumps({"reasoning": words(8), "add": adds})


class Server:
    def __init__(self) -> None:
        self.calls, self.first, self.last = 0, 0.0, 0.0

    async def answer(self, head: bytes, body: bytes) -> dict[str, Any]:
        if head.startswith(b"GET"):
            stats = {"calls": self.calls, "span": self.last - self.first}
            self.calls = 0
            return stats
        arrived = time.perf_counter()
        self.first = self.first if self.calls else arrived
        self.calls += 1
        request = json.loads(body)
        message = {"role": "assistant", "content": completion(request, body)}
        delay = int(request["model"].rpartition("-")[2]) / 1000
        await asyncio.sleep(arrived + delay - time.perf_counter())
        self.last = time.perf_counter()
        tokens = len(body) // 4
        return {
            "id": "chatcmpl-0",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1},
        }

    async def connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"content-length: *(\d+)", head, re.IGNORECASE)
                body = await reader.readexactly(int(length[1]) if length else 0)
                reply = json.dumps(await self.answer(head, body)).encode()
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                    b"Content-Length: %d\r\n\r\n%s" % (len(reply), reply)
                )
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def main() -> None:
    server = await asyncio.start_server(Server().connection, "127.0.0.1", 0, backlog=2048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
