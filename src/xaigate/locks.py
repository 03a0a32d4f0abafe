"""File locks. The system frees one when its holder dies, so none is ever stale."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from xaigate.progress import say

SILENT_SECONDS = 5


@contextmanager
def exclusive(path: Path, holders_work: str) -> Iterator[None]:
    """Waits for as long as it takes, and says for what. A thread that holds the lock may take it again."""
    lock = FileLock(path, is_singleton=True)
    try:
        held = lock.acquire(timeout=SILENT_SECONDS)
    except Timeout:
        say(f"Waiting for another process, which {holders_work}.")
        held = lock.acquire()
    with held:
        yield
