"""The command that watches champions."""

import signal
import sys
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from xaigate.cli.arguments import Json, split_words
from xaigate.cli.output import show, table
from xaigate.errors import Refused, ServiceFailed, require

if TYPE_CHECKING:
    from xaigate.release.monitor.service import Monitor


def monitor(
    words: Annotated[list[str] | None, typer.Argument(metavar="[NAME]... [KEY=VALUE]...")] = None,
    once: Annotated[bool, typer.Option("--once", help="Do what is due, then exit.")] = False,
    again: Annotated[bool, typer.Option("--again", help="With --once: check champions even if not due.")] = False,
    json: Json = False,
) -> None:
    """Re-check champions when they change and on a schedule; alert on failures, and roll back."""
    from xaigate.config.settings import load_settings
    from xaigate.release.gate.policy import load_policy
    from xaigate.release.monitor.alerts import Alerts, log
    from xaigate.release.monitor.settings import load_monitor

    require(once or not (again or json), "--again and --json go with --once.")
    names, overrides = split_words(words)
    own, overrides = load_monitor(overrides)
    policy, overrides = load_policy(overrides)
    settings, alerts = load_settings(overrides), Alerts.from_environment()
    from xaigate.release.ledger import open_ledger
    from xaigate.release.monitor.prometheus import serve_metrics
    from xaigate.release.monitor.service import Monitor

    with suppress(ServiceFailed):  # a misspelt name is refused here; an outage is the monitor's to report
        for name in names:
            open_ledger(name)
    if once:
        # There is no later poll to wait for.
        return _once(Monitor(names, replace(own, patience=1), settings, policy, alerts), again, json)
    service = Monitor(names, own, settings, policy, alerts)
    if own.port:
        serve_metrics(service, own.host, own.port)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # so that downloads are cleared away
    log(f"Polling every {own.poll:g} s. Alerts go to {'the webhook' if alerts.url else 'this log only'}.")
    return service.run()


def _once(service: "Monitor", again: bool, json: bool) -> None:
    found = service.poll(again)
    standing = {name: watch.last_finding for name, watch in service.watches.items() if watch.entries}
    champions = [
        {"name": name, "version": service.watches[name].entries[-1].alias}
        | {part: last and getattr(last, part) for part in ("status", "time", "summary")}
        for name, last in standing.items()
    ]
    show(
        {
            "champions": champions,
            "findings": [{"name": name} | asdict(finding) for name, finding in found],
            "problems": service.problems,
        },
        json,
        table(["model", "champion", "last check", "time", "doubts"], (list(row.values()) for row in champions)),
        f"Checks made now: {len(found)}",
    )
    if service.problems:
        raise ServiceFailed(" ".join(f"Cannot check {part}: {why}" for part, why in service.problems.items()))
    if alarms := {name for name, finding in [*found, *standing.items()] if finding and finding.alarming}:
        raise Refused(f"A check of {', '.join(sorted(alarms))} did not pass.")


COMMANDS = (monitor,)
