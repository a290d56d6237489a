"""The gateway's HTTP end, in a plugin's process. The harness answers what it passes on."""

import collections
import hmac
import json
import os
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

from acebench.keys import ANTHROPIC_URLS, OPENAI_URLS
from acebench.models import lanes
from acebench.models.gateway.wire import Response, error, is_anthropic

HOST = "127.0.0.1"
MAX_BODY_BYTES = 64 << 20
_MOST_REFUSALS = 10_000  # in one step

Forward = Callable[[str, str, str], Response]  # from a verb, a path and a body


def listen() -> socket.socket:
    """On loopback. A process cannot do this once it is confined."""
    return socket.create_server((HOST, 0), backlog=256)


class Listener(socketserver.ThreadingTCPServer):
    """Serves the socket that `listen` gave, and takes only its own token."""

    daemon_threads = True

    def __init__(self, listening: socket.socket, forward: Forward) -> None:
        super().__init__(listening.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listening
        self.forward, self.token = forward, f"sk-acebench-{secrets.token_hex(16)}"
        self.address = HOST, self.server_address[1]
        self.lanes: dict[int, str] = {}  # by a client's port, the lane that last sent from it
        self._refusals: collections.deque[str] = collections.deque(maxlen=_MOST_REFUSALS)
        for name in ("send", "sendall", "sendmsg"):
            setattr(socket.socket, name, self._noting_its_lane(getattr(socket.socket, name)))
        threading.Thread(target=self.serve_forever, args=[None], daemon=True).start()

    def advertise(self) -> None:
        """Lead this process's OpenAI and Anthropic clients here, and past any proxy."""
        url = f"http://{HOST}:{self.address[1]}"
        os.environ.update(dict.fromkeys(OPENAI_URLS, f"{url}/v1"))
        os.environ.update(dict.fromkeys(ANTHROPIC_URLS, url))  # these clients add the /v1
        os.environ.update(OPENAI_API_KEY=self.token, ANTHROPIC_API_KEY=self.token)
        direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        hosts = direct if direct == "*" else ",".join(filter(None, [direct, HOST]))
        os.environ.update(no_proxy=hosts, NO_PROXY=hosts)

    def note(self, response: Response) -> None:
        """A library may hide a refusal. A failed call and a stopped run are logged already."""
        if response.code not in (None, "run_stopped") and response.failure is None:
            message = json.loads(response.body)["error"]["message"]
            self._refusals.append(" ".join(message.split())[:300])

    def take_refusals(self) -> list[str]:
        return [self._refusals.popleft() for _ in range(len(self._refusals))]

    def _noting_its_lane(self, send: Callable[..., Any]) -> Callable[..., Any]:
        def noted(connection: socket.socket, *arguments: Any) -> Any:
            if connection.family == socket.AF_INET:
                self.lanes[connection.getsockname()[1]] = lanes.current()
            return send(connection, *arguments)

        return noted

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Print nothing when a client hangs up."""


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # the head and the body go out together

    def handle_expect_100(self) -> bool:
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def answer(self) -> None:
        if refusal := self._refusal():
            response, self.close_connection = refusal, True
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with lanes.entered(self.server.lanes.get(self.client_address[1], "")):
                text = body.decode(errors="replace")
                response = self.server.forward(self.command, self.path, text)
        self.server.note(response)
        content = response.body.encode(errors="replace")
        self.send_response_only(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(content)))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def _refusal(self) -> Response | None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or "Transfer-Encoding" in self.headers:
            message = "The gateway needs a Content-Length header."
            return error(self.path, 411, message, "length_required")
        if len(length) > 12 or int(length) > MAX_BODY_BYTES:
            message = f"The gateway takes requests of up to {MAX_BODY_BYTES >> 20} MiB."
            return error(self.path, 413, message, "request_too_large")
        token = self.server.token
        if not (self._has("Authorization", f"Bearer {token}") or self._has("x-api-key", token)):
            self.rfile.read(int(length))  # or closing would reset the connection under the client
            variable = "ANTHROPIC_API_KEY" if is_anthropic(self.path) else "OPENAI_API_KEY"
            message = f"This is not this cell's token. Let the client read {variable}."
            return error(self.path, 401, message, "invalid_api_key")
        return None

    def _has(self, header: str, secret: str) -> bool:
        given = self.headers.get(header, "")
        return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
