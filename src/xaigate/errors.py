"""Faults that users can act on, each with the command line's exit code."""

import difflib
from collections.abc import Iterable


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
