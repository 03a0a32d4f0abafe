"""When the monitor checks, and what it may do about a failure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from apscheduler.triggers.cron import CronTrigger

from xaigate.config.files import read_mapping
from xaigate.config.typed import below, keys_of, typed
from xaigate.errors import BadInput, require, unknown

SCHEDULE_FILE = Path("monitoring/schedule.yaml")


@dataclass(frozen=True)
class MonitorSettings:
    """monitoring/schedule.yaml describes each field."""

    poll: float = 30
    schedule: str | None = "0 3 * * *"
    rollback: Literal["never", "bypassed", "failing"] = "bypassed"
    patience: int = 3
    host: str = "127.0.0.1"
    port: int | None = 9464

    def __post_init__(self) -> None:
        require(0 < self.poll <= 86_400, f"monitor.poll must be above 0 and at most 86400 seconds, not {self.poll}.")
        require(self.patience >= 1, f"monitor.patience must be at least 1, not {self.patience}.")
        require(self.port is None or 0 < self.port < 2**16, f"monitor.port must be from 1 to 65535, not {self.port}.")
        require(
            self.schedule is None or self.next_check(datetime.now(UTC)),
            f"monitor.schedule={self.schedule!r} never comes round.",
        )

    def next_check(self, last: datetime) -> datetime | None:
        if self.schedule is None:
            return None
        return _trigger(self.schedule).get_next_fire_time(None, last + timedelta(seconds=1))


def _trigger(schedule: str) -> CronTrigger:
    try:
        trigger = CronTrigger.from_crontab(schedule, timezone=UTC)
    except ValueError as error:
        raise BadInput(f"monitor.schedule={schedule!r} is not a cron line such as '0 3 * * *': {error}") from error
    # APScheduler counts weekdays from Monday and wants both days to match; cron counts from Sunday and takes either.
    _, _, day, _, weekday = schedule.split()
    require(not re.search(r"\d", weekday), f"monitor.schedule must name weekdays, as mon-fri, not {weekday!r}.")
    require("*" in (day, weekday), "monitor.schedule may limit the day of the month or the weekday, but not both.")
    return trigger


def load_monitor(overrides: Mapping[str, Any]) -> tuple[MonitorSettings, dict[str, Any]]:
    """The project's schedule file with `monitor.key=value` laid over it, and the overrides that are left."""
    values = (read_mapping(SCHEDULE_FILE) if SCHEDULE_FILE.is_file() else {}) | below(overrides, "monitor")
    for key in values.keys() - keys_of(MonitorSettings):
        raise unknown("setting", f"monitor.{key}", keys_of(MonitorSettings, "monitor."))
    remaining = {key: value for key, value in overrides.items() if not key.startswith("monitor.")}
    return typed(MonitorSettings, values, "monitor"), remaining
