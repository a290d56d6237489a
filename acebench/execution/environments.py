"""The Python that a plugin runs on: the harness's, one that `--python` names, or its own."""

import functools
import importlib.metadata
import importlib.util
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

import attrs
import platformdirs
from packaging.specifiers import SpecifierSet

from acebench.canonical import converter, digest, dumps
from acebench.errors import UsageError
from acebench.keys import environment_without_key
from acebench.loading import requirements
from acebench.loading.importing import PLUGIN_FOLDERS
from acebench.loading.inputs import SUPPLIED
from acebench.loading.sandbox_options import SandboxOptions
from acebench.runlog.files import write_file
from acebench.text import escape_controls
from acebench.worker import interpreter

OLDEST = ">=3.11"
INSTALL_SECONDS = 1800
# By distribution, the modules that `worker/` needs.
_LIGHT = {
    "attrs": ("attr", "attrs"),
    "cattrs": ("cattr", "cattrs"),
    "pluggy": ("pluggy",),
    "typing-extensions": ("typing_extensions",),
    "time-machine": ("time_machine", "_time_machine"),
}
if sys.platform == "linux":
    _LIGHT |= {"py-landlock": ("py_landlock",), "pyseccomp": ("pyseccomp",)}
_BUILDING = threading.RLock()

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class Needs:
    """A plugin's Python, in terms that hold on a cluster too. By default it is the harness's.

    `python` is an existing one. `pins` ask for an environment of its own, on a Python of this
    `version`. A `stranger`'s is built from wheels alone, since building one runs its code.
    """

    python: str | None = None
    pins: tuple[str, ...] | None = None
    version: str = ""
    stranger: bool = False


@attrs.frozen(kw_only=True)
class Environment:
    """`path` is its `sys.path`, of which the `installed` folders may be read whole.

    `home` is what else the interpreter needs to read. `sites` are added to the path once the
    process is confined. `supplied` are the packages and modules that the harness lends it.
    """

    executable: str
    path: tuple[str, ...]
    installed: tuple[str, ...]
    home: tuple[str, ...]
    supplied: tuple[str, ...]
    sites: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class _Interpreter:
    version: str
    tag: str
    prefix: str
    base_prefix: str
    path: tuple[str, ...]


def needs_of(source: str, options: SandboxOptions) -> Needs:
    if not os.path.isabs(source):
        return Needs()
    if options.python and not options.packed:
        return Needs(python=_existing(options.python))
    metadata = requirements.script_metadata(Path(source))
    version = metadata.requires_python if metadata else ""
    if packed := options.packed:
        if odd := [pin for pin in packed.requirements if not requirements.PIN.fullmatch(pin)]:
            raise UsageError(f"A pack may require only NAME==VERSION, and not {odd[0]!r:.100}.")
        if not packed.locked and requirements.are_installed(packed.requirements):
            return Needs()
        return Needs(pins=packed.requirements, version=version, stranger=True)
    if metadata is None:
        return Needs()
    return Needs(pins=_locked(metadata.dependencies, _python_of(version)), version=version)


def environment_for(needs: Needs, submitted: str | None = None) -> Environment:
    """It is built if need be. A `submitted` folder stays off its path, unless it holds it."""
    executable = needs.python or _python_of(needs.version)
    python = _this_python() if executable == sys.executable else _other_python(executable)
    prefixes = dict.fromkeys(map(os.path.realpath, (python.prefix, python.base_prefix)))
    libraries = [os.path.join(prefix, name) for prefix in prefixes for name in ("lib", "lib64")]
    path = list(dict.fromkeys(python.path))
    if submitted and not Path(python.prefix).resolve().is_relative_to(submitted):
        path = [folder for folder in path if not Path(folder).is_relative_to(submitted)]
    sites: list[str] = []
    if needs.pins is not None:
        path = [f for f in path if _is_under(f, libraries) and not f.endswith("-packages")]
        sites = [_installed(needs.pins, executable, wheels_only=needs.stranger)]
    installed = [folder for folder in path if _is_under(folder, libraries) or _has_packages(folder)]
    programs = [os.path.join(prefix, name) for prefix in prefixes for name in ("bin", "pyvenv.cfg")]
    return Environment(
        executable=executable,
        path=tuple(path),
        installed=(*installed, *sites),
        home=(*libraries, *programs),
        supplied=_supplied(executable, python.tag),
        sites=tuple(sites),
    )


def _this_python() -> _Interpreter:
    """A process adds its own plugin's folder. Another's may have modules of the same names."""
    python = converter.structure(interpreter.describe(), _Interpreter)
    return attrs.evolve(python, path=tuple(f for f in python.path if f not in PLUGIN_FOLDERS))


@functools.cache
def _other_python(executable: str) -> _Interpreter:
    failure = f"{executable} does not run as a Python"
    described = _output([executable, "-I", interpreter.__file__], failure)
    try:
        python = converter.loads(described.splitlines()[-1], _Interpreter)
    except (ValueError, IndexError):
        raise UsageError(f"{failure}.") from None
    if python.version not in SpecifierSet(OLDEST):
        raise UsageError(f"{executable} is Python {python.version}, and a plugin needs {OLDEST}.")
    return python


def _existing(python: str) -> str:
    """A link is not followed, since that would leave a virtual environment."""
    python = os.path.expanduser(python)
    found = shutil.which(os.path.join(python, "bin", "python") if os.path.isdir(python) else python)
    if found is None:
        raise UsageError(f"--python names {python}, which is no program and no environment.")
    return os.path.abspath(found)


@functools.cache
def _python_of(version: str) -> str:
    """This one if it will do. None is ever downloaded."""
    if _this_python().version in SpecifierSet(version):
        return sys.executable
    failure = f"The plugin needs Python {version}. Install one, or name one with --python"
    return _uv(["python", "find", "--system", f"{version},{OLDEST}"], failure).strip()


def _locked(dependencies: Sequence[str], executable: str) -> tuple[str, ...]:
    """Resolved once for each list, so that a resumed run gets the same versions."""
    if not dependencies:
        return ()
    lock = _cache() / f"{digest(dumps([sorted(dependencies), _tag_of(executable)]))}.txt"
    with _BUILDING:
        if not lock.is_file():
            command = [
                "pip",
                "compile",
                "-",
                "--python",
                executable,
                "--no-header",
                "--no-annotate",
            ]
            failure = "The plugin's dependencies cannot be resolved"
            write_file(lock, _uv(command, failure, "\n".join(dependencies)))
    return tuple(filter(None, lock.read_text(encoding="utf-8").splitlines()))


def _installed(pins: Sequence[str], executable: str, *, wheels_only: bool) -> str:
    """A folder with just these packages. It is no virtual environment, so uv runs none of them."""
    folder = _cache() / digest(dumps([sorted(pins), _tag_of(executable)]))
    with _BUILDING:
        if folder.is_dir():
            return str(folder)
        with tempfile.TemporaryDirectory(dir=_cache()) as scratch:
            draft = Path(scratch, "packages")
            draft.mkdir()
            if pins:
                logger.warning("Installing %d packages for a plugin, in %s.", len(pins), folder)
                command = ["pip", "install", "-r", "-", "--no-deps", "--compile-bytecode"]
                command += ["--python", executable, "--target", str(draft)]
                command += ["--only-binary", ":all:"] if wheels_only else []
                _uv(command, "The plugin's environment cannot be built", "\n".join(pins))
            try:
                draft.rename(folder)
            except OSError:
                if not folder.is_dir():  # or another command has just built it
                    raise
    return str(folder)


@functools.cache
def _supplied(executable: str, tag: str) -> tuple[str, ...]:
    """Ours, but for another version of Python, which needs its own build of time-machine."""
    light = [module for modules in _LIGHT.values() for module in modules]
    if tag == sys.implementation.cache_tag:
        return tuple(map(_location, (*SUPPLIED, *light)))
    pins = [f"{name}=={importlib.metadata.version(name)}" for name in _LIGHT]
    folder = Path(_installed(pins, executable, wheels_only=True))
    theirs = [str(path) for path in folder.iterdir() if path.name.partition(".")[0] in light]
    return (*map(_location, SUPPLIED), *theirs)


def _location(module: str) -> str:
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin, module
    return os.path.realpath(spec.origin).removesuffix(f"{os.sep}__init__.py")


def _tag_of(executable: str) -> str:
    return (_this_python() if executable == sys.executable else _other_python(executable)).tag


def _is_under(folder: str, parents: Sequence[str]) -> bool:
    return any(map(Path(folder).is_relative_to, parents))


def _has_packages(folder: str) -> bool:
    return folder != os.getcwd() and any(Path(folder).glob("*.dist-info"))


def _cache() -> Path:
    folder = platformdirs.user_cache_path("acebench").resolve() / "environments"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write {folder}: {error.strerror}. Set XDG_CACHE_HOME.") from None
    return folder


def _uv(arguments: Sequence[str], failure: str, given: str = "") -> str:
    from uv import find_uv_bin

    return _output([find_uv_bin(), "--no-python-downloads", *arguments], failure, given)


def _output(command: Sequence[str], failure: str, given: str = "") -> str:
    """It runs in the cache, so that no project's settings apply."""
    try:
        done = subprocess.run(
            command,
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=_cache(),
            env=environment_without_key(),
            timeout=INSTALL_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"{failure}: {error}") from None
    if done.returncode:
        raise UsageError(f"{failure}:\n{escape_controls(done.stderr.strip()[-1500:])}")
    return done.stdout
