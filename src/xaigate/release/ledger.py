"""Who made which version champion, when and on what evidence. The alias follows the ledger.

Aliases have no compare-and-swap, so a change first claims the next entry, which only one writer can, and then moves
the alias. An alias that differs from the last entry has one of three causes, told apart by two tags on the model:

- its writer was killed after the claim: APPLIED does not name the entry yet, and the alias is where it was before;
- a slow writer set it after a later entry: every writer leaves a WRITING note until it has seen its write stand;
- anything else is a move by hand, which becomes an entry of its own.
"""

import time
import uuid
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from xaigate.errors import Refused, ServiceFailed, require
from xaigate.progress import say
from xaigate.release.ledger_entry import Entry
from xaigate.tracking.ledger_store import ModelState, Records, model_state, point_alias, tag_model, version_exists
from xaigate.tracking.registry import Version, find_version

if TYPE_CHECKING:
    from xaigate.tracking.store import MlflowClient

__all__ = ["CHAMPION", "ChampionChanged", "Entry", "Ledger"]

CHAMPION = "champion"
APPLIED = "xaigate.applied"
WRITING = "xaigate.writing."  # + VERSION.SECONDS.NONCE
NOTE_LIFETIME = 600  # seconds after which a note's writer is taken for dead
MOST_ROUNDS = 100


class ChampionChanged(Refused):
    """Another entry was claimed first, so whatever was decided about the old champion is void."""


class Ledger:
    def __init__(self, client: "MlflowClient", name: str) -> None:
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
        if (champion and champion.number) != (after and after.number) or not self._claim(entry):
            raise ChampionChanged(f"The champion of {self.name} changed meanwhile.")
        self._move_alias(entry)
        return entry

    def records(self, kind: str) -> Records:
        state = model_state(self.client, self.name)
        require(state, f"There is no registered model {self.name!r}.")
        assert state is not None
        return Records(self.client, state, kind)

    def _entries(self, state: ModelState) -> list[Entry]:
        stored = Records(self.client, state, "entry").read().values()
        return [Entry(**fields | {"version": Version(**fields["version"])}) for fields in stored]

    def _claim(self, entry: Entry) -> bool:
        return self.records("entry").claim(f"{entry.number:06}", asdict(entry))

    def _settle(self, state: ModelState, entries: list[Entry]) -> None:
        """One step towards agreement. `state` was read before `entries`."""
        alias = state.aliases.get(CHAMPION)
        again = model_state(self.client, self.name)
        if again is None or again.aliases.get(CHAMPION) != alias:
            return
        lags = _unapplied(state, entries) and alias == _alias(entries[:-1])
        late = any(tag.startswith(f"{WRITING}{alias}.") for tag in state.tags | again.tags)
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
            notes.append(f"{WRITING}{entry.alias}.{int(time.time())}.{uuid.uuid4().hex[:8]}")
            tag_model(self.client, self.name, notes[-1], f"entry {entry.number}")
            point_alias(self.client, self.name, CHAMPION, entry.alias)
            records = self.records("entry")
            last = self._entries(records.model)[-1]
            if last.number == entry.number:
                break
            entry = last
        tag_model(self.client, self.name, APPLIED, _mark(records.model, entry))
        for note in notes:
            tag_model(self.client, self.name, note, None)

    def _tidy(self, state: ModelState, entries: list[Entry]) -> None:
        """Clear up after writers that were killed once the alias was right."""
        if _unapplied(state, entries):
            tag_model(self.client, self.name, APPLIED, _mark(state, entries[-1]))
        for tag in state.tags:
            if tag.startswith(WRITING) and time.time() - int(tag.split(".")[-2]) > NOTE_LIFETIME:
                tag_model(self.client, self.name, tag, None)


def champion_of(entries: list[Entry]) -> Entry | None:
    return entries[-1] if _alias(entries) is not None else None


def _alias(entries: list[Entry]) -> int | None:
    return entries[-1].alias if entries else None


def _next_number(entries: list[Entry]) -> int:
    return entries[-1].number + 1 if entries else 1


def _mark(state: ModelState, entry: Entry) -> str:
    return f"{state.key}.{entry.number}"


def _unapplied(state: ModelState, entries: list[Entry]) -> bool:
    return bool(entries) and not entries[-1].by_hand and state.tags.get(APPLIED) != _mark(state, entries[-1])
