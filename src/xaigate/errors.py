"""Faults that users can act on, each with the command line's exit code."""

import difflib
import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# Native libraries pass on the system's words without its number. The last two are SQLite's and NumPy's.
NO_ROOM_WORDS = "|".join([*map(os.strerror, NO_ROOM), "database or disk is full", r"\d+ requested and \d+ written"])


class XaigateError(Exception):
    exit_code = 1


class Refused(XaigateError):
    """A check did not hold."""

    exit_code = 1


class BadInput(XaigateError, ValueError):
    """A setting or a file is wrong."""

    exit_code = 2


class ServiceFailed(XaigateError):
    """Something outside the process failed: the tracking server, a download, the GPU."""

    exit_code = 3


class DiskFull(ServiceFailed):
    """A disk, a quota or a limit on the size of files has no room left. Going on would only waste work."""


@contextmanager
def disk_errors(writing: object = "a file") -> Iterator[None]:
    """Turns every library's way of reporting a full disk into DiskFull."""
    try:
        yield
    except DiskFull:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None:
            if not isinstance(cause, XaigateError) and (words := re.search(NO_ROOM_WORDS, str(cause))):
                file = getattr(cause, "filename2", None) or getattr(cause, "filename", None)  # a copy names two
                raise DiskFull(
                    f"There is no room to write {file or writing}: {words[0]}. "
                    "Finished work is kept. Free some space, then run the same command again."
                ) from error
            cause = cause.__cause__ or cause.__context__
        raise


def without_passwords(text: str) -> str:
    """Libraries quote the URIs that they fail on."""
    return re.sub(r"://[^/\s]*@", "://", text)


def require(condition: object, message: str) -> None:
    if not condition:
        raise BadInput(message)


def unknown(kind: str, name: str, valid: Iterable[str]) -> BadInput:
    """The error for a misspelt name, with the nearest valid one."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 20 else ""
    return BadInput(f"Unknown {kind} {name!r}.{hint}{listing}")
