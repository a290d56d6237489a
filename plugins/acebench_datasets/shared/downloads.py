"""Public files, pinned by commit and checksum, and downloaded on first use."""

import hashlib
import logging
import os
import re
from collections.abc import Mapping
from pathlib import Path

import attrs

import acebench

HOST = "https://raw.githubusercontent.com"
VARIABLE = "ACEBENCH_DATA"
TIMEOUT = (3, 20)  # seconds to connect, and to wait for the next bytes

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class Source:
    """A folder of a GitHub repository at one commit. In a mirror or the cache, it is `name`.

    `checksums` has each file's SHA-256, or None where the commit alone pins it.
    """

    name: str
    repository: str
    commit: str
    folder: str
    checksums: Mapping[str, str | None]

    def fetch(self, file: str) -> Path:
        """The checked file. Once it is on this machine, this only reads."""
        if folder := _local_folder():
            path = folder / self.name / file
            if problem := self._problem(file, path):
                raise acebench.UsageError(
                    f"{path} {problem}. Save {self._url(file)} there, or unset {VARIABLE} to "
                    "download it."
                )
            return path
        path = self._cached(file)
        if self._problem(file, path):
            self._download(file, path)
        return path

    def places(self, file: str) -> list[Path]:
        """Where the file is or will be: a run names it before it knows that it needs it."""
        folder = _local_folder()
        return [*([folder / self.name / file] if folder else []), self._cached(file)]

    def _url(self, file: str) -> str:
        return f"{HOST}/{self.repository}/{self.commit}/{self.folder}/{file}"

    def _cached(self, file: str) -> Path:
        import pooch  # type: ignore[import-untyped]

        cache = Path(pooch.os_cache("acebench"))
        if (mirror := _mirror()) and self.checksums[file] is None:
            # This copy has no checksum, so it must not be taken for the published one.
            cache = cache / "mirrors" / hashlib.sha256(mirror.encode()).hexdigest()[:16]
        return cache / self.name / file

    def _problem(self, file: str, path: Path) -> str | None:
        if not os.path.isfile(path):
            return "is missing"
        try:
            found = hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            return f"cannot be read ({error.strerror})"
        if self.checksums[file] not in (None, found):
            return f"has the wrong checksum: its SHA-256 is {found}, not {self.checksums[file]}"
        return None

    def _download(self, file: str, path: Path) -> None:
        """pooch checks a temporary file and then renames it, so downloads may overlap."""
        import pooch

        mirror = _mirror()
        url = f"{mirror}/{self.name}/{file}" if mirror else self._url(file)
        shown = re.sub(r"//[^/]*@", "//", url)  # without a password
        logger.warning("Downloading %s to %s.", shown, path.parent)
        pooch.get_logger().setLevel(logging.WARNING)
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=2**16)
        try:
            pooch.retrieve(url, self.checksums[file], path.name, path.parent, downloader=downloader)
        except (OSError, ValueError) as error:
            remedy = (
                f"Check the mirror that {VARIABLE} names, or unset it."
                if mirror
                else f"Try again, or set {VARIABLE} to a folder or a mirror that has this file."
            )
            raise acebench.UsageError(
                f"Cannot download {self.name}/{file} from {shown}: {_cause(error, path)}. {remedy}"
            ) from None


def _mirror() -> str | None:
    value = os.environ.get(VARIABLE, "").strip()
    return value.rstrip("/") if value.lower().startswith(("http://", "https://")) else None


def _local_folder() -> Path | None:
    value = os.environ.get(VARIABLE, "").strip()
    return Path(os.path.expanduser(value)) if value and not _mirror() else None


def _cause(error: OSError | ValueError, path: Path) -> str:
    """The errors of `requests` are OSErrors, whose own text runs to several lines."""
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    if hasattr(error, "request"):
        return f"the connection failed ({type(error).__name__})"
    if isinstance(error, OSError):
        reason = error.strerror or type(error).__name__
        return f"the cache {path.parent} cannot be written ({reason})"
    return "the file has the wrong checksum" if "hash" in str(error) else "that is not a valid URL"
