"""Commands on the ledger of promotions."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from xaigate.cli.arguments import Json
from xaigate.cli.output import show, table

if TYPE_CHECKING:
    from xaigate.release.ledger import Entry

Name = Annotated[str, typer.Argument(help="A registered model.")]


def history(name: Name, json: Json = False) -> None:
    """List who made which version champion, when, and on what evidence."""
    from xaigate.release.ledger import champion_of, open_ledger
    from xaigate.release.ledger_findings import latest_finding, read_findings

    ledger = open_ledger(name)
    entries, findings = ledger.reconcile(), read_findings(ledger)
    champion = champion_of(entries)
    listed, rows = [], []
    for entry in entries:
        found = latest_finding(entry, findings)
        listed.append(_as_json(entry) | {"last_check": found and asdict(found)})
        checked = found and f"{found.status} {found.time}"
        rows.append([entry.number, entry.time, entry.action, entry.alias, entry.actor, _grounds(entry), checked])
    show(
        {"name": name, "champion": champion and champion.alias, "entries": listed},
        json,
        table(["entry", "time", "action", "version", "by", "grounds", "last check"], rows),
        f"Champion: {champion.version.uri if champion else 'none'}",
    )


def rollback(
    name: Name,
    to: Annotated[
        int | None, typer.Option(help="An earlier champion's version; by default the last sound one.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Kept in the ledger.")] = None,
    json: Json = False,
) -> None:
    """Give `champion` back to an earlier version, after verifying its bytes."""
    from xaigate.release.ledger import open_ledger
    from xaigate.release.rollback import roll_back

    ledger = open_ledger(name)
    entry = roll_back(ledger, ledger.reconcile(), reason, to=to)
    show(_as_json(entry), json, f"Champion: {entry.version.uri} (entry {entry.number})")


def _as_json(entry: "Entry") -> dict[str, Any]:
    return asdict(entry) | {"version": entry.version.number, "model": entry.version.uri}


def _grounds(entry: "Entry") -> str:
    if entry.by_hand:
        return "outside the gate"
    grounds = f"override: {entry.override}" if entry.override else "passed"
    waived = [check["name"] for check in (entry.verdict or {}).get("checks", []) if check["status"] == "waived"]
    return "; ".join(filter(None, [entry.reason, grounds, f"waived: {', '.join(waived)}" if waived else None]))


COMMANDS = (history, rollback)
