"""Explanation scores as curves and by the number of segments. Tables and series are styled as in `arms`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from xaigate.plots.arms import REFERENCES, Panels, add_legend, arm_keys
from xaigate.plots.style import CHANCE, panels, plain, series_style


def curves_figure(tables: Panels, arms: Sequence[str]) -> Figure:
    """Deletion and insertion side by side. Tables hold arm, share, probability and random."""
    figure, axes = panels(len(tables), columns=2, width=5.6, height=2.9)
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        for arm, rows in table.groupby("arm", sort=False):
            style = series_style(arms.index(arm))
            panel.plot(rows["share"], rows["probability"], markevery=2, markersize=4, **style)
            panel.plot(rows["share"], rows["random"], color=style["color"], linestyle=":", linewidth=1.2)
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.set_xlabel("Share of the image", fontsize=9)
        panel.set_ylabel("Probability of the true class", fontsize=9)
        panel.set_title(plain(title, 60), fontsize=10)
    add_legend(figure, arm_keys(tables, arms) | {"random order": Line2D([], [], color=CHANCE, linestyle=":")})
    return figure


def coverage_figure(tables: Panels, explainers: Sequence[str], covered: str) -> Figure:
    """Mean, interval and chance by the number of segments. Tables hold explainer, top, mean, low, high and chance."""
    figure, axes = _coverage_panels(len(tables))
    chance: dict[str, Any] = REFERENCES["chance"][1] | {"marker": "_", "markersize": 9, "linestyle": "none"}
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        for explainer, rows in table.groupby("explainer", sort=False):
            x, style = rows["top"] + _offset(explainer, explainers), _dot(explainer, explainers)
            panel.vlines(x, rows["low"], rows["high"], color=style["color"], linewidth=2)
            panel.plot(x, rows["mean"], **style)
            panel.plot(x, rows["chance"], **chance)
        _label_coverage(panel, title, table["top"].unique(), covered)
    add_legend(figure, _explainer_keys(explainers) | {"chance": Line2D([], [], **chance)})
    return figure


def coverage_spread_figure(tables: Panels, explainers: Sequence[str], covered: str) -> Figure:
    """Box plots over images. Tables hold explainer, top and value."""
    figure, axes = _coverage_panels(len(tables))
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        for (explainer, top), rows in table.groupby(["explainer", "top"], sort=False):
            style = _dot(explainer, explainers)
            line = {"color": style["color"]}
            panel.boxplot(
                rows["value"],
                positions=[top + _offset(explainer, explainers)],
                widths=1.1 / len(explainers),
                showmeans=True,
                meanprops={"marker": style["marker"], "mfc": style["color"], "mec": style["color"], "ms": 4},
                flierprops={"marker": ".", "mec": style["color"], "ms": 3},
                boxprops=line,
                whiskerprops=line,
                capprops=line,
                medianprops=line,
            )
        _label_coverage(panel, title, table["top"].unique(), covered)
    add_legend(figure, _explainer_keys(explainers))
    return figure


def folds_figure(tables: Panels, arms: Sequence[str]) -> Figure:
    """A score in each fold. Tables hold arm, fold and value."""
    figure, axes = panels(len(tables), columns=2, width=5.6, height=2.5)
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        for arm, rows in table.groupby("arm", sort=False):
            style = _dot(arm, arms)
            panel.plot(rows["fold"] + _offset(arm, arms) / 4, rows["value"], **style)
            panel.axhline(rows["value"].mean(), color=style["color"], linewidth=0.8, linestyle="--")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.set_xlabel("Fold", fontsize=9)
        panel.set_title(title, fontsize=10)
    add_legend(figure, arm_keys(tables, arms) | {"mean": Line2D([], [], color=CHANCE, linestyle="--")})
    return figure


def _dot(name: str, names: Sequence[str]) -> dict[str, Any]:
    return series_style(names.index(name)) | {"linestyle": "none"}


def _offset(name: str, names: Sequence[str]) -> float:
    return 1.5 * ((names.index(name) + 0.5) / len(names) - 0.5)


def _coverage_panels(count: int) -> tuple[Figure, list[Axes]]:
    figure, axes = panels(count, width=5.6 if count < 3 else 3.9, height=3.2)
    for panel in axes[1:]:
        panel.sharey(axes[0])
    return figure, axes


def _label_coverage(panel: Axes, title: str, tops: np.ndarray, covered: str) -> None:
    panel.set_xticks(tops, [f"top {top}" for top in tops])
    panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panel.set_ylabel(f"Share of the {covered} covered", fontsize=9)
    panel.set_title(plain(title, 40), fontsize=10)


def _explainer_keys(explainers: Sequence[str]) -> dict[str, Artist]:
    return {plain(name): Line2D([], [], **_dot(name, explainers)) for name in explainers}
