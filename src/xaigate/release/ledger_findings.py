"""What the monitor found of the ledger's entries. It is kept beside them, so the monitor has no state of its own."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from xaigate.release.ledger import Entry, Ledger
from xaigate.release.ledger_entry import now
from xaigate.tracking.ledger_store import FORMAT_VERSION

# overridden: nothing is wrong but what an override accepted. unchecked: a former champion can no longer be judged.
Status = Literal["pass", "fail", "inconclusive", "overridden", "unchecked"]


@dataclass(frozen=True)
class Finding:
    entry: int
    number: int  # from 1, among that entry's findings
    version: int
    status: Status
    summary: str = ""
    bytes_changed: bool = False
    bundle_digest: str | None = None
    data_digest: str | None = None
    policy: dict[str, Any] | None = None
    verdict: dict[str, Any] | None = None
    time: str = field(default_factory=now)
    format_version: int = FORMAT_VERSION

    @property
    def key(self) -> str:
        return f"{self.entry:06}.{self.number:06}"

    @property
    def alarming(self) -> bool:
        return self.status not in ("pass", "overridden")


def read_findings(ledger: Ledger) -> list[Finding]:
    """By entry, and then by time."""
    return [Finding(**fields) for fields in ledger.records("finding").read().values()]


def record_finding(ledger: Ledger, finding: Finding) -> bool:
    """False if another monitor was first."""
    return ledger.records("finding").claim(finding.key, asdict(finding))


def latest_finding(entry: Entry, findings: list[Finding]) -> Finding | None:
    return next((finding for finding in reversed(findings) if finding.entry == entry.number), None)


def with_evidence(entries: list[Entry], findings: list[Finding]) -> list[Entry]:
    """The entries that have evidence: the gate's or, after a move by hand, that of the first check that passed."""
    passes = {finding.entry: finding for finding in reversed(findings) if finding.status == "pass"}
    vouched = []
    for entry in entries:
        if not entry.by_hand:
            vouched.append(entry)
        elif found := passes.get(entry.number):
            evidence = found.bundle_digest, found.data_digest, found.policy, found.verdict
            vouched.append(Entry(entry.number, entry.action, entry.version, *evidence))
    return vouched
