"""A pack's layout, and opening a stranger's pack safely."""

import contextlib
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath

import attrs
from attrs.validators import max_len

from acebench.errors import UsageError
from acebench.loading.sandbox_options import Packed
from acebench.runlog.config import FORMAT
from acebench.runlog.damage import Damaged
from acebench.runlog.reader import read_json

MANIFEST, REQUIREMENTS, RUNS, SOURCE = "manifest.json", "requirements.txt", "runs", "source"
MAX_FILES, MAX_BYTES = 100_000, 2 << 30
MAX_NAME, MAX_NOTES = 100, 10_000

_UNREADABLE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)


@attrs.frozen(kw_only=True)
class Surroundings:
    """Those of a packed plugin, as in `Packed`, with paths from the top of the pack."""

    work: str
    path: tuple[str, ...] = ()
    requirements: tuple[str, ...] = ()
    locked: bool = False


@attrs.frozen(kw_only=True)
class Manifest:
    """`plugins` are the files in the pack that provide its methods and its agent.

    One that has no `surroundings` works where it lies, and has the requirements of the whole pack.
    """

    format: int = FORMAT
    name: str = attrs.field(validator=max_len(MAX_NAME))
    notes: str = attrs.field(default="", validator=max_len(MAX_NOTES))
    acebench: str
    plugins: tuple[str, ...] = ()
    surroundings: dict[str, Surroundings] = attrs.Factory(dict)


@attrs.frozen(kw_only=True)
class Submission:
    """`runs` is a run's folder or a suite's. Only a pack has `notes` and `plugins`."""

    name: str
    runs: Path
    notes: str = ""
    plugins: tuple[Packed, ...] = ()


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Submission]:
    """A folder as it is, or a pack in a temporary one."""
    if not path.exists():
        raise UsageError(f"There is no pack or run folder {path}.")
    if (path / MANIFEST).is_file():
        yield _submission(path, path)
        return
    if not path.is_file():
        yield Submission(name=path.name, runs=path)
        return
    with tempfile.TemporaryDirectory(prefix="acebench-") as scratch:
        folder = Path(scratch).resolve()
        try:
            with zipfile.ZipFile(path) as archive:
                _refuse_unsafe(path, archive.infolist())
                archive.extractall(folder)
        except _UNREADABLE as error:
            raise UsageError(f"{path} is not a whole zip file ({error}). Pack it again.") from None
        with _errors_naming(path, folder):
            yield _submission(path, folder)


@contextlib.contextmanager
def runs_at(path: Path) -> Iterator[Path]:
    """The folder to read, for a run, a suite, a pack, or one task of it, as in `entry.zip/sums`."""
    pack, task = (path.parent, path.name) if path.parent.is_file() else (path, "")
    is_zip = pack.is_file() and pack.suffix.lower() == ".zip"
    if not is_zip and not (pack / MANIFEST).is_file():
        yield path
        return
    with opened(pack) as submission, _errors_naming(pack, submission.runs):
        yield submission.runs / task


@contextlib.contextmanager
def _errors_naming(path: Path, folder: Path) -> Iterator[None]:
    """A message names the pack, and not the temporary folder that holds it."""
    try:
        yield
    except UsageError as error:
        raise UsageError(str(error).replace(str(folder), str(path))) from None


def _submission(path: Path, folder: Path) -> Submission:
    if not (folder / MANIFEST).is_file():
        raise UsageError(f"{path} has no {MANIFEST}. Make it with `acebench pack`.")
    try:
        manifest = read_json(folder / MANIFEST, Manifest)
    except Damaged:
        raise UsageError(f"The {MANIFEST} of {path} is damaged. Pack it again.") from None
    plugins = tuple(_packed(path, folder.resolve(), name, manifest) for name in manifest.plugins)
    return Submission(name=manifest.name, runs=folder / RUNS, notes=manifest.notes, plugins=plugins)


def _packed(path: Path, folder: Path, name: str, manifest: Manifest) -> Packed:
    def in_its_source(inner: str) -> str:
        """An entry that is a folder may hold links."""
        place = (folder / inner).resolve()
        if not place.is_relative_to(folder / SOURCE) or (inner == name and not place.is_file()):
            raise UsageError(f"{path} names {inner!r:.200}, which is not in its source.")
        return str(place)

    entry = in_its_source(name)
    around = manifest.surroundings.get(name)
    if around is None:
        listed = folder / REQUIREMENTS
        is_a_file = listed.is_file() and not listed.is_symlink()
        pins = listed.read_text("utf-8", "replace").split() if is_a_file else ()
        around = Surroundings(work=str(Path(name).parent), requirements=tuple(pins))
    return Packed(
        entry=entry,
        folder=str(folder / SOURCE),
        work=in_its_source(around.work),
        path=tuple(map(in_its_source, around.path)),
        requirements=around.requirements,
        locked=around.locked,
    )


def _refuse_unsafe(path: Path, members: Sequence[zipfile.ZipInfo]) -> None:
    """`zipfile` gives no more than a member declares, but bounds its memory only for deflate."""
    if len(members) > MAX_FILES or sum(each.file_size for each in members) > MAX_BYTES:
        limits = f"{MAX_FILES:,} files and {MAX_BYTES >> 30} GiB"
        raise UsageError(f"{path} is too large: a pack may hold {limits} when it is unpacked.")
    seen = set()
    for each in members:
        faults = {
            "would leave its folder": _escapes(each.filename),
            "is a link": stat.S_ISLNK(each.external_attr >> 16),
            "is there twice": each.filename in seen,
            "has a compression other than deflate": each.compress_type
            not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED),
        }
        for fault in filter(faults.get, faults):
            raise UsageError(f"{path} is refused: {each.filename!r:.200} {fault}.")
        seen.add(each.filename)


def _escapes(name: str) -> bool:
    """Windows takes either slash, so its rules cover every system's."""
    path = PureWindowsPath(name)
    return bool(path.anchor) or ".." in path.parts
