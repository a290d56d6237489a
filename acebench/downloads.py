"""Public files, pinned by checksum, and downloaded on first use."""

import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import attrs

from acebench.errors import UsageError

HOST = "https://raw.githubusercontent.com"
VARIABLE = "ACEBENCH_DATA"
TIMEOUT = (3, 20)  # seconds to connect, and to wait for the next bytes

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class PinnedFiles:
    """Files in a `folder` of a GitHub `repository` at one `commit`, downloaded on first use.

    In a mirror or the cache, the folder is called `name`. `checksums` has each file's blob id, as
    `git ls-tree` lists it for that commit. For files elsewhere, give the `address` of their folder
    in place of those three, and each file's SHA-256.

    ```python
    files = acebench.PinnedFiles(
        name="quiz", repository="me/quiz", commit=COMMIT, folder="data", checksums={"a.csv": BLOB}
    )
    text = files.fetch("a.csv").read_text()
    ```
    """

    name: str
    repository: str = ""
    commit: str = ""
    folder: str = ""
    address: str = ""
    checksums: Mapping[str, str]

    def fetch(self, file: str) -> Path:
        """The checked file. Once it is on this machine, this only reads."""
        if folder := _local_folder():
            path = folder / self.name / file
            if problem := self.problem(file, path):
                raise UsageError(
                    f"{path} {problem}. Save {self._url(file)} there, or unset {VARIABLE} to "
                    "download it."
                )
            return path
        path = self._cached(file)
        if self.problem(file, path):
            self._download(file, path)
        return path

    def places(self, file: str) -> list[Path]:
        """Where the file is or will be: a run names it before it knows that it needs it."""
        folder = _local_folder()
        return [*([folder / self.name / file] if folder else []), self._cached(file)]

    def _url(self, file: str) -> str:
        address = self.address or f"{HOST}/{self.repository}/{self.commit}/{self.folder}"
        return f"{address}/{file}"

    def _cached(self, file: str) -> Path:
        import pooch  # type: ignore[import-untyped]

        return Path(pooch.os_cache("acebench"), self.name, file)

    def problem(self, file: str, path: Path) -> str | None:
        """Why `path` is not the pinned `file`, or None if it is."""
        if not os.path.isfile(path):
            return "is missing"
        try:
            content = path.read_bytes()
        except OSError as error:
            return f"cannot be read ({error.strerror})"
        kind = "SHA-256" if self.address else "git blob id"
        found = hashlib.sha256(content).hexdigest() if self.address else blob_id(content)
        if found != self.checksums[file]:
            return f"has the wrong checksum: its {kind} is {found}, not {self.checksums[file]}"
        return None

    def _download(self, file: str, path: Path) -> None:
        """The file is checked before it is moved into the cache, so downloads may overlap."""
        import pooch

        mirror = _mirror()
        url = f"{mirror}/{self.name}/{file}" if mirror else self._url(file)
        shown = re.sub(r"//[^/]*@", "//", url)  # without a password
        logger.warning("Downloading %s to %s.", shown, path.parent)
        pooch.get_logger().setLevel(logging.WARNING)
        downloader = pooch.HTTPDownloader(timeout=TIMEOUT, chunk_size=2**16)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(pooch.retrieve(url, None, path.name, folder, downloader=downloader))
                problem = self.problem(file, draft)
                if problem is None:
                    draft.replace(path)
                    return
            cause = f"the file {problem}"
        except (OSError, ValueError) as error:
            cause = _cause(error, path)
        remedy = f"Try again, save it as {path}, or set {VARIABLE} to a folder or a mirror with it."
        if mirror:
            remedy = f"Check the mirror that {VARIABLE} names, or unset it."
        raise UsageError(f"Cannot download {self.name}/{file} from {shown}: {cause}. {remedy}")


def blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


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
    return "that is not a valid URL"
