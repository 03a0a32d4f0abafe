"""Hiding a painted region of an image."""

from typing import Annotated, Literal, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from xaigate.errors import BadInput, require
from xaigate.explainers.segments import blur_fill
from xaigate.viewer.site import Asked

Share = Annotated[float, Field(ge=0, le=1)]
MOST_POINTS = 20_000
BLUR = 0.25  # the box's side, as a share of the image's
CANVAS = 448  # strokes are drawn at least this large, since a line's width is a whole number of pixels


class Stroke(Asked):
    radius: Annotated[float, Field(gt=0, le=0.5, description="As a share of the image's side.")]
    points: Annotated[list[tuple[Share, Share]], Field(min_length=1, description="(x, y) from the top left, 0 to 1.")]


class Brushing(Asked):
    strokes: tuple[Stroke, ...] = ()
    lesion: Annotated[bool, Field(description="Add the case's annotated lesion to the region.")] = False
    invert: Annotated[bool, Field(description="Hide everything but the region.")] = False
    fill: Annotated[
        Literal["mean", "blur", "black"], Field(description="`mean` is the mean colour of what stays in sight.")
    ] = "mean"

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        points = sum(len(stroke.points) for stroke in self.strokes)
        require(points <= MOST_POINTS, f"the strokes hold more than {MOST_POINTS:,} points")
        return self

    def region(self, size: int, lesion: np.ndarray | None) -> np.ndarray:
        """bool, size×size: the pixels of which the strokes cover half or more."""
        side = size * -(-CANVAS // size)
        canvas = np.zeros((side, side), np.uint8)
        for stroke in self.strokes:
            path = np.round(np.array([stroke.points[0], *stroke.points]) * side - 0.5).astype(np.int32)
            cv2.polylines(canvas, [path], False, 255, max(1, round(2 * stroke.radius * side)))
        region = cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA) > 127
        if self.lesion:
            if lesion is None:
                raise BadInput("This image has no annotated lesion.")
            region |= lesion
        return region ^ self.invert

    def hide(self, image: np.ndarray, region: np.ndarray) -> np.ndarray:
        if self.fill == "blur":
            return np.where(region[..., None], blur_fill(image, BLUR), image)
        in_sight = image if region.all() else image[~region]
        colour = in_sight.reshape(-1, 3).mean(axis=0).round() if self.fill == "mean" else 0
        return np.where(region[..., None], colour, image).astype(np.uint8)
