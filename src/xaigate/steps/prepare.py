"""The prepare step: raw files or phantoms in, a validated prepared set out."""

from dataclasses import asdict
from pathlib import Path

from xaigate.data.listing import Listing, list_files
from xaigate.data.settings import DataSettings
from xaigate.data.store import PreparedSet
from xaigate.errors import require
from xaigate.steps.folders import code_digest, digest_of, files_digest, produce

SOURCES = (
    "data/**/*.py",
    "steps/prepare.py",
    "plots/contact_sheet.py",
    "reports/data_report.py",
    "reports/templates/data.html",
)
LIBRARIES = ("numpy", "pillow", "pydicom", "scipy")


def prepare(settings: DataSettings, workspace: Path, expectations: Path) -> PreparedSet:
    """`expectations` is the suite's YAML file. Unchanged files are recognised by their sizes and times."""
    settings.require_source()
    if settings.prepared:
        return PreparedSet(Path(settings.prepared).expanduser())
    require(expectations.is_file(), f"data.expectations names the suite {expectations}, which does not exist.")
    listing = list_files(Path(settings.root).expanduser().resolve(), ignore=workspace) if settings.root else None
    fingerprint = digest_of(
        {
            "settings": asdict(settings) | {"root": listing and listing.root},
            "files": listing and listing.digest,
            "expectations": files_digest([expectations]),
            "code": code_digest(SOURCES, LIBRARIES),
        }
    )
    folder = workspace / "prepare" / fingerprint
    return PreparedSet(produce(folder, lambda partial: _write(partial, listing, settings, expectations, folder)))


def sources_path(workspace: Path, prepared: PreparedSet) -> Path:
    """The local table of which file gave which image. A set that was prepared elsewhere has none."""
    return _sources_of(workspace / "prepare" / prepared.folder.name)


def _sources_of(folder: Path) -> Path:
    return folder.parents[1] / "sources" / f"{folder.name}.parquet"


def _write(partial: Path, listing: Listing | None, settings: DataSettings, expectations: Path, folder: Path) -> None:
    # Imported here, so that an unchanged set is recognised without them.
    from xaigate.data.building import build
    from xaigate.data.samples import as_text
    from xaigate.reports.data_report import write_data_reports

    name = settings.name or (as_text(listing.root.name) if listing else "phantoms")
    findings = build(partial, name, listing, settings, expectations)
    write_data_reports(PreparedSet(partial), findings)

    files = findings.files[["id", "path", "patient", "left_out"]].drop_duplicates()
    if listing:
        files["path"] = f"{as_text(str(listing.root))}/" + files["path"]
    kept = files["left_out"] == ""
    sources = _sources_of(folder)
    sources.parent.mkdir(exist_ok=True)
    files[kept].drop(columns="left_out").to_parquet(sources, index=False)
    if not kept.all():
        files[~kept].to_parquet(sources.with_suffix(".left_out.parquet"), index=False)
