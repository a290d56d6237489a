import compileall
import contextlib
import functools
import gc
import importlib.util
import os
import shutil
import signal
import sys
import threading
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from click.testing import CliRunner

from acebench.execution.process import Processes
from acebench.keys import ENDPOINT_VARIABLES
from loopback import Loopback, Server

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each import of numpy starts idle threads
for name in (*ENDPOINT_VARIABLES, "GOOGLE_GEMINI_BASE_URL", "JUDGE_BASE_URL"):
    os.environ.pop(name, None)

# A shell starts background jobs with Ctrl-C ignored, which the runs we interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# So would nohup's. A handler, unlike an ignored signal, is not passed on to a child.
if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

ROOT = Path(__file__).parent.parent
PUBLIC_DATA = Path(os.environ.get("ACEBENCH_DATA") or ROOT.parent / "shared" / "data").absolute()


def pytest_configure(config):
    """With PYTHONDONTWRITEBYTECODE, each of hundreds of processes would compile the package."""
    if sys.dont_write_bytecode and not hasattr(config, "workerinput"):
        for package in (ROOT / "acebench", *ROOT.glob("plugins/acebench_*")):
            compileall.compile_dir(package, quiet=2)


def pytest_ignore_collect(collection_path, config):
    """Importing the long tests takes seconds, so the quick ones are spared it."""
    is_quick = config.option.markexpr == "not slow and not nightly"
    return (is_quick and collection_path in (ROOT / "tests/slow", ROOT / "tests/nightly")) or None


def pytest_itemcollected(item):
    """A test in `slow/` or `nightly/` has that mark."""
    folder = item.path.relative_to(ROOT / "tests").parts[0]
    if folder in ("slow", "nightly"):
        item.add_marker(folder)


def pytest_collection_finish():
    """Spare each full collection of garbage the modules and tests, which last to the end."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def one_launcher():
    """Every command would otherwise start a launcher of its own."""
    with Processes():
        yield


@pytest.fixture(scope="session", autouse=True)
def no_downloads(tmp_path_factory):
    """No process finds any data. If a test unsets the variable, the host is not even an address."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ACEBENCH_DATA", str(tmp_path_factory.mktemp("no-data")))
        patch.setattr("acebench.downloads.HOST", "no-host-in-tests")
        yield


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def no_certificates(request, tmp_path, monkeypatch):
    """Each client would take 50 ms to read them, and only nightly tests leave the loopback.

    The slow ones install packages.
    """
    if not any(map(request.node.get_closest_marker, ("slow", "nightly"))):
        monkeypatch.delenv("SSL_CERT_FILE", raising=False)
        monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture(scope="session")
def shared_run(tmp_path_factory):
    """`shared_run(run, **options)` gives a copy of the files that the call leaves, and its result.

    The call is made once, however many tests ask for it.
    """
    made = {}

    def copy(run, **options):
        key = run, repr(options)
        if key not in made:
            folder = tmp_path_factory.mktemp("shared")
            with contextlib.chdir(folder):
                made[key] = folder, run(**options)
        folder, result = made[key]
        shutil.copytree(folder, ".", dirs_exist_ok=True)
        return result

    return copy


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
def hosts(monkeypatch):
    """`hosts.start(Anthropic, script)` sets that provider's key, and answers for its host."""
    from hosted import Hosts

    with contextlib.closing(Hosts(monkeypatch)) as started:
        yield started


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
def hub_model(local_extra):
    """`hub_model("local:ID")` skips if the Hub will not list that model's files."""
    from huggingface_hub import errors, snapshot_download

    def skip_without(name):
        try:
            snapshot_download(name.removeprefix("local:"), allow_patterns=["config.json"])
        except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError):
            pytest.skip(f"the Hub does not offer {name} here")

    return skip_without


@pytest.fixture
def public_data(monkeypatch):
    """The folder of public datasets, which are not part of the repository."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip("set ACEBENCH_DATA to a folder of the public datasets")
    monkeypatch.setenv("ACEBENCH_DATA", str(PUBLIC_DATA))
    return PUBLIC_DATA


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """`mirror(folder)` serves it on loopback as ACEBENCH_DATA. The cache is `tmp_path/cache`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    servers = []

    class Files(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            self.server.paths.append(self.path)

        def log_message(self, *_):
            pass

    def start(folder):
        server = Loopback(functools.partial(Files, directory=folder))
        server.url, server.paths = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("ACEBENCH_DATA", server.url)
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
