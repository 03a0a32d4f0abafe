"""The VGG Image Annotator, versions 1 and 2: projects, JSON exports and CSV exports."""

import json
from collections import defaultdict
from typing import Any

import numpy as np

from xaigate.data.annotations.shapes import Drawing, Region, ellipse, polygon, rectangle
from xaigate.data.tables import Row, column_key
from xaigate.errors import require, unknown

SHAPE_COLUMN = "regionshapeattributes"


def _entries(document: Any) -> list[Any]:
    if isinstance(document, dict):
        return list(document.get("_via_img_metadata", document).values())
    return document if isinstance(document, list) else []


def is_via(document: Any) -> bool:
    return any(isinstance(entry, dict) and {"filename", "regions"} <= entry.keys() for entry in _entries(document))


def read_via(document: Any) -> list[Drawing]:
    drawings = []
    for entry in _entries(document):
        regions = entry["regions"].values() if isinstance(entry["regions"], dict) else entry["regions"]
        found = [_region(each["shape_attributes"], each.get("region_attributes") or {}) for each in regions if each]
        drawings.append(Drawing(entry["filename"], tuple(found)))
    return drawings


def via_header(rows: list[Row]) -> Row | None:
    return next((row for row in rows[:20] if SHAPE_COLUMN in map(column_key, row.cells)), None)


def read_via_rows(rows: list[Row], header: Row) -> list[Drawing]:
    """A CSV export has a row for each region, with JSON in its cells."""
    columns = [column_key(name) for name in header.cells]
    regions: dict[str, list[Region]] = defaultdict(list)
    for row in rows:
        if row.line <= header.line or row.cells == header.cells:
            continue
        cells = dict(zip(columns, row.cells, strict=False))
        require(cells.get(SHAPE_COLUMN), f"line {row.line} has no region_shape_attributes")
        try:
            shape, attributes = json.loads(cells[SHAPE_COLUMN]), json.loads(cells.get("regionattributes") or "{}")
        except ValueError as error:
            raise ValueError(f"line {row.line} holds attributes that are not JSON") from error
        regions[cells["filename"]] += [_region(shape, attributes)] if shape else []
    return [Drawing(name, tuple(found)) for name, found in regions.items()]


def _region(shape: dict[str, Any], attributes: dict[str, Any]) -> Region:
    # A ticked checkbox is {option: true}; the other kinds of attribute hold their value.
    ticked = (key for value in attributes.values() if isinstance(value, dict) for key in value if value[key])
    return Region(_shape(shape), (*(str(v) for v in attributes.values() if not isinstance(v, dict)), *ticked))


def _shape(shape: dict[str, Any]) -> np.ndarray | None:
    def numbers(*names: str) -> list[float]:
        return [float(shape[name]) for name in names]

    match shape["name"]:
        case "rect":
            return rectangle(*numbers("x", "y", "width", "height"))
        case "circle":
            return ellipse(*numbers("cx", "cy", "r", "r"))
        case "ellipse":
            return ellipse(*numbers("cx", "cy", "rx", "ry", *(["theta"] if "theta" in shape else [])))
        case "polygon":
            return polygon(np.column_stack([shape["all_points_x"], shape["all_points_y"]]))
        case "point" | "polyline":
            return None
    raise unknown("VIA shape", str(shape["name"]), ("rect", "circle", "ellipse", "polygon", "point", "polyline"))
