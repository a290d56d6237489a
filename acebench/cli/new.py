"""`acebench new`."""

import re
import string
from importlib import resources
from pathlib import Path

import click

from acebench.errors import UsageError

# Each file, and its template in template/.
_PACKAGE = {
    "pyproject.toml": "pyproject.toml.in",
    "README.md": "README.md.in",
    "tests/test_conformance.py": "test_conformance.py.in",
}
_ORDINARY = {
    "{package}/__init__.py": "__init__.py.in",
    "{package}/reflector.txt": "reflector.txt.in",
}
_STATEFUL = {
    "{package}/__init__.py": "wrapper.py.in",
    "{package}/library.py": "library.py.in",
    "{package}/reflector.txt": "reflector.txt.in",
}


@click.command()
@click.argument("name")
@click.option(
    "--stateful",
    is_flag=True,
    help="Start from a wrapper around a library that keeps its own memory, such as a database.",
)
def new(name: str, stateful: bool) -> None:
    """Start a Python package for a method of your own.

    It makes the folder NAME, with a small working method of that name, its prompt and its tests.

    \b
        acebench new my-method
        pip install -e ./my-method
        acebench run --method my-method --model mock
    """
    _check(name)
    package = f"acebench_{name.replace('-', '_')}"
    words = {"name": name, "package": package, "Class": re.sub("[-_]", "", name.title()) + "Method"}
    try:
        Path(name).mkdir()
        for file, source in (_PACKAGE | (_STATEFUL if stateful else _ORDINARY)).items():
            path = Path(name, file.format(package=package))
            template = resources.files("acebench.cli") / "template" / source
            path.parent.mkdir(exist_ok=True)
            path.write_text(string.Template(template.read_text("utf-8")).substitute(words), "utf-8")
    except OSError as error:
        raise UsageError(f"Cannot make the folder {name}: {error.strerror}.") from None
    click.echo(
        f"Your method is in {Path(name, package, '__init__.py')}. Next:\n"
        f"  pip install -e ./{name}\n"
        f"  acebench check {name}\n"
        f"  acebench run --method {name} --model mock"
    )


def _check(name: str) -> None:
    from acebench.execution.discovery import discovered
    from acebench.loading.importing import RESERVED

    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise UsageError(
            f"{name!r} cannot name a method. Use lower-case letters and digits, such as my-method."
        )
    if name in RESERVED or any(each.name == name for each in discovered().all("method")):
        raise UsageError(f"The name {name!r} is taken. `acebench list` shows those in use.")
