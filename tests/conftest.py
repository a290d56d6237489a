import compileall
import gc
import importlib.util
import os
import signal
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from acebench.execution.process import Processes
from loopback import Server

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each import of numpy starts idle threads
for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
    os.environ.pop(name, None)

# A shell starts background jobs with Ctrl-C ignored, which the runs we interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parent.parent


def pytest_configure(config):
    """With PYTHONDONTWRITEBYTECODE, each of hundreds of processes would compile the package."""
    if sys.dont_write_bytecode and not hasattr(config, "workerinput"):
        for package in (ROOT / "acebench", *ROOT.glob("plugins/acebench_*")):
            compileall.compile_dir(package, quiet=2)


def pytest_collection_finish():
    """Spare each full collection of garbage the modules and tests, which last to the end."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_launcher():
    """Every command would otherwise start a launcher of its own."""
    with Processes():
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_certificates(request, tmp_path, monkeypatch):
    """Each client would take 50 ms to read them, and only slow tests leave the loopback."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture
def serve():
    """`serve(reply)` starts a loopback model server."""
    servers = []

    def start(reply):
        servers.append(Server(reply))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def cli():
    """`cli("run", "--method", ...)` runs a command in process."""
    from acebench.cli import main

    return lambda *args: CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def needs():
    """`needs(module)` skips without it. Importing it here might start its log or its telemetry."""

    def skip_without(module):
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"needs {module}")

    return skip_without


@pytest.fixture
def local_extra(needs):
    needs("mistralrs")


@pytest.fixture
def public_data():
    """The folder of public datasets, which are not part of the repository."""
    folder = Path(os.environ.get("ACEBENCH_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set ACEBENCH_DATA to a folder of the public datasets")
    return folder
