"""Judge a model and, if it passes, make it champion."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from xaigate.config.settings import Settings
from xaigate.errors import BadInput, Refused, ServiceFailed, require
from xaigate.models.bundle import Bundle
from xaigate.progress import say
from xaigate.release.gate.files import Ruling, clear_files, write_files
from xaigate.release.gate.judge import compared, judge
from xaigate.release.gate.performance import not_compared
from xaigate.release.gate.policy import Policy
from xaigate.release.gate.verdict import Verdict
from xaigate.release.ledger import CHAMPION, ChampionChanged, Entry, Ledger, champion_of
from xaigate.steps.subject import Subject, data_for, open_subject
from xaigate.tracking.ledger_store import model_state
from xaigate.tracking.registry import Version, downloaded, find_version, log_bundle, register, run_of_bundle
from xaigate.tracking.runs import Tracker
from xaigate.tracking.store import connect

if TYPE_CHECKING:
    from xaigate.tracking.store import MlflowClient

MOST_ROUNDS = 50


@dataclass(frozen=True)
class Promotion:
    ruling: Ruling
    version: Version | None  # of the name; None while a model from elsewhere has not been registered under it
    entry: Entry | None = None  # None: the alias stayed where it was
    run_id: str | None = None  # holds the evidence


def promote(
    source: str,
    name: str,
    settings: Settings,
    policy: Policy,
    folder: Path,
    *,
    override: str | None = None,
    dry_run: bool = False,
) -> Promotion:
    """The verdict's files go to `folder`. A dry run writes nothing else."""
    require(override is None or override.strip(), "--override needs a reason, which goes on the record.")
    policy.build_explainer()
    clear_files(folder)
    client = connect()
    # An alias is read once: it may move while the gate runs.
    version = find_version(client, source) if source.startswith("models:/") else None
    with _private_copy(client, version.uri if version else source, settings) as subject:
        verdict = judge(subject, data_for(subject), policy, seed=settings.seed)
        ruling = Ruling(name, version.uri if version else _shown(source), verdict, policy, override)
        promotion = Promotion(ruling, version if version and version.name == name else None)
        if dry_run:
            verdict = _against(verdict, *_champion_as_found(client, name), settings)
            promotion = replace(promotion, ruling=replace(ruling, verdict=verdict))
        else:
            promotion = _contend(Tracker(settings.tracking, opened_for="promote"), promotion, subject)
    write_files(promotion.ruling, folder)
    return promotion


def _contend(tracker: Tracker, promotion: Promotion, subject: Subject) -> Promotion:
    """Whoever loses the race for the next entry must hold up against the winner."""
    ruling, version, run_id = promotion.ruling, promotion.version, None
    ledger = Ledger(tracker.client, ruling.name)
    for _ in range(MOST_ROUNDS):
        champion = ledger.champion()
        rival, digest = (champion.version, champion.bundle_digest) if champion else (None, None)
        ruling = replace(ruling, verdict=_against(ruling.verdict, rival, digest, subject.settings))
        run_id = _record(tracker, ruling, run_id)
        if not ruling.verdict.passed and not ruling.overridden:
            return Promotion(ruling, version, run_id=run_id)
        version = version or _registered(tracker, ruling.name, subject)
        if _digest_at(tracker.client, version.uri, subject.settings) != subject.digest:
            raise Refused(f"{version.uri} no longer holds the bytes that were judged, so it was not promoted.")
        try:
            entry = ledger.promote(
                version,
                after=champion,
                verdict=ruling.verdict.to_json(),
                policy=ruling.policy.to_json(),
                bundle_digest=ruling.verdict.bundle_digest,
                data_digest=ruling.verdict.data_digest,
                override=ruling.overridden,
                evidence_run=run_id,
            )
        except ChampionChanged:
            say("The champion changed meanwhile; comparing with the new one.")
        else:
            return Promotion(ruling, version, entry, run_id)
    raise ServiceFailed(f"The champion of {ruling.name} changed {MOST_ROUNDS} times during this promotion.")


@contextmanager
def _private_copy(client: "MlflowClient", source: str, settings: Settings) -> Iterator[Subject]:
    """No cache, and no folder that others write to: what is hashed is what is judged."""
    with ExitStack() as stack:
        if source.startswith(("models:/", "runs:/")):
            folder, run_id = stack.enter_context(downloaded(client, source))
            yield Subject(folder, settings, run_id or None)
            return
        bundle = open_subject(source, settings).bundle
        if bundle is None:
            raise BadInput(f"{source} is a file, and only a bundle can be promoted. Make one with `xaigate import`.")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bundle")
        folder.mkdir()
        for file in bundle.files:
            shutil.copy(file, folder)
        yield Subject(folder, settings)


def _shown(source: str) -> str:
    """A local path may name a person or a patient, and the verdict is shared."""
    return source if source.startswith("runs:/") else "a local bundle"


def _champion_as_found(client: "MlflowClient", name: str) -> tuple[Version | None, str | None]:
    """The alias's version and its recorded digest. Unlike `Ledger.champion`, this writes nothing."""
    state = model_state(client, name)
    if state is None or CHAMPION not in state.aliases:
        return None, None
    version = find_version(client, f"models:/{name}/{state.aliases[CHAMPION]}")
    entry = champion_of(Ledger(client, name).entries())
    return version, entry.bundle_digest if entry and entry.version == version else None


def _against(verdict: Verdict, champion: Version | None, digest: str | None, settings: Settings) -> Verdict:
    if champion is None:
        return compared(verdict, None)
    try:
        with _private_copy(connect(), champion.uri, settings) as subject:
            if digest in (None, subject.digest):
                return compared(verdict, subject)
            reason = f"The bytes of the champion, {champion.uri}, have changed since its promotion."
    except BadInput as fault:
        reason = f"The champion, {champion.uri}, cannot be opened: {fault}"
    return compared(verdict, not_compared(reason))


def _record(tracker: Tracker, ruling: Ruling, run_id: str | None) -> str:
    """For people to read. Nothing here is ever taken for proof."""
    verdict = ruling.verdict
    marks = {"gate": ruling.outcome, "gate_bundle": verdict.bundle_digest, "gate_policy": verdict.policy_digest}
    with (
        tracker.fill("promote", f"gate: {ruling.model} as {ruling.name}", marks, extend=run_id) as run,
        tempfile.TemporaryDirectory() as scratch,
    ):
        run.tags({"xaigate.data_digest": verdict.data_digest})
        run.metrics({f"gate/{check.name}": check.value for check in verdict.checks})
        run.files(*write_files(ruling, Path(scratch), images=tracker.settings.images))
    return run.id


def _registered(tracker: Tracker, name: str, subject: Subject) -> Version:
    """A version of `name` for a model from elsewhere: from the run that made it, if that still holds its bytes."""
    run_id = subject.run_id or run_of_bundle(tracker.client, subject.digest)
    if not run_id or _digest_at(tracker.client, f"runs:/{run_id}", subject.settings) != subject.digest:
        with tracker.fill("register", f"bundle for {name}", {"bundle": subject.digest}) as run:
            log_bundle(run, Bundle.open(subject.path))
        run_id = run.id
    return register(tracker.client, name, run_id)


def _digest_at(client: "MlflowClient", uri: str, settings: Settings) -> str | None:
    try:
        with _private_copy(client, uri, settings) as subject:
            return subject.digest
    except BadInput:
        return None
