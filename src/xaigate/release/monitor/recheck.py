"""One check of one entry: its bytes, then the whole gate with a fresh seed. It changes nothing."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from xaigate.config.settings import Settings
from xaigate.data.settings import DataSettings
from xaigate.data.store import PreparedSet
from xaigate.errors import BadInput, ServiceFailed
from xaigate.models.bundle import TrainedOn
from xaigate.release.gate.judge import judge
from xaigate.release.gate.policy import Policy
from xaigate.release.gate.verdict import Verdict
from xaigate.release.ledger import Entry, Ledger
from xaigate.release.ledger_findings import Finding, Status, latest_finding, with_evidence
from xaigate.release.monitor.alerts import log
from xaigate.release.rollback import bytes_digest, stored_bundle
from xaigate.scoring.classifier import Classifier
from xaigate.steps.subject import Subject, data_for, find_prepared
from xaigate.tracking.ledger_store import version_exists


@dataclass(frozen=True)
class Recheck:
    """`settings` and `policy` are the current ones. They serve for a version that the gate has never seen."""

    ledger: Ledger
    entry: Entry
    entries: list[Entry]
    findings: list[Finding]
    settings: Settings
    policy: Policy

    def run(self) -> Finding:
        """Raises if the version could not be judged, which is no fault of the version."""
        vouched = [e for e in with_evidence(self.entries, self.findings) if e.number <= self.entry.number]
        recorded = next((e for e in reversed(vouched) if e.version == self.entry.version), None)
        for _ in range(2):  # a second download rules out a damaged first
            with stored_bundle(self.ledger, self.entry.version) as folder:
                if folder is None:
                    continue
                subject = Subject(folder, self.settings, self.entry.version.run_id)
                if recorded is None and _opens(folder):
                    return self._first_look(subject, vouched[-1] if vouched else None)
                if recorded and bytes_digest(folder) == recorded.bundle_digest:
                    assert recorded.policy is not None
                    return self._judge(subject, self._data_of(recorded, subject), Policy.from_json(recorded.policy))
        if recorded is None:
            return self.finding("fail", "it holds no model that xaigate can open")
        return self.finding("fail", "its bytes are not those that were promoted", bytes_changed=True)

    def finding(self, status: Status, summary: str, **evidence: Any) -> Finding:
        before = latest_finding(self.entry, self.findings)
        number = before.number + 1 if before else 1
        return Finding(self.entry.number, number, self.entry.version.number, status, summary, **evidence)

    def _first_look(self, subject: Subject, predecessor: Entry | None) -> Finding:
        """What `promote` would have done, had it been asked."""
        try:
            data = data_for(subject)
        except BadInput:
            if predecessor is None:
                raise
            data = self._data_of(predecessor, subject)
        if predecessor and version_exists(self.ledger.client, predecessor.version):
            with stored_bundle(self.ledger, predecessor.version) as former:
                if former and bytes_digest(former) == predecessor.bundle_digest:
                    return self._judge(subject, data, self.policy, Subject(former, self.settings))
        return self._judge(subject, data, self.policy)

    def _data_of(self, entry: Entry, subject: Subject) -> PreparedSet:
        assert entry.data_digest is not None
        found = find_prepared(
            TrainedOn(f"the data of entry {entry.number}", entry.data_digest), self.settings.workspace
        )
        return data_for(
            replace(subject, settings=replace(self.settings, data=DataSettings(prepared=str(found.folder))))
        )

    def _judge(self, subject: Subject, data: PreparedSet, policy: Policy, champion: Subject | None = None) -> Finding:
        # The gate would hold these against the model, but a lost GPU or a missing plug-in is this host's fault.
        _ = subject.classifier, policy.build_explainer()
        verdict = judge(subject, data, policy, champion=champion, seed=secrets.randbits(32))
        if self._status(verdict) in ("fail", "inconclusive"):
            log(f"{self.entry.version.uri}: {_doubts(verdict)}. Confirming on more evidence.")
            verdict = judge(subject, data, policy.with_more_evidence(), champion=champion, seed=secrets.randbits(32))
        if not verdict["data_integrity"].holds:
            raise ServiceFailed(f"The monitor's copy of the data is unsound: {verdict['data_integrity'].detail}")
        return self.finding(
            self._status(verdict),
            _doubts(verdict),
            bundle_digest=subject.digest,
            data_digest=data.digest,
            policy=policy.to_json(),
            verdict=verdict.to_json(),
        )

    def _status(self, verdict: Verdict) -> Status:
        if verdict.passed:
            return "pass"
        if self.entry.override and self.entry.verdict:
            accepted = {c["name"] for c in self.entry.verdict["checks"] if c["status"] in ("fail", "inconclusive")}
            if all(check.holds or check.name in accepted for check in verdict.checks):
                return "overridden"
        return "fail" if verdict.failed else "inconclusive"


def _opens(folder: Path) -> bool:
    """On the CPU, so that a broken GPU is not held against the model."""
    try:
        Classifier.load(folder, device="cpu")
    except (ValueError, KeyError, TypeError):
        return False
    return True


def _doubts(verdict: Verdict) -> str:
    doubts = sorted((check for check in verdict.checks if not check.holds), key=lambda check: check.status)
    return ", ".join(f"{check.name} ({check.status})" for check in doubts)
