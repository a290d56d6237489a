"""An OpenAI-compatible server on loopback that keeps what it was sent and what it billed."""

import json
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer


@dataclass
class Raw:
    """A response sent as it is, or a generator's bytes as they come. Status 0 hangs up."""

    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


def error(status, message, **fields):
    """An error in OpenAI's shape. A transient one may be retried at once."""
    return Raw(status, {"error": {"message": message, **fields}}, {"Retry-After": "0"})


def completion(message, finish="stop", **fields):
    """A completion with this message, and only the other fields that are given."""
    return Raw(200, {"choices": [{"message": message, "finish_reason": finish}], **fields})


def tool_call(name, arguments, id="call_1"):
    """One item of a message's `tool_calls`."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": id, "type": "function", "function": function}


def calling(*calls):
    """A model that makes these calls at once, if it has tools, and answers with their results."""

    def reply(request):
        results = [m["content"] for m in request["messages"] if m["role"] == "tool"]
        if results or not request.get("tools"):
            return " | ".join(results) or "No idea."
        return {"tool_calls": [tool_call(*call, id=f"c{at}") for at, call in enumerate(calls)]}

    return reply


def text_of(request):
    return "\n".join(message["content"] or "" for message in request["messages"])


class Loopback(ThreadingHTTPServer):
    """`HTTPServer` looks up its own host's name, which can stall on macOS."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)

    def server_bind(self):
        TCPServer.server_bind(self)
        self.server_port = self.server_address[1]


class Server(Loopback):
    """`reply(request)` gives a completion's text or its message, a list of vectors, or a `Raw`."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, reply):
        super().__init__(Handler)
        self.reply = reply
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.headers, self.paths = [], [], []
        self.input_tokens = self.output_tokens = 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def respond(self, request, headers):
        with self.lock:
            self.requests.append(request)
            self.headers.append(headers)
        reply = self.reply(request)
        if isinstance(reply, Raw):
            return reply
        if isinstance(reply, str):
            reply = {"content": reply}
        if isinstance(reply, dict):
            message = {"role": "assistant", "content": None, **reply}
            calls = message.get("tool_calls", ())
            sent = len(text_of(request).split()) + len(request.get("tools", ()))
            made = len((message["content"] or "").split()) + len(calls)
            finish = "tool_calls" if calls else "stop"
            body = {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}
        else:
            sent, made = len(" ".join(request["input"]).split()), 0
            body = {"data": [{"index": i, "embedding": v} for i, v in enumerate(reply)]}
        with self.lock:
            self.input_tokens += sent
            self.output_tokens += made
        usage = {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}
        return Raw(200, {**body, "model": request["model"], "usage": usage})

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # clients get killed on purpose
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        self.server.paths.append(self.path)
        raw = Raw(0)
        if len(sent) == length:
            raw = self.server.respond(json.loads(sent), dict(self.headers))
        if not raw.status:
            self.close_connection = True
            return
        self.send_response(raw.status)
        for name, value in {"Content-Type": "application/json", **raw.headers}.items():
            self.send_header(name, value)
        if isinstance(raw.body, Iterator):
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.writelines(raw.body)
            return
        body = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass
