"""What the figures share: colours that colour-blind readers can tell apart, and plain text."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from numpy.typing import ArrayLike

# Okabe and Ito's palette without its yellow, which is faint on white. The baseline, always first, is dark grey.
COLOURS = ("#444444", "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9")
MARKERS = "osD^vPX<>"
DASHES = ("-", "--", ":", "-.")
CHANCE = "#999999"


def series_style(position: int) -> dict[str, Any]:
    """Colour, marker and dashes of the nth series, so that colour is never the only cue."""
    return {
        "color": COLOURS[position % len(COLOURS)],
        "marker": MARKERS[position % len(MARKERS)],
        "linestyle": DASHES[position // len(COLOURS) % len(DASHES)],
    }


def plain(text: object, width: int = 28) -> str:
    """Users' text as a label: wrapped, and with no dollar sign left to start a formula."""
    printable = "".join(character if character.isprintable() else " " for character in str(text))
    return textwrap.fill(printable, width, max_lines=3, placeholder="…").replace("$", r"\$")


def panels(count: int, *, columns: int = 3, width: float = 3.6, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    """A figure with `count` quiet panels, each `width` by `height` inches."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(width * columns, height * rows), layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.1))
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#E8E8E8", linewidth=0.8)
        panel.set_axisbelow(True)
        panel.tick_params(labelsize=9)
    return figure, axes


def tame_spikes(panel: Axes, values: ArrayLike) -> None:
    """A log scale where one wild epoch would flatten the rest of a curve."""
    values = np.asarray(values, dtype=float)
    if values.min() > 0 and values.max() > 20 * np.median(values):
        panel.set_yscale("log")
