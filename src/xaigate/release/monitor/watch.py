"""One model's poll: check what is due, and act on failures.

A finding is recorded before anything is done about it, and a `handled` record follows the last deed. Each deed can be
repeated without harm, so a monitor that is killed at any point carries on where it was.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from xaigate.config.settings import Settings
from xaigate.errors import BadInput, ServiceFailed, XaigateError, without_passwords
from xaigate.release.gate.policy import Policy
from xaigate.release.ledger import ChampionChanged, Entry, Ledger
from xaigate.release.ledger_findings import Finding, latest_finding, read_findings, record_finding
from xaigate.release.monitor.alerts import Alerts, log
from xaigate.release.monitor.recheck import Recheck
from xaigate.release.monitor.settings import MonitorSettings
from xaigate.release.rollback import NoFiles, NoWayBack, roll_back
from xaigate.tracking.ledger_store import tag_version, version_exists

MARK = "xaigate.monitor"


@dataclass
class Watch:
    """`entries` and `findings` are the store's, as last read."""

    ledger: Ledger
    monitor: MonitorSettings
    settings: Settings
    policy: Policy
    alerts: Alerts
    entries: list[Entry] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    _idle: bool = False

    @property
    def last_finding(self) -> Finding | None:
        """Of the last entry."""
        return latest_finding(self.entries[-1], self.findings) if self.entries else None

    def poll(self, again: bool = False) -> Iterator[Finding]:
        """Yields what it finds. `again` checks the champion though it is not due."""
        entries = self.ledger.reconcile()
        if not entries:
            self.ledger.require_model()
        unchanged = [(e.number, e.time) for e in entries] == [(e.number, e.time) for e in self.entries]
        if not entries or (self._idle and unchanged and not again and not self._is_due()):
            self.entries = entries
            return
        self._idle = False
        while True:
            self.entries, self.findings = self.ledger.reconcile(), read_findings(self.ledger)
            unfinished = self._handle_failures()
            if (entry := self._next_entry(again)) is None:
                break
            finding, again = self._check(entry), False
            if record_finding(self.ledger, finding):
                log(f"{entry.version.uri}: {finding.status}. {finding.summary}")
                yield finding
        if unfinished:
            raise unfinished
        self._idle = True

    def _is_due(self) -> bool:
        if self.last_finding is None:
            return True
        due = self.monitor.next_check(datetime.fromisoformat(self.last_finding.time))
        return self.entries[-1].action != "removed" and due is not None and due <= datetime.now(UTC)

    def _next_entry(self, again: bool) -> Entry | None:
        """The champion first; then those that came and went unseen since the monitor's first check."""
        if self._is_due() or (again and self.entries[-1].action != "removed"):
            return self.entries[-1]
        seen = {finding.entry for finding in self.findings}
        return next((entry for entry in self.entries if entry.number > min(seen) and entry.number not in seen), None)

    def _check(self, entry: Entry) -> Finding:
        recheck = Recheck(self.ledger, entry, self.entries, self.findings, self.settings, self.policy)
        if entry.action == "removed":
            return recheck.finding("unchecked", "it was deleted or lost the alias outside xaigate")
        log(f"Checking {entry.version.uri} (entry {entry.number}, {entry.action}).")
        try:
            finding = recheck.run()
        except (BadInput, NoFiles) as error:
            if entry is self.entries[-1]:
                raise
            return recheck.finding("unchecked", without_passwords(str(error)))
        if version_exists(self.ledger.client, entry.version):
            tag_version(self.ledger.client, entry.version, MARK, f"{finding.status} {finding.time} {finding.summary}")
        return finding

    def _handle_failures(self) -> XaigateError | None:
        """Returns, rather than raises, what stopped it: a dead webhook must not hold up the next check."""
        handled, unfinished = self.ledger.records("handled"), None
        done = handled.read()
        for finding in [found for found in self.findings if found.alarming and found.key not in done]:
            news = f"{self.ledger.name} version {finding.version}: {finding.status}: {finding.summary}."
            try:
                deed = self._act(finding)
                self.alerts.send(
                    f"{news} {deed}",
                    event=finding.status,
                    id=handled.prefix + finding.key,
                    model=self.ledger.name,
                    version=finding.version,
                    champion=self.entries[-1].alias,
                )
                handled.claim(finding.key, {"deed": deed})
            except XaigateError as error:
                unfinished = ServiceFailed(f"{news} Acting on that failed: {error}")
        return unfinished

    def _act(self, finding: Finding) -> str:
        """Rolls back if that is called for, and says how things stand."""
        last = self.entries[-1]
        if last.number == finding.entry and last.action != "removed":
            if objection := self._objection(last, finding):
                return f"It stays champion: {objection}."
            try:
                roll_back(self.ledger, self.entries, f"monitor: {finding.summary}", only_passed=True)
            except NoWayBack as error:
                return f"It stays champion: {error}"
            except ChampionChanged:
                pass
            self.entries = self.ledger.reconcile()
        after = next((entry for entry in self.entries if entry.number > finding.entry), None)
        if after and after.action == "rollback":
            return f"Rolled back to version {after.alias}."
        alias = self.entries[-1].alias
        return "There is no champion." if alias is None else f"The champion is now version {alias}."

    def _objection(self, entry: Entry, finding: Finding) -> str | None:
        """Why not to roll back."""
        if self.monitor.rollback == "never":
            return "monitor.rollback=never"
        if finding.bytes_changed:
            return None
        if entry.by_hand:
            return "the training sets that would settle it may be out of reach" if _lacks_data(finding) else None
        if entry.override:
            return "it was promoted with an override"
        if finding.status != "fail":
            return "the check was inconclusive"
        return None if self.monitor.rollback == "failing" else "it passed the gate, and monitor.rollback=bypassed"


def _lacks_data(finding: Finding) -> bool:
    """Nothing is open but the checks that a DVC remote's outage also leaves open."""
    if finding.status != "inconclusive" or finding.verdict is None:
        return False
    doubts = {check["name"] for check in finding.verdict["checks"] if check["status"] == "inconclusive"}
    return doubts <= {"held_out", "champion"}
