"""`acebench new`."""

import re
import string
from importlib import resources
from pathlib import Path

import click

from acebench.errors import UsageError

# Each is written from the file of the same name in template/, with `.in` added.
_FILES = (
    "pyproject.toml",
    "README.md",
    "{package}/__init__.py",
    "{package}/reflector.txt",
    "tests/test_conformance.py",
)


@click.command()
@click.argument("name")
def new(name: str) -> None:
    """Write a plugin package with a working method, in a new folder NAME."""
    _check(name)
    package = f"acebench_{name.replace('-', '_')}"
    words = {"name": name, "package": package, "Class": re.sub("[-_]", "", name.title()) + "Method"}
    try:
        Path(name).mkdir()
        for file in _FILES:
            path = Path(name, file.format(package=package))
            template = resources.files("acebench.cli") / "template" / f"{path.name}.in"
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
    from acebench.loading.registry import RESERVED, Registry

    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise UsageError(
            f"{name!r} cannot name a method. Use lower-case letters and digits, such as my-method."
        )
    if name in RESERVED or any(each.name == name for each in Registry().all("method")):
        raise UsageError(f"The name {name!r} is taken. `acebench list` shows those in use.")
