"""What the gate found, bound to the hashes of what it looked at."""

import json
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from xaigate.steps.folders import to_json

if TYPE_CHECKING:
    from xaigate.release.gate.evidence import Evidence

Status = Literal["pass", "fail", "inconclusive", "waived"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    value: float | None = None
    limit: float | None = None
    detail: str = ""
    low: float | None = None  # the interval on which the status was decided
    high: float | None = None
    images: int | None = None
    images_needed: int | None = None  # roughly, to settle an inconclusive check

    @property
    def holds(self) -> bool:
        return self.status in ("pass", "waived")


@dataclass(frozen=True)
class Verdict:
    checks: tuple[Check, ...]
    bundle_digest: str
    data_digest: str
    policy_digest: str
    seed: int
    evidence: "Evidence | None" = field(default=None, compare=False, repr=False)  # holds pixels; not in the JSON

    @property
    def passed(self) -> bool:
        return bool(self.checks) and all(check.holds for check in self.checks)

    @property
    def failed(self) -> bool:
        """Some check failed outright. A verdict that has neither passed nor failed is inconclusive, and a refusal."""
        return any(check.status == "fail" for check in self.checks)

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def to_json(self) -> dict[str, Any]:
        """Plain values, with None for NaN."""
        digests = {name: getattr(self, name) for name in ("bundle_digest", "data_digest", "policy_digest", "seed")}
        checks = [asdict(check) for check in self.checks]
        return json.loads(to_json({"passed": self.passed, "failed": self.failed, **digests, "checks": checks}))
