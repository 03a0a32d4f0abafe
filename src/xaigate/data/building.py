"""From files or phantoms to a validated store."""

import hashlib
import json
import tempfile
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from xaigate.data.cases import Notes
from xaigate.data.layout import find_cases
from xaigate.data.leakage import group_and_split
from xaigate.data.listing import Listing
from xaigate.data.samples import case_sample, load_samples, phantom_sample
from xaigate.data.settings import DataSettings
from xaigate.data.spool import Spool
from xaigate.data.store import DESCRIPTION, FORMAT_VERSION, MANIFEST
from xaigate.data.validation import Outcome, load_suite, validate

MANIFEST_COLUMNS = ["id", "label", "split", "group", "has_lesion", "has_organ"]


@dataclass(frozen=True)
class Findings:
    """`files` has a row for each file read and `images` one for each stored image. Both are private."""

    files: pd.DataFrame
    images: pd.DataFrame
    outcomes: list[Outcome]
    remarks: list[str]


def build(folder: Path, name: str, listing: Listing | None, settings: DataSettings, expectations: Path) -> Findings:
    """Fill `folder` with all of a prepared set but its reports. Without a listing, phantoms are drawn."""
    notes = Notes()
    suite = load_suite(expectations)
    with tempfile.TemporaryFile(dir=folder) as file:
        spool = Spool(file, settings.size)
        if listing:
            read = partial(case_sample, root=listing.root, settings=settings)
            files = load_samples(find_cases(listing, settings, notes), read, spool, settings, notes)
        else:
            draw = partial(phantom_sample, settings=settings)
            files = load_samples(range(settings.phantoms.count), draw, spool, settings, notes)
        images = group_and_split(files, settings, notes)
        images = images.assign(has_lesion=images["lesion"].map(bool), has_organ=images["organ"].map(bool))
        outcomes = validate(images, suite)
        pixel_digest = spool.write_store(folder, images)

    manifest = images[[*MANIFEST_COLUMNS, *images.filter(regex="^subgroup_")]]
    manifest.to_parquet(folder / MANIFEST, index=False)
    content = json.dumps([pixel_digest, manifest.to_dict("list")])
    description = {
        "format_version": FORMAT_VERSION,
        "name": name,
        "digest": hashlib.sha256(content.encode()).hexdigest()[:32],
        "classes": sorted(manifest["label"].unique()),
        "preprocessing": asdict(settings.preprocessing),
        "seed": settings.seed,
        "val_share": settings.val_share,
        "validated": True,
        "expectations": [asdict(outcome) for outcome in outcomes],
        "remarks": notes.remarks,
    }
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2), encoding="utf-8")
    return Findings(files, images, outcomes, notes.remarks)
