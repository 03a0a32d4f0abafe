"""The mean attribution map of each class."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from xaigate.plots.style import panels, plain


def mean_maps_figure(classes: Sequence[tuple[str, int, np.ndarray]]) -> Figure:
    """Takes each class's name, its number of images and its uint8 H×W×3 overlay."""
    figure, axes = panels(len(classes), columns=4, width=3.0, height=3.4)
    for panel, (name, count, picture) in zip(axes, classes, strict=True):
        panel.imshow(picture)
        panel.set_title(f"{plain(name)}\nmean of {count:,}", fontsize=10)
        panel.set_axis_off()
    return figure
