"""The prepare step: raw files or phantoms in, a validated prepared set out."""

from dataclasses import asdict
from pathlib import Path

from xaigate.data.listing import Listing, list_files
from xaigate.data.settings import DataSettings
from xaigate.data.store import REPORT, REPORT_WITHOUT_IMAGES, PreparedSet
from xaigate.errors import require
from xaigate.steps.folders import code_digest, digest_of, files_digest, produce

SOURCES = ("data/**/*.py", "steps/prepare.py")
LIBRARIES = ("numpy", "pillow", "pydicom", "scikit-image")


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
    from xaigate.data.building import build

    name = settings.name or (listing.root.name if listing else "phantoms")
    findings = build(partial, name, listing, settings, expectations)
    for report in (REPORT, REPORT_WITHOUT_IMAGES):
        (partial / report).write_text(findings.images.groupby(["label", "split"]).size().to_frame().to_html())
    sources = _sources_of(folder)
    sources.parent.mkdir(exist_ok=True)
    findings.files[["id", "path", "patient"]].to_parquet(sources)
