"""Sheets of an autoencoder's pictures, and the map of its latent space."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from xaigate.plots.style import plain, series_style

TILE, GAP, CAPTION, MARGIN = 1.3, 0.06, 0.26, 0.4  # inches


def picture_rows(rows: Mapping[str, Sequence[tuple[np.ndarray, str]]]) -> Figure:
    """Named rows of uint8 H×W×3 pictures, each with a caption."""
    width = MARGIN + max(map(len, rows.values())) * (TILE + GAP)
    height = len(rows) * (TILE + CAPTION) + GAP
    figure = Figure(figsize=(width, height))
    for line, (name, row) in enumerate(rows.items(), 1):
        bottom = 1 - line * (TILE + CAPTION) / height
        middle = bottom + TILE / 2 / height
        figure.text(MARGIN / 2 / width, middle, plain(name, 18), rotation=90, ha="center", va="center", size=9)
        if not row:
            figure.text(MARGIN / width, middle, "none found", size=9, va="center")
        for column, (picture, caption) in enumerate(row):
            panel = figure.add_axes(((MARGIN + column * (TILE + GAP)) / width, bottom, TILE / width, TILE / height))
            panel.imshow(picture, interpolation="nearest")
            panel.set_axis_off()
            panel.text(0.5, 1.03, plain(caption if len(caption) < 20 else f"{caption[:18]}…"), ha="center", size=9,
                       transform=panel.transAxes)  # fmt: skip
    return figure


def latent_scatter(points: pd.DataFrame, columns: Sequence[str], title: str) -> Figure:
    """Points by `label`, at two or three `columns`."""
    figure = Figure(figsize=(7.2, 5.6), layout="constrained")
    panel = figure.add_subplot(projection="3d" if len(columns) == 3 else None)
    for position, (label, rows) in enumerate(points.groupby("label")):
        style: dict[str, Any] = series_style(position) | {"linestyle": "none"}
        panel.plot(*(rows[column] for column in columns), markersize=3.5, alpha=0.7, label=plain(label), **style)
    panel.set_aspect("equal")
    panel.set_title(title, size=11)
    figure.legend(
        panel.lines, [str(line.get_label()) for line in panel.lines], loc="outside right upper", frameon=False
    )
    return figure
