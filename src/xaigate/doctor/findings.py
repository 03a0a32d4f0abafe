"""What a check says, and how it waits for a server."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal, TypeVar

Answer = TypeVar("Answer")
PATIENCE = 5  # seconds


@dataclass(frozen=True)
class Finding:
    """Libraries' messages quote URLs and settings, so `detail` never repeats one that concerns a server."""

    status: Literal["ok", "warning", "fault"]
    detail: str
    remedy: str | None = None


def in_time(ask: Callable[[], Answer]) -> Answer:
    """Raises TimeoutError. The thread is left behind, since the clients retry for minutes and cannot be stopped."""
    answer: Future[Answer] = Future()

    def work() -> None:
        try:
            answer.set_result(ask())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return answer.result(PATIENCE)


def shown(url: str) -> str:
    """Without its login and its query, either of which may hold a password with any characters."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return url
    if rest.startswith("/"):
        return url.partition("?")[0]
    login, _, address = rest.rpartition("@")
    return f"{scheme}://{'…' if '?' in login else re.split('[?#;]', address)[0]}"
