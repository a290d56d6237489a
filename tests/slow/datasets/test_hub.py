"""A Hub dataset that is stored as text, from a stand-in for the Hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from acebench_datasets.files import Files
from tables import pairs

COMMIT = "a" * 40
FILES = {
    "test.csv": "input;label\nAgent?;007\nRegion?;NA\nVersion?;1.10\n",
    "test.jsonl": '{"input": "Version?", "label": 1.10}\n{"input": "When?", "label": "2024-01-05"}',
}
# The Parquet export is on a host of its own.
READ = """
import datasets, json
datasets.config.USE_PARQUET_EXPORT = False
from acebench_datasets.files import Files
print(json.dumps([(s.task.input, s.label) for s in Files(path="hf:org/name").load("test")]))
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, name = unquote(urlsplit(self.path).path), self.server.file
        text = FILES[name].encode()
        digest = hashlib.sha1(text).hexdigest()
        entry = {"type": "file", "path": name, "size": len(text), "oid": digest}
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = 200, text
        if path.rstrip("/").endswith((f"/tree/{COMMIT}", f"/paths-info/{COMMIT}")):
            body = json.dumps([entry]).encode()
        elif path.startswith("/api/") and "/tree/" not in path:
            info = {"id": "org/name", "sha": COMMIT, "siblings": [{"rfilename": name}]}
            body = json.dumps(info).encode()
        elif not path.endswith(name):
            status, body = 404, b""
        self.send_response(status)
        self.send_header("X-Error-Code", "EntryNotFound" if status == 404 else "")
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{digest}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("name", FILES)
def test_it_reads_as_the_same_file_does_locally_and_then_offline(name, tmp_path):
    Path(name).write_text(FILES[name])
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.file = name
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        variables = {key: text for key, text in os.environ.items() if not key.startswith("HF_")}
        variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "NO_PROXY": "127.0.0.1"}
        variables |= {"HF_HOME": str(tmp_path / "hf"), "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        variables |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
        for offline in "01":
            environment = variables | {"HF_HUB_OFFLINE": offline}
            printed = subprocess.check_output([sys.executable, "-c", READ], env=environment)
            assert list(map(tuple, json.loads(printed))) == pairs(Files(path=name))
        hub.shutdown()
