"""Progress on stderr: a bar in a terminal, an occasional line in a log."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track as track_with_bar

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 10

# Markup is off because messages hold users' file and class names.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    if console.is_terminal:
        yield from track_with_bar(items, description, total=total, console=console, transient=True)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            say(f"{description}: {done}/{total}")
            last_line = time.monotonic()
