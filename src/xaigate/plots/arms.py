"""Figures that set a study's arms side by side. An arm has the same colour and marker in all of them.

Each takes one titled table for each panel, and `arms`, the study's arms in order.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from xaigate.plots.style import CHANCE, panels, plain, series_style, tame_spikes

Panels = Mapping[str, pd.DataFrame]
REFERENCES: dict[str, tuple[str, dict[str, Any]]] = {
    "chance": ("chance", {"marker": "|", "color": "black", "markersize": 13}),
    "centre": ("image-blind centre prior", {"marker": "x", "color": "#777777", "markersize": 6}),
}


def intervals_figure(tables: Panels, arms: Sequence[str], *, columns: int = 3, line: float | None = None) -> Figure:
    """A dot with its interval for each arm. Tables hold arm, mean, low, high and perhaps the REFERENCES."""
    shown = [arm for arm in arms if any((table["arm"] == arm).any() for table in tables.values())]
    figure, axes = panels(len(tables), columns=columns, width=12 / columns, height=1.0 + 0.28 * len(shown))
    keys: dict[str, Artist] = {}
    for index, (panel, (title, table)) in enumerate(zip(axes, tables.items(), strict=True)):
        rows = [shown.index(arm) for arm in table["arm"]]
        for row, (arm, mean, low, high) in zip(rows, table[["arm", "mean", "low", "high"]].to_numpy(), strict=True):
            style = series_style(arms.index(arm))
            panel.plot([low, high], [row, row], color=style["color"], linewidth=2)
            panel.plot(mean, row, **style)
        for column, (label, look) in REFERENCES.items():
            if column in table and table[column].notna().any():
                (keys[label],) = panel.plot(table[column], rows, linestyle="none", **look)
        if line is not None:
            panel.axvline(line, color="black", linewidth=0.8)
        panel.set_yticks(range(len(shown)), [plain(arm) if index % columns == 0 else "" for arm in shown])
        panel.set_ylim(len(shown) - 0.4, -0.6)
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        panel.set_title(plain(title, 40), fontsize=10)
    add_legend(figure, keys)
    return figure


def learning_figure(tables: Panels, arms: Sequence[str]) -> Figure:
    """Each arm's mean over its training runs, with their range shaded. Tables hold arm, epoch and value."""
    figure, axes = panels(len(tables), columns=2, width=5.6, height=3.0)
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        for arm, rows in table.groupby("arm", sort=False):
            curve, style = rows.groupby("epoch")["value"].agg(["mean", "min", "max"]), series_style(arms.index(arm))
            panel.fill_between(curve.index, curve["min"], curve["max"], color=style["color"], alpha=0.1, linewidth=0)
            panel.plot(curve.index, curve["mean"], markevery=max(len(curve) // 8, 1), markersize=4, **style)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        panel.set_xlabel("Epoch", fontsize=9)
        tame_spikes(panel, table["value"])
        panel.set_title(title, fontsize=10)
    add_legend(figure, arm_keys(tables, arms))
    return figure


def stages_figure(tables: Panels, arms: Sequence[str]) -> Figure:
    """Similarity along the randomisation cascade. Tables hold arm, depth, stage, mean, low, high, chance_low/high."""
    figure, axes = panels(len(tables), columns=2, width=5.6, height=3.2)
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        stages = table.groupby("depth").agg(
            name=("stage", "first"), low=("chance_low", "min"), high=("chance_high", "max")
        )
        # Steps, so that a cascade of one stage still has a band, and an edge, so that an exact chance level does.
        edges = (stages.index.to_numpy()[:, None] + [-0.5, 0.5]).ravel()
        panel.fill_between(edges, stages["low"].repeat(2), stages["high"].repeat(2), color=CHANCE, alpha=0.35)
        by_arm = table.sort_values("depth").groupby("arm", sort=False)
        for index, (arm, rows) in enumerate(by_arm):
            style, x = series_style(arms.index(arm)), rows["depth"] + 0.35 * ((index + 0.5) / len(by_arm) - 0.5)
            panel.vlines(x, rows["low"], rows["high"], color=style["color"], linewidth=1, alpha=0.6)
            panel.plot(x, rows["mean"], markersize=4, linewidth=1.2, **style)
        names = [plain(name, 14) for name in stages["name"]]
        panel.set_xticks(stages.index, names, rotation=25, ha="right", rotation_mode="anchor")
        panel.set_title(plain(title, 60), fontsize=10)
    add_legend(figure, arm_keys(tables, arms) | {"chance (shuffled maps)": Patch(color=CHANCE, alpha=0.35)})
    return figure


def trade_off_figure(tables: Panels, arms: Sequence[str], across: str) -> Figure:
    """One score against another. Tables hold arm, and mean, low and high ending in _x and in _y."""
    figure, axes = panels(len(tables), width=4.0, height=3.2)
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        for row in table.itertuples():
            style = series_style(arms.index(row.arm))
            x, y = [row.low_x, row.high_x, np.nan, row.mean_x, row.mean_x], [*[row.mean_y] * 3, row.low_y, row.high_y]
            panel.plot(x, y, color=style["color"], linewidth=1, alpha=0.55)
            panel.plot(row.mean_x, row.mean_y, markersize=7, zorder=3, **style)
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        panel.set_xlabel(across, fontsize=9)
        panel.set_ylabel(plain(title, 40), fontsize=9)
    add_legend(figure, arm_keys(tables, arms))
    return figure


def arm_keys(tables: Panels, arms: Sequence[str]) -> dict[str, Artist]:
    shown = {arm for table in tables.values() for arm in table["arm"]}
    return {plain(arm): Line2D([], [], **series_style(index)) for index, arm in enumerate(arms) if arm in shown}


def add_legend(figure: Figure, keys: Mapping[str, Artist]) -> None:
    if not keys:
        return
    entry_width = 0.65 + 0.07 * max(len(line) for label in keys for line in label.splitlines())
    columns = max(int(figure.get_figwidth() / entry_width), 1)
    figure.set_figheight(figure.get_figheight() + 0.25 * -(-len(keys) // columns))
    figure.legend(list(keys.values()), list(keys), loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
