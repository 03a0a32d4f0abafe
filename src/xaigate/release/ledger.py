"""Who made which version champion, when and on what evidence. The alias follows the ledger.

Aliases have no compare-and-swap, so a change first claims the next entry, which only one writer can, and then moves
the alias. An alias that differs from the last entry has one of three causes, told apart by tags on the model:

- its writer was killed after the claim: the claimant's NOTE is still there, APPLIED does not name the entry yet, and
  the alias is where it was before;
- a slow writer set it after a later entry: every writer leaves a NOTE until it has seen its write stand;
- anything else is a move by hand, which becomes an entry of its own.
"""

import time
import uuid
from dataclasses import asdict, replace
from typing import Any

from xaigate.errors import Refused, ServiceFailed, require, unknown
from xaigate.progress import say
from xaigate.release.ledger_entry import Entry
from xaigate.tracking.ledger_store import (
    ModelState,
    Records,
    model_names,
    model_state,
    point_alias,
    tag_model,
    version_exists,
)
from xaigate.tracking.registry import Version, find_version
from xaigate.tracking.store import MlflowClient, connect

CHAMPION = "champion"
APPLIED = "xaigate.applied"
NOTE = "xaigate.busy."  # + DEED.SECONDS.NONCE
NOTE_LIFETIME = 600  # seconds after which a note's writer is taken for dead
MOST_ROUNDS = 100


class ChampionChanged(Refused):
    """Another entry was claimed first, so whatever was decided about the old champion is void."""


class Ledger:
    def __init__(self, client: MlflowClient, name: str) -> None:
        self.client = client
        self.name = name

    def entries(self) -> list[Entry]:
        """Oldest first, as stored. This writes nothing."""
        state = model_state(self.client, self.name)
        return self._entries(state) if state else []

    def champion(self) -> Entry | None:
        return champion_of(self.reconcile())

    def reconcile(self) -> list[Entry]:
        """Make the alias and the ledger agree, and return the entries."""
        for _ in range(MOST_ROUNDS):
            state = model_state(self.client, self.name)
            if state is None:
                return []
            entries = self._entries(state)
            if state.aliases.get(CHAMPION) == _alias(entries):
                self._tidy(state, entries)
                return entries
            self._settle(state, entries)
        raise ServiceFailed(f"The alias {CHAMPION} of {self.name} keeps moving. Is something else setting it?")

    def promote(
        self,
        version: Version,
        *,
        after: Entry | None,
        verdict: dict[str, Any],
        policy: dict[str, Any],
        bundle_digest: str,
        data_digest: str,
        override: str | None = None,
        evidence_run: str | None = None,
    ) -> Entry:
        """Make `version` champion, provided that `after` is still what `champion()` returns."""
        entry = Entry(0, "promote", version, bundle_digest, data_digest, policy, verdict, override, evidence_run)
        return self.append(entry, after=after)

    def append(self, entry: Entry, *, after: Entry | None) -> Entry:
        """Give `entry` the next number and move the alias."""
        require(entry.version.name == self.name, f"{entry.version.uri} is not a version of {self.name}.")
        find_version(self.client, entry.version.uri)  # an entry that the alias cannot follow must not be claimed
        entries = self.reconcile()
        entry = replace(entry, number=_next_number(entries))
        champion = champion_of(entries)
        won = False
        if (champion and champion.number) == (after and after.number):
            # A server lets anyone create a record, but only those who may move the alias leave this note.
            note = self._note(_claiming(entry))
            if won := self._claim(entry):
                self._move_alias(entry)
            tag_model(self.client, self.name, note, None)
        if not won:
            raise ChampionChanged(f"The champion of {self.name} changed meanwhile.")
        return entry

    def records(self, kind: str) -> Records:
        return Records(self.client, self.require_model(), kind)

    def require_model(self) -> ModelState:
        state = model_state(self.client, self.name)
        if state is None:
            raise unknown("registered model", self.name, model_names(self.client))
        return state

    def _entries(self, state: ModelState) -> list[Entry]:
        stored = Records(self.client, state, "entry").read().values()
        return [replace(Entry(**fields), version=Version(**fields["version"])) for fields in stored]

    def _claim(self, entry: Entry) -> bool:
        return self.records("entry").claim(f"{entry.number:06}", asdict(entry))

    def _settle(self, state: ModelState, entries: list[Entry]) -> None:
        """One step towards agreement. `state` was read before `entries`."""
        alias = state.aliases.get(CHAMPION)
        again = model_state(self.client, self.name)
        if again is None or again.aliases.get(CHAMPION) != alias:
            return
        deeds = {tag.split(".")[-3] for tag in state.tags | again.tags if tag.startswith(NOTE)}
        lags = _unapplied(state, entries) and _claiming(entries[-1]) in deeds and alias == _alias(entries[:-1])
        late = _pointing(alias) in deeds
        if entries and (lags or late) and self._can_follow(entries[-1]):
            say(f"Pointing {self.name}@{CHAMPION} where entry {entries[-1].number} of the ledger says.")
            self._move_alias(entries[-1])
        elif alias is None:
            self._claim(Entry(_next_number(entries), "removed", entries[-1].version, actor="unknown"))
        else:
            version = find_version(self.client, f"models:/{self.name}/{alias}")
            self._claim(Entry(_next_number(entries), "manual", version, actor="unknown"))

    def _can_follow(self, entry: Entry) -> bool:
        return entry.alias is None or version_exists(self.client, entry.version)

    def _move_alias(self, entry: Entry) -> None:
        notes = []
        while True:
            notes.append(self._note(_pointing(entry.alias)))
            point_alias(self.client, self.name, CHAMPION, entry.alias)
            records = self.records("entry")
            last = self._entries(records.model)[-1]
            if last.number == entry.number:
                break
            entry = last
        tag_model(self.client, self.name, APPLIED, _mark(records.model, entry))
        for note in notes:
            tag_model(self.client, self.name, note, None)

    def _note(self, deed: str) -> str:
        note = f"{NOTE}{deed}.{int(time.time())}.{uuid.uuid4().hex[:8]}"
        tag_model(self.client, self.name, note, "xaigate removes this tag itself")
        return note

    def _tidy(self, state: ModelState, entries: list[Entry]) -> None:
        """Clear up after writers that were killed once the alias was right."""
        if _unapplied(state, entries):
            tag_model(self.client, self.name, APPLIED, _mark(state, entries[-1]))
        for tag in state.tags:
            if tag.startswith(NOTE) and time.time() - int(tag.split(".")[-2]) > NOTE_LIFETIME:
                tag_model(self.client, self.name, tag, None)


def open_ledger(name: str) -> Ledger:
    """Of a model that must exist."""
    ledger = Ledger(connect(), name)
    ledger.require_model()
    return ledger


def champion_of(entries: list[Entry]) -> Entry | None:
    return entries[-1] if _alias(entries) is not None else None


def _alias(entries: list[Entry]) -> int | None:
    return entries[-1].alias if entries else None


def _next_number(entries: list[Entry]) -> int:
    return entries[-1].number + 1 if entries else 1


def _claiming(entry: Entry) -> str:
    return f"claiming-{entry.number}-for-{entry.alias}"


def _pointing(alias: int | None) -> str:
    return f"pointing-at-{alias}"


def _mark(state: ModelState, entry: Entry) -> str:
    return f"{state.key}.{entry.number}"


def _unapplied(state: ModelState, entries: list[Entry]) -> bool:
    return bool(entries) and not entries[-1].by_hand and state.tags.get(APPLIED) != _mark(state, entries[-1])
