"""The report on a prepared set. It is shared, so it knows images by their ids only."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xaigate.data.building import Findings
from xaigate.data.settings import SPLITS
from xaigate.data.store import PreparedSet
from xaigate.plots.contact_sheet import outlined
from xaigate.reports.page import render

TILES = 8
MOST_FAMILIES = 5
MOST_ROWS = 20


@dataclass(frozen=True)
class Tile:
    pixels: np.ndarray
    id: str
    caption: str


def write_data_reports(prepared: PreparedSet, findings: Findings) -> None:
    """One report with pixels, and one without."""
    images, files = findings.images, findings.files
    family_sizes = images["family"].value_counts().loc[lambda sizes: sizes > 1]
    left_out = files[files["left_out"] != ""]
    context = {
        "prepared": prepared,
        "remarks": findings.remarks,
        "outcomes": findings.outcomes,
        "shortcuts": findings.shortcuts,
        "counts": _counts(images),
        "formats": _by_class(images["format"] + ", " + images["mode"], images),
        "subgroups": {
            name.removeprefix("subgroup_"): _by_class(images[name], images)
            for name in images.filter(regex="^subgroup_")
        },
        "duplicates": {
            "Files read": files["path"].nunique(),
            "Identical to another file": files["path"].nunique() - files["id"].nunique(),
            "Files left out": left_out["path"].nunique(),
            "Images with a near duplicate": family_sizes.sum(),
            "Families of near duplicates": len(family_sizes),
            "Patients": files.loc[files["person"] >= 0, "person"].nunique(),
            "Groups": images["group"].nunique(),
            "Images in the largest group": images["group"].value_counts().max(),
        },
        "left_out": list(left_out[["id", "label", "left_out"]].head(MOST_ROWS).itertuples()),
    }
    sheets = {label: _tiles(prepared, _examples(rows)) for label, rows in images.groupby("label")}
    families = [_tiles(prepared, images[images["family"] == each]) for each in family_sizes.index[:MOST_FAMILIES]]
    prepared.report.write_text(render("data.html", **context, sheets=sheets, families=families), encoding="utf-8")
    prepared.report_without_images.write_text(render("data.html", **context, sheets={}, families=[]), encoding="utf-8")


def _counts(images: pd.DataFrame) -> pd.DataFrame:
    by_class = images.groupby("label")
    counts = images.groupby(["label", "split"]).size().unstack(fill_value=0).reindex(columns=SPLITS, fill_value=0)
    counts["all"] = by_class.size()
    counts["with a lesion mask"] = by_class["has_lesion"].sum()
    counts["with an organ mask"] = by_class["has_organ"].sum()
    return counts


def _by_class(values: pd.Series, images: pd.DataFrame) -> pd.DataFrame:
    common = values.where(values.isin(values.value_counts().index[:MOST_ROWS]), "(others)")
    return images.groupby([common.to_numpy(), "label"]).size().unstack(fill_value=0)


def _examples(rows: pd.DataFrame) -> pd.DataFrame:
    """Annotated images of different groups come first; within that, the order of ids is as good as random."""
    ranked = rows.sort_values("has_lesion", ascending=False, kind="stable")
    return ranked.iloc[np.argsort(ranked["group"].duplicated().to_numpy(), kind="stable")]


def _tiles(prepared: PreparedSet, rows: pd.DataFrame) -> list[Tile]:
    return [
        Tile(
            outlined(prepared.image(row), prepared.lesion(row), prepared.organ(row), side=140),
            image["id"],
            f"{image['label']}, {image['split']}",
        )
        for row, image in rows.head(TILES).iterrows()
    ]
