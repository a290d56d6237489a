"""Text that ships beside a dataset's code."""

from importlib import resources


def read(package: str, name: str) -> str:
    """A file of the package, without surrounding blank space."""
    return resources.files(package).joinpath(name).read_text("utf-8").strip()
