"""The command that runs the gate."""

from pathlib import Path
from typing import Annotated

import typer

from xaigate.cli.arguments import Json, Words
from xaigate.cli.output import show, table
from xaigate.errors import Refused, require


def promote(
    model: Annotated[str, typer.Argument(help="models:/NAME/VERSION, runs:/ID or a bundle folder.")],
    words: Words = None,
    override: Annotated[
        str | None, typer.Option(metavar="REASON", help="Promote even if the gate refuses; the reason is recorded.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Give the verdict, and change nothing in MLflow.")] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the verdict's files.  [default: outputs/verdict]")
    ] = None,
    json: Json = False,
) -> None:
    """Make a model the champion of name=NAME, if it passes the policy gate=POLICY."""
    from xaigate.config.overrides import parse_overrides
    from xaigate.config.settings import load_settings
    from xaigate.release.gate.policy import load_policy
    from xaigate.tracking.settings import registry_name

    policy, overrides = load_policy(parse_overrides(words or []))
    named = overrides.pop("name", None)
    settings = load_settings(overrides)
    own = model.removeprefix("models:/").replace("@", "/").partition("/")[0] if model.startswith("models:/") else None
    name = str(named or settings.tracking.name or own or "")
    require(name, "Give name=NAME, the registered model whose champion this is to be.")
    require(name == registry_name(name), f"name may hold only letters, digits and _ . - and {name!r} does not.")
    folder = output or settings.workspace / "verdict"

    from xaigate.release import promotion
    from xaigate.release.gate.files import CARD, COLUMNS

    done = promotion.promote(model, name, settings, policy, folder, override=override, dry_run=dry_run)
    ruling, version = done.ruling, done.version
    if done.entry:
        conclusion = f"{done.entry.version.uri} is now models:/{name}@champion."
    else:
        conclusion = "This was a dry run; nothing changed." if dry_run else f"The champion of {name} is unchanged."
    result = {
        "promoted": done.entry is not None,
        "version": version and version.number,
        "dry_run": dry_run,
        "entry": done.entry and done.entry.number,
        "run_id": done.run_id,
        "folder": folder.resolve(),
    }
    # The comparison with the champion can pass with a caveat.
    remarked = [check for check in ruling.verdict.checks if not check.holds or check.name == "champion"]
    show(
        result | ruling.to_json(),
        json,
        table(COLUMNS[:-1], (row[:-1] for row in ruling.rows)),
        *(f"{check.name}: {check.detail}" for check in remarked),
        "",
        *ruling.summary,
        f"Gate {ruling.outcome}. {conclusion}",
        f"Model card: {folder / CARD}",
    )
    if ruling.outcome == "refused":
        raise typer.Exit(Refused.exit_code)


COMMANDS = (promote,)
