"""The monitor: polls every watched model, and outlasts whatever fails around it."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from xaigate.config.settings import Settings
from xaigate.errors import ServiceFailed, XaigateError, without_passwords
from xaigate.release.gate.policy import Policy
from xaigate.release.ledger import CHAMPION, Ledger
from xaigate.release.ledger_findings import Finding
from xaigate.release.monitor.alerts import Alerts, log
from xaigate.release.monitor.settings import MonitorSettings
from xaigate.release.monitor.watch import Watch
from xaigate.tracking.ledger_store import logged_by_xaigate, model_names
from xaigate.tracking.store import connect

REGISTRY = "the registry"


@dataclass
class Monitor:
    """With no `names` it watches every model that has a ledger, or a champion that xaigate logged."""

    names: Sequence[str]
    monitor: MonitorSettings
    settings: Settings
    policy: Policy
    alerts: Alerts
    watches: dict[str, Watch] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # of the last poll, by model or REGISTRY
    last_poll: float = field(default_factory=time.time)  # when one last ended, or the monitor started
    _failed_polls: Counter[str] = field(default_factory=Counter)
    _alerted: set[str] = field(default_factory=set)

    def run(self) -> None:
        while True:
            self.poll()
            time.sleep(self.monitor.poll)

    def poll(self, again: bool = False) -> list[tuple[str, Finding]]:
        """The new findings, each with its model's name."""
        found: list[tuple[str, Finding]] = []
        ledgers: list[Ledger] = []
        with self._outlasting(REGISTRY):
            client = connect()
            names = self.names or model_names(client)
            ledgers = [Ledger(client, name) for name in names]
            self.watches = {name: watch for name, watch in self.watches.items() if name in names}
            self.problems = {part: why for part, why in self.problems.items() if part in (REGISTRY, *names)}
        for ledger in ledgers:
            with self._outlasting(ledger.name):
                watch = self._watch(ledger)
                for finding in watch.poll(again) if watch else ():
                    found.append((ledger.name, finding))
        self.last_poll = time.time()
        return found

    def _watch(self, ledger: Ledger) -> Watch | None:
        name = ledger.name
        if name not in self.watches and (
            self.names or ledger.entries() or logged_by_xaigate(ledger.client, name, CHAMPION)
        ):
            self.watches[name] = Watch(ledger, self.monitor, self.settings, self.policy, self.alerts)
        return self.watches.get(name)

    @contextmanager
    def _outlasting(self, part: str) -> Iterator[None]:
        """One alert when a part has failed for long enough, and one when it works again."""
        try:
            yield
        except Exception as error:  # whatever it is, the other models and the next poll still need watching
            why = str(error) if isinstance(error, XaigateError) else f"{type(error).__name__}: {error}"
            self.problems[part] = without_passwords(why)
            self._failed_polls[part] += 1
            log(f"Cannot check {part}: {why}")
            if self._failed_polls[part] >= self.monitor.patience and part not in self._alerted:
                self._announce(part, "outage", f"The monitor cannot check {part}: {why}")
        else:
            self.problems.pop(part, None)
            self._failed_polls[part] = 0
            if part in self._alerted:
                self._announce(part, "recovered", f"The monitor can check {part} again.")

    def _announce(self, part: str, event: str, text: str) -> None:
        try:
            self.alerts.send(text, event=event, model=None if part == REGISTRY else part)
        except ServiceFailed as error:
            log(str(error))  # the next poll tries again
        else:
            self._alerted ^= {part}
