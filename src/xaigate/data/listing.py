"""Which files lie under a folder, and whether they have changed."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from xaigate.errors import BadInput, require

MAX_FILES = 2_000_000
CLUTTER = ("__MACOSX", "__pycache__", "@eaDir", "Thumbs.db", "desktop.ini", "DICOMDIR")


@dataclass(frozen=True)
class Listing:
    """`files` are sorted POSIX paths relative to `root`; `digest` covers their names, sizes and times."""

    root: Path
    files: list[str]
    digest: str


def list_files(root: Path, ignore: Path | None = None) -> Listing:
    """Follows links, and passes over hidden files and the folder `ignore`."""
    require(root.is_dir(), f"data.root must be a folder, and {root} is not.")
    stamps: dict[str, str] = {}
    try:
        for name, stamp in _walk(str(root), "", (os.path.realpath(ignore),) if ignore else ()):
            stamps[name] = stamp
            if len(stamps) > MAX_FILES:
                raise BadInput(f"{root} holds more than the limit of {MAX_FILES:,} files; name a smaller folder.")
    except OSError as error:
        raise BadInput(f"Cannot list {error.filename}: {error.strerror}.") from error
    files = sorted(stamps)
    digest = hashlib.sha256(os.fsencode("".join(f"{name}\0{stamps[name]}\0" for name in files)))
    return Listing(root, files, digest.hexdigest())


def _walk(folder: str, prefix: str, closed: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    real = os.path.realpath(folder)
    if real in closed:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith((".", "~$")) or entry.name in CLUTTER:
                continue
            if entry.is_dir():
                yield from _walk(entry.path, f"{prefix}{entry.name}/", (*closed, real))
            elif entry.is_file():
                status = entry.stat()
                yield prefix + entry.name, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            elif entry.is_symlink():  # A broken link is listed, to be reported as unreadable.
                yield prefix + entry.name, ""
