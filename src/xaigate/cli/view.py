"""The viewer, and the analysis of its reader study."""

import os
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from xaigate.cli.arguments import Json, split_words
from xaigate.cli.output import interval, show, table
from xaigate.errors import BadInput, require

if TYPE_CHECKING:
    import pandas as pd

    from xaigate.viewer.readers.analysis import Analysis

SCRIPTED = "SCRIPTED ANSWERS: these figures test the software and say nothing about people."


def view(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL] [KEY=VALUE]...", help="By default the champion, else the newest classifier."),
    ] = None,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A further host name to answer to, such as a proxy's.")
    ] = None,
    certificate: Annotated[Path | None, typer.Option(metavar="PEM", help="Serve HTTPS.")] = None,
    key: Annotated[Path | None, typer.Option(metavar="PEM", help="The certificate's private key.")] = None,
    readers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run the reader study instead, kept in this SQLite file.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser window.")] = True,
) -> None:
    """Look at a model's predictions and explanations in a browser, or run a reader study."""
    from xaigate.config.settings import load_settings
    from xaigate.viewer.address import Address
    from xaigate.viewer.readers.settings import load_readers

    names, given = split_words(words)
    require(len(names) <= 1, f"Expected one model and then key=value settings, not {' '.join(names)}.")
    own, overrides = load_readers(given)
    require(readers or overrides == given, "Settings that start with readers. go with --readers FILE.")
    if readers or "explainer.autoencoder" in overrides:
        overrides.setdefault("explainer", "abele")
    if readers:
        own.consent_text()
        require(os.access(readers.parent, os.W_OK), f"{readers.parent} is not a folder that can be written to.")
    source, settings = names[0] if names else None, load_settings(overrides)
    address = Address(host, port, tuple(allow_host or ()), certificate, key)
    from xaigate.viewer.site import listen, serve

    with listen(address) as listener:
        if readers:
            from xaigate.viewer.readers.api import readers_site
            from xaigate.viewer.readers.opening import open_study

            store = open_study(readers, source, settings, own, given)
            site = readers_site(store, address, token := address.token(store.token))
        else:
            from xaigate.viewer.explorer import explorer_site
            from xaigate.viewer.workbench import open_workbench

            bench = open_workbench(source, settings, any(name.startswith("explainer") for name in overrides))
            site = explorer_site(bench, address, token := address.token(secrets.token_urlsafe(24)))
        serve(site, listener, address, token, browser)


def readers(
    file: Annotated[Path, typer.Argument(help="The file that `xaigate view --readers` filled.")],
    scripted: Annotated[bool, typer.Option("--scripted", help="Analyse trial runs instead of real readers.")] = False,
    csv: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write every table there.")] = None,
    json: Json = False,
) -> None:
    """Analyse a reader study: accuracy, confidence before and after the explanation, and differences by group."""
    from xaigate.viewer.readers.analysis import analyse
    from xaigate.viewer.readers.store import Store

    found = analyse(Store(file), scripted)
    if csv:
        _write_tables(found, csv)
    records = {name: _records(rows) for name, rows in found.tables.items() if name not in ("readers", "answers")}
    label = [SCRIPTED] * scripted
    show({"scripted": scripted, **found.counts, **records}, json, *label, *_for_people(found, records), *label)


def _write_tables(found: "Analysis", folder: Path) -> None:
    from xaigate.reports.study import spreadsheet

    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, rows in found.tables.items():
            labelled = rows.assign(scripted=found.scripted)
            (folder / f"{'scripted_' * found.scripted}{name}.csv").write_bytes(spreadsheet(labelled))
    except OSError as error:
        raise BadInput(f"The tables cannot be written to {folder}: {error.strerror}.") from error


def _records(rows: "pd.DataFrame") -> list[dict[str, Any]]:
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


def _for_people(found: "Analysis", records: dict[str, list[dict[str, Any]]]) -> list[Any]:
    titles = {
        "overall": "Means over readers, in percent or slider points",
        "questions": "By question",
        "groups": "By group",
        "kruskal_wallis": "Kruskal-Wallis tests between groups",
        "wrong_case": "Before, at and after the wrong case",
        "changes": "Changes of confidence, with Wilcoxon's signed-rank test",
    }
    parts: list[Any] = ["Readers: " + ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in found.counts.items())]
    for name, title in titles.items():
        rows = records.get(name, [])
        if name in ("groups", "wrong_case"):
            rows = _widened(rows, "measure" if name == "groups" else "phase")
        if shown := [_cells(row) for row in rows]:
            columns = list(dict.fromkeys(column for row in shown for column in row))
            cells = ([row.get(column) for column in columns] for row in shown)
            parts += [f"\n{title}", table([column.replace("_", " ") for column in columns], cells)]
    return parts


def _widened(rows: list[dict[str, Any]], across: str) -> list[dict[str, Any]]:
    """A column of means for each value of `across`. The intervals are in the JSON and the CSV files."""
    wide: dict[tuple, dict[str, Any]] = {}
    for row in rows:
        names = {key: value for key, value in row.items() if key not in (across, "mean", "low", "high", "n")}
        wide.setdefault(tuple(names.values()), names | {"n": row["n"]})[row[across]] = row["mean"]
    return list(wide.values())


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    cells = {}
    for key, value in row.items():
        if key == "mean":
            cells["mean (95% interval)"] = interval(row, 1)
        elif key not in ("low", "high"):
            cells[key] = (
                f"{value:{'.3g' if key in ('h', 'p', 'p_holm') else '.1f'}}" if isinstance(value, float) else value
            )
    return cells


COMMANDS = (view, readers)
