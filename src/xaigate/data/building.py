"""From files or phantoms to a validated store."""

import json
import tempfile
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from xaigate.data.cases import Notes
from xaigate.data.layout.finding import find_cases
from xaigate.data.leakage import group_and_split, one_row_an_image
from xaigate.data.listing import Listing
from xaigate.data.samples import case_sample, load_samples, phantom_sample
from xaigate.data.settings import DataSettings
from xaigate.data.shortcuts import Shortcut, measure_shortcuts
from xaigate.data.spool import Spool
from xaigate.data.store import DESCRIPTION, FORMAT_VERSION, MANIFEST, content_digest
from xaigate.data.validation import Outcome, load_suite, validate

MANIFEST_COLUMNS = ["id", "label", "split", "group", "has_lesion", "has_organ"]


@dataclass(frozen=True)
class Findings:
    """`files` has a row for each file read and `images` one for each stored image. Both are private."""

    files: pd.DataFrame
    images: pd.DataFrame
    outcomes: list[Outcome]
    shortcuts: list[Shortcut]
    remarks: list[str]


def build(folder: Path, name: str, listing: Listing | None, settings: DataSettings, expectations: Path) -> Findings:
    """Fill `folder` with all of a prepared set but its reports. Without a listing, phantoms are drawn."""
    notes = Notes()
    suite = load_suite(expectations)
    with tempfile.TemporaryFile(dir=folder) as file:
        spool = Spool(file, settings.preprocessing)
        if listing:
            read = partial(case_sample, root=listing.root, settings=settings)
            files, signatures = load_samples(find_cases(listing, settings, notes), read, spool, settings, notes)
        else:
            draw = partial(phantom_sample, settings=settings)
            files, signatures = load_samples(range(settings.phantoms.count), draw, spool, settings, notes)
        # Phantoms are known to be independent, however alike they look.
        files = group_and_split(files, signatures if listing and settings.near_duplicates else None, settings, notes)
        del signatures
        images = one_row_an_image(files)
        images = images.assign(has_lesion=images["lesion"].map(bool), has_organ=images["organ"].map(bool))
        outcomes = validate(images, suite)
        shortcuts = measure_shortcuts(images)
        _warn(outcomes, shortcuts, notes)
        spool.write_store(folder, images)

    manifest = images[[*MANIFEST_COLUMNS, *images.filter(regex="^subgroup_")]]
    manifest.to_parquet(folder / MANIFEST, index=False)
    description = {
        "format_version": FORMAT_VERSION if settings.preprocessing.resize else 1,
        "name": name,
        "digest": content_digest(folder),
        "classes": sorted(manifest["label"].unique()),
        "preprocessing": settings.preprocessing.to_json(),
        "seed": settings.seed,
        "val_share": settings.val_share,
        "validated": True,
        "expectations": [asdict(outcome) for outcome in outcomes],
        "shortcuts": [asdict(shortcut) for shortcut in shortcuts],
        "remarks": notes.remarks,
    }
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2), encoding="utf-8")
    return Findings(files, images, outcomes, shortcuts, notes.remarks)


def _warn(outcomes: list[Outcome], shortcuts: list[Shortcut], notes: Notes) -> None:
    for outcome in outcomes:
        if not outcome.passed:
            notes.add(f"Warning: not met: {outcome.description} ({outcome.observed}).")
    if worst := max((each for each in shortcuts if each.telling), key=lambda each: each.accuracy, default=None):
        notes.add(
            f"Warning: {worst.trait} alone can predict the class, with a balanced accuracy of {worst.accuracy:.2f} "
            f"(chance is {worst.chance:.2f}). A model may learn where an image came from instead of what it shows."
        )
