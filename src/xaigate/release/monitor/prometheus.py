"""The monitor's state as Prometheus metrics. They derive from the store, so a restart resets none of them."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from xaigate.errors import BadInput
from xaigate.release.ledger_entry import Action
from xaigate.release.ledger_findings import Status
from xaigate.release.monitor.service import REGISTRY, Monitor
from xaigate.release.monitor.watch import Watch

# name: (meaning, labels)
GAUGES = {
    "monitor_last_poll_timestamp_seconds": ("When a poll last ended.", []),
    "registry_up": ("Whether the last poll reached the registry.", []),
    "model_checkable": ("Whether the last poll did all that was due for the model.", ["model"]),
    "ledger_entries": ("Entries in the ledger.", ["model", "action"]),
    "champion_version": ("The champion's version number; 0 if there is none.", ["model"]),
    "champion_status": ("1 for the outcome of the champion's last check.", ["model", "status"]),
    "champion_checked_timestamp_seconds": ("When the champion was last checked.", ["model"]),
    "champion_due_timestamp_seconds": ("When the champion's next check is, or was, due.", ["model"]),
    "check_holds": ("Whether a check passed or was waived.", ["model", "check"]),
    "check_value": ("What a check measured.", ["model", "check"]),
    "check_limit": ("The limit of a check.", ["model", "check"]),
}
Sample = tuple[str, list[str], float | None]


class MonitorCollector(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor

    def collect(self) -> list[GaugeMetricFamily]:
        gauges = {name: GaugeMetricFamily(f"xaigate_{name}", text, labels=by) for name, (text, by) in GAUGES.items()}
        for name, labels, value in self._samples():
            if value is not None:
                gauges[name].add_metric(labels, value)
        return list(gauges.values())

    def _samples(self) -> Iterator[Sample]:
        monitor = self.monitor
        yield "monitor_last_poll_timestamp_seconds", [], monitor.last_poll
        watches, problems = dict(monitor.watches), set(monitor.problems)  # copies: polls run in another thread
        yield "registry_up", [], REGISTRY not in problems
        for name in (watches.keys() | problems) - {REGISTRY}:
            yield "model_checkable", [name], name not in problems
        for name, watch in watches.items():
            yield from ((gauge, [name, *labels], value) for gauge, labels, value in _of_model(watch))


def _of_model(watch: Watch) -> Iterator[Sample]:
    entries, found = watch.entries, watch.last_finding
    if not entries:
        return
    actions = Counter(entry.action for entry in entries)
    yield from (("ledger_entries", [action], actions[action]) for action in get_args(Action))
    yield "champion_version", [], entries[-1].alias or 0
    if entries[-1].alias is None:
        return
    if found is None:
        yield "champion_due_timestamp_seconds", [], datetime.fromisoformat(entries[-1].time).timestamp()
        return
    checked = datetime.fromisoformat(found.time)
    due = watch.monitor.next_check(checked)
    yield "champion_checked_timestamp_seconds", [], checked.timestamp()
    yield "champion_due_timestamp_seconds", [], due.timestamp() if due else None
    yield from (("champion_status", [status], found.status == status) for status in get_args(Status))
    for check in found.verdict["checks"] if found.verdict else []:
        yield "check_holds", [check["name"]], check["status"] in ("pass", "waived")
        yield "check_value", [check["name"]], check["value"]
        yield "check_limit", [check["name"]], check["limit"]


def serve_metrics(monitor: Monitor, host: str, port: int) -> None:
    registry = CollectorRegistry()
    registry.register(MonitorCollector(monitor))
    try:
        start_http_server(port, host, registry)
    except OSError as error:
        raise BadInput(f"Cannot serve metrics on {host}:{port}: {error}. Set monitor.port.") from error
