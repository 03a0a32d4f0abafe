"""LabelMe: one JSON file for each image."""

import base64
import math
from functools import partial
from typing import Any

import numpy as np

from xaigate.data.annotations.shapes import Bitmap, Drawing, Region, ellipse, polygon, rectangle
from xaigate.data.masks import read_mask
from xaigate.errors import unknown


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and {"shapes", "imagePath"} <= document.keys()


def read_labelme(document: dict[str, Any]) -> list[Drawing]:
    width, height = document.get("imageWidth"), document.get("imageHeight")
    regions = tuple(Region(_shape(shape), (str(shape.get("label")),)) for shape in document["shapes"])
    # With an embedded image, imagePath may name the JSON file itself.
    image = document["imagePath"].removesuffix(".json")
    return [Drawing(image, regions, (int(width), int(height)) if width and height else None, upright=True)]


def _shape(shape: dict[str, Any]) -> np.ndarray | Bitmap | None:
    points = np.asarray(shape["points"], float).reshape(-1, 2)
    match kind := shape.get("shape_type") or "polygon":
        case "polygon" | "oriented_rectangle":
            return polygon(points)
        case "rectangle":
            return rectangle(*points.min(axis=0), *np.ptp(points, axis=0))
        case "circle":
            (x, y), rim = points
            radius = math.dist((x, y), rim)
            return ellipse(x, y, radius, radius)
        case "mask":
            return Bitmap(partial(read_mask, base64.b64decode(shape["mask"])), int(points[0, 0]), int(points[0, 1]))
        case "point" | "points" | "line" | "linestrip":
            return None
    raise unknown("LabelMe shape", str(kind), ("polygon", "rectangle", "circle", "mask", "point", "line", "linestrip"))
