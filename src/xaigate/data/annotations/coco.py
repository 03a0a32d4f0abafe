"""COCO instances: polygons, run lengths in both spellings, and boxes where there is no segmentation."""

from functools import partial
from typing import Any

import numpy as np

from xaigate.data.annotations.shapes import Bitmap, Drawing, Region, polygon, rectangle
from xaigate.data.intensity import require_decodable
from xaigate.errors import require


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations"} <= document.keys()


def read_coco(document: dict[str, Any]) -> list[Drawing]:
    names = {str(category["id"]): str(category["name"]) for category in document.get("categories") or []}
    regions: dict[str, list[Region]] = {str(image["id"]): [] for image in document["images"]}
    require(len(regions) == len(document["images"]), "two of its images have the same id")
    for annotation in document["annotations"]:
        image, category = str(annotation["image_id"]), str(annotation.get("category_id"))
        require(image in regions, f"an annotation has the image_id {image}, which is not among its images")
        regions[image] += [Region(shape, (names.get(category, category),)) for shape in _shapes(annotation)]
    return [
        Drawing(
            image["file_name"],
            tuple(regions[str(image["id"])]),
            (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None,
        )
        for image in document["images"]
    ]


def _shapes(annotation: dict[str, Any]) -> list[np.ndarray | Bitmap | None]:
    segmentation = annotation.get("segmentation")
    if isinstance(segmentation, dict):
        height, width = map(int, segmentation["size"])
        require_decodable(width, height, 1)
        counts = segmentation["counts"]
        runs = np.array(_unpack(counts) if isinstance(counts, str) else counts, np.int64)
        require((runs >= 0).all() and runs.sum() == height * width, "the run lengths of a mask do not fill its size")
        return [Bitmap(partial(_expand, runs, height, width))]
    if segmentation and any(segmentation):
        parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
        return [polygon(part) for part in parts]
    return [rectangle(*map(float, annotation["bbox"])) if annotation.get("bbox") else None]


def _expand(runs: np.ndarray, height: int, width: int) -> np.ndarray:
    """Runs go down the columns and start with background."""
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(width, height).T


def _unpack(text: str) -> list[int]:
    """Each character holds five bits of a signed number, lowest first, and a sixth that says whether more follow.

    From the fourth on, a run is given as its difference from the run before last.
    """
    runs: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - ord("0")
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            signed = value - (1 << shift) if bits & 16 else value
            runs.append(signed + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
