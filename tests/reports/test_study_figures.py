"""The figures of one training run, which the study report builds on."""

import io

import numpy as np
import pandas as pd

from xaigate.plots.training import confusion_figure, curves_figure


def test_curves_show_the_columns_that_there_are():
    curves = pd.DataFrame({"epoch": [1, 2], "train_loss": [0.9, 0.5], "val_loss": [1.0, 0.7], "learning_rate": [2, 1]})
    drawn = {line.get_label(): list(line.get_ydata()) for panel in curves_figure(curves).axes for line in panel.lines}
    assert drawn == {"training": [0.9, 0.5], "validation": [1.0, 0.7], "learning rate": [2, 1]}


def test_the_confusion_matrix_has_true_classes_in_rows_and_takes_any_name():
    figure = confusion_figure(np.array([[5, 2], [0, 0]]), [r"$\bad{$", "normal"])
    figure.savefig(io.BytesIO())  # raises if a name is parsed as a formula
    (panel,) = figure.axes
    assert {text.get_position(): text.get_text() for text in panel.texts}[1, 0] == "2"
    assert (panel.get_ylabel(), panel.yaxis_inverted()) == ("True class", True)
