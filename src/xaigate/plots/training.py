"""Figures of training and of its result."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from xaigate.plots.style import panels, plain, series_style, tame_spikes

CURVES = {
    "Loss": {"train_loss": "training", "val_loss": "validation"},
    "Validation accuracy": {"val_accuracy": "overall", "val_balanced_accuracy": "balanced"},
    "Learning rate": {"learning_rate": "learning rate"},
}


def curves_figure(curves: pd.DataFrame) -> Figure:
    """Learning curves from a table with an `epoch` column and any of the columns in CURVES."""
    shown = {title: lines for title, lines in CURVES.items() if lines.keys() & set(curves)}
    figure, axes = panels(len(shown))
    for panel, (title, lines) in zip(axes, shown.items(), strict=True):
        for position, column in enumerate(column for column in lines if column in curves):
            panel.plot(curves["epoch"], curves[column], label=lines[column], markersize=3, **series_style(position + 1))
        panel.set(title=title, xlabel="Epoch")
        tame_spikes(panel, curves.filter(list(lines)))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if len(lines) > 1:
            panel.legend(frameon=False)
    return figure


def confusion_figure(matrix: np.ndarray, classes: Sequence[str]) -> Figure:
    """Counts with the true class in rows, shaded by their share of the row."""
    side = 2.6 + 0.5 * len(classes)
    figure = Figure(figsize=(side, side), layout="constrained")
    _draw_confusion(figure.add_subplot(), np.asarray(matrix), classes)
    return figure


def confusions_figure(matrices: Mapping[str, np.ndarray], classes: Sequence[str]) -> Figure:
    """Titled confusion matrices side by side."""
    side = 1.7 + 0.4 * len(classes)
    figure, axes = panels(len(matrices), columns=max(int(13.5 / side), 1), width=side, height=side)
    for panel, (title, matrix) in zip(axes, matrices.items(), strict=True):
        _draw_confusion(panel, matrix, classes)
        panel.set_title(plain(title), fontsize=10)
        panel.grid(False)
    return figure


def _draw_confusion(panel: Axes, matrix: np.ndarray, classes: Sequence[str]) -> None:
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    edges = np.arange(len(classes) + 1) - 0.5
    panel.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    panel.invert_yaxis()
    for (row, column), count in np.ndenumerate(matrix):
        colour = "white" if shares[row, column] > 0.55 else "black"
        panel.text(column, row, f"{count:,.0f}", ha="center", va="center", color=colour, fontsize=9)
    names = [plain(name, 16) for name in classes]
    panel.set_xticks(range(len(names)), names, rotation=35, ha="right", rotation_mode="anchor")
    panel.set_yticks(range(len(names)), names)
    panel.set(xlabel="Predicted class", ylabel="True class", aspect="equal")
