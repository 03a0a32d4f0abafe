"""Files that appear whole or not at all, also when the power fails."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from xaigate.errors import disk_errors


def flush(path: Path) -> None:
    """Put a file, or a folder and all in it, on the disk. A network disk may report only now that it is full."""
    for each in (*(path.rglob("*") if path.is_dir() else ()), path):
        _fsync(each)


def publish(partial: Path, path: Path) -> None:
    """Rename a file or folder. Unflushed, the name could reach the disk before the contents."""
    flush(partial)
    partial.replace(path)
    _fsync(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`. Of several writers, the last wins."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    with disk_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            publish(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def _fsync(path: Path) -> None:
    if os.name == "nt":  # which opens no folder, and syncs no file that is open for reading
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
