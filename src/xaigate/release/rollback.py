"""Giving the alias back to an earlier champion, once its bytes have been verified."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from xaigate.errors import BadInput, Refused, ServiceFailed, require
from xaigate.models.bundle import DESCRIPTION, GRAPH, WEIGHTS
from xaigate.progress import say
from xaigate.release.ledger import Entry, Ledger, champion_of
from xaigate.release.ledger_entry import now, this_actor
from xaigate.release.ledger_findings import Finding, read_findings, with_evidence
from xaigate.steps.folders import files_digest
from xaigate.tracking.ledger_store import has_files, version_exists
from xaigate.tracking.registry import Version, downloaded


class NoWayBack(Refused):
    """No earlier champion is fit to return."""


class NoFiles(ServiceFailed):
    """A version's files are out of reach, or gone; nobody can tell which."""


def roll_back(
    ledger: Ledger, entries: list[Entry], reason: str | None, *, to: int | None = None, only_passed: bool = False
) -> Entry:
    """From the last of `entries` to version `to` or, by default, to the latest earlier champion in good standing."""
    findings, champion = read_findings(ledger), champion_of(entries)
    latest = {entry.version.number: entry for entry in with_evidence(entries, findings)}
    if to is None:
        others = (entry for entry in latest.values() if champion is None or entry.version != champion.version)
        targets = [entry for entry in others if _in_good_standing(entry, entries, findings)]
        targets = [entry for entry in targets if _passed(entry) or not only_passed]
    else:
        require(to in latest, f"Version {to} of {ledger.name} was never a checked champion. Use `xaigate promote`.")
        require(champion is None or champion.alias != to, f"Version {to} is the champion of {ledger.name} already.")
        targets = [latest[to]]

    faults = []
    for target in sorted(targets, key=lambda entry: entry.number, reverse=True):
        if (fault := _fault(ledger, target)) is None:
            entry = replace(target, action="rollback", reason=reason, actor=this_actor(), time=now())
            return ledger.append(entry, after=champion)
        faults.append(f" Version {target.version.number} {fault}.")
        say(f"Passing over version {target.version.number}, which {fault}.")
    raise NoWayBack(f"{ledger.name} has no earlier champion to go back to.{''.join(faults)}")


@contextmanager
def stored_bundle(ledger: Ledger, version: Version) -> Iterator[Path | None]:
    """A fresh copy, or None if the version's files hold no bundle. Files that cannot be fetched are an error."""
    # MLflow downloads a folder that is not there, as on a disk that is not mounted, as an empty one.
    if not has_files(version):
        raise NoFiles(f"The artifact store shows no files for {version.uri}.")
    with ExitStack() as copy:
        try:
            folder, _ = copy.enter_context(downloaded(ledger.client, version.uri))
        except BadInput as error:
            if error.__cause__:  # the store's own failure
                raise
            folder = None
        yield folder


def bytes_digest(folder: Path | None) -> str | None:
    """Equal to `Subject.digest`, but it opens nothing, so it also holds for a damaged bundle."""
    if folder is None:
        return None
    return files_digest(path for name in (DESCRIPTION, WEIGHTS, GRAPH) if (path := folder / name).is_file())


def _passed(entry: Entry) -> bool:
    return bool(entry.verdict and entry.verdict["passed"])


def _in_good_standing(target: Entry, entries: list[Entry], findings: list[Finding]) -> bool:
    """Since this entry, the version has been neither rolled back nor, at its last check, failed."""
    since = [entry for entry in entries if entry.number >= target.number]
    undone = any(old.alias == target.version.number and new.action == "rollback" for old, new in pairwise(since))
    checks = [found for found in findings if found.entry >= target.number and found.version == target.version.number]
    return not undone and not (checks and checks[-1].status == "fail")


def _fault(ledger: Ledger, target: Entry) -> str | None:
    if not version_exists(ledger.client, target.version):
        return "was deleted"
    with stored_bundle(ledger, target.version) as folder:
        return None if bytes_digest(folder) == target.bundle_digest else "no longer has the bytes that were promoted"
