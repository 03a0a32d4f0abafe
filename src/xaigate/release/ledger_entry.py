"""One line of the ledger."""

import getpass
import os
import socket
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from xaigate.tracking.ledger_store import FORMAT_VERSION
from xaigate.tracking.registry import Version

# `manual` and `removed` record what someone did to the alias outside xaigate.
Action = Literal["promote", "rollback", "manual", "removed"]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def this_actor() -> str:
    """As this process declares it; MLflow does not tell who made a request."""
    user = os.environ.get("GITHUB_ACTOR") or os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    return f"{user}@{socket.gethostname()}"


@dataclass(frozen=True)
class Entry:
    number: int  # from 1
    action: Action
    version: Version  # the champion from here on or, for `removed`, until here
    bundle_digest: str | None = None  # this and the evidence below are unknown after a move by hand
    data_digest: str | None = None
    policy: dict[str, Any] | None = None
    verdict: dict[str, Any] | None = None
    override: str | None = None
    evidence_run: str | None = None
    reason: str | None = None  # of a rollback
    actor: str = field(default_factory=this_actor)
    time: str = field(default_factory=now)
    format_version: int = FORMAT_VERSION

    @property
    def by_hand(self) -> bool:
        return self.action in ("manual", "removed")

    @property
    def alias(self) -> int | None:
        """Where the alias points while this is the last entry."""
        return None if self.action == "removed" else self.version.number
