"""A plugin's own environment, built by uv from wheels in a folder, with no index."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import acebench
import suites
import toys
import written

OLD_OPENAI = '# /// script\n# dependencies = ["acebench", "openai<2"]\n# ///\n'
VERSION = "import openai; return openai.__version__"


def write_wheel(name, version, files):
    """As the binary distribution format lays one out."""
    info = f"{name}-{version}.dist-info"
    files |= {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in (files | {f"{info}/RECORD": record}).items():
            wheel.writestr(path, text)


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    Path("wheels").mkdir()
    write_wheel("openai", "1.5", {"openai/__init__.py": "__version__ = '1.5'"})
    Path("uv.toml").write_text(f'no-index = true\nfind-links = ["{tmp_path}/wheels"]')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def with_header(header):
    Path("mine.py").write_text(header + Path("mine.py").read_text())


def test_a_method_pinned_to_an_older_client_runs_packs_and_is_admitted(serve, cli, monkeypatch):
    suites.write()
    written.write(recall=VERSION)
    with_header(OLD_OPENAI)
    summary = suites.run(serve(suites.skilled), "mine").tasks["sums"]
    assert written.saved(summary) == "1.5"
    cli("pack", "run", "--out=inbox/entry.zip")
    assert zipfile.ZipFile("inbox/entry.zip").read("requirements.txt") == b"openai==1.5\n"

    write_wheel("openai", "1.9", {"openai/__init__.py": "__version__ = '1.9'"})
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.abspath("the-maintainers-cache"))
    Path("mine.py").unlink()
    flags = ["--suite", suites.FILE, "--out=site", "--trust-code", "--json"]
    standings = json.loads(cli("leaderboard", "inbox", *flags).stdout)
    assert (standings["admitted"], standings["refused"]) == (["entry.zip"], [])


def test_its_environment_has_nothing_of_the_harnesss_and_runs_no_code_unconfined():
    mark = os.path.abspath("mark")
    hook = f"import os; os.system('touch {mark}'); os.environ['HOOK'] = 'ran'\n"
    write_wheel("hooked", "1", {"hooked.pth": hook})
    written.write(
        top="import importlib.util",
        recall='return f\'{os.getenv("HOOK")} {importlib.util.find_spec("numpy")}\'',
    )
    with_header('# /// script\n# dependencies = ["hooked"]\n# ///\n')
    assert written.saved(written.run()) == "ran None"
    assert not Path(mark).exists()


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ('# /// script\n# dependencies = ["nothing-like-it"]\n# ///\n', "cannot be resolved"),
        ('# /// script\n# dependencies = ["--index-url x"]\n# ///\n', "cannot be read"),
        ("# /// script\n# dependencies = [\n", "no line `# ///` closes it"),
        ('# /// script\n# requires-python = ">=4"\n# ///\n', "needs Python >=4"),
    ],
)
def test_a_header_that_cannot_be_met_is_refused_with_the_cause(cli, header, said):
    written.write()
    with_header(header)
    result = cli("run", *written.FLAGS, "--model=mock")
    assert (result.exit_code, said in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize("pin", ["openai @ file:///x", "-e .", "openai>=1"])
def test_a_pack_may_ask_only_for_exact_versions(cli, pin):
    written.write()
    written.run()
    cli("pack", "run", "--out=entry.zip")
    zipfile.ZipFile("entry.zip").extractall("entry")
    manifest = json.loads(Path("entry/manifest.json").read_text())
    manifest["surroundings"]["source/0/mine.py"]["requirements"] = [pin]
    Path("entry/manifest.json").write_text(json.dumps(manifest))
    found = acebench.verify("entry", trust_code=True, plugin=toys.FILE)
    assert "may require only NAME==VERSION" in found.obstacles[0]


def test_python_names_an_environment_in_the_project_with_an_editable_library(cli):
    from uv import find_uv_bin

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "-p", ".venv", "openai"], check=True)
    Path("src/helper").mkdir(parents=True)
    Path("src/helper/__init__.py").write_text("from openai import __version__ as VERSION")
    Path("src/unrelated.txt").touch()
    site = next(Path(".venv").glob("lib/*/site-packages"))
    (site / "editable.pth").write_text(os.path.abspath("src"))
    written.write(top="import helper", recall="return helper.VERSION")
    assert written.saved(written.run(python=".venv", plugin="mine.py", dataset="helpdesk")) == "1.5"
    assert acebench.verify("run", plugin="mine.py", python=".venv/bin/python").admitted

    cli("pack", "run", "--out=entry.zip")
    packed = zipfile.ZipFile("entry.zip")
    assert packed.read("requirements.txt") == b"openai==1.5\n"
    sources = [name for name in packed.namelist() if name.startswith("source/")]
    assert sources == ["source/0/mine.py", "source/0/src/helper/__init__.py"]
    assert acebench.verify("entry.zip", trust_code=True).admitted
    assert cli("run", *written.FLAGS, "--python=nowhere").exit_code == 2
