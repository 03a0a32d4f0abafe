"""The study report's figures and its sheets of pictures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from xaigate.plots.arms import intervals_figure, learning_figure, stages_figure, trade_off_figure
from xaigate.plots.training import confusions_figure
from xaigate.reports.study_analysis import Analysis
from xaigate.reports.study_results import Captioned, GalleryCase, StudyResults
from xaigate.reports.study_words import explainer_name, listing, score_title

CURVES = {
    "val_loss": "Validation loss",
    "val_accuracy": "Validation accuracy",
    "train_loss": "Training loss",
    "val_balanced_accuracy": "Validation balanced accuracy",
}
MEASURES = {"ssim": "SSIM", "rank": "rank correlation"}


@dataclass(frozen=True)
class Sheet:
    """Named rows of captioned pictures. None leaves a gap."""

    title: str
    rows: list[tuple[str, list[tuple[str, np.ndarray | None]]]]


def study_figures(analysis: Analysis) -> dict[str, Figure]:
    """By file name, leaving out those with nothing to show."""
    arms, figures = analysis.results.arms, {}
    differences = analysis.differences.groupby(["metric", "explainer"], sort=False)
    if tables := {score_title(*score): rows for score, rows in differences}:
        figures["differences"] = intervals_figure(tables, arms, line=0)
    if analysis.confusions:
        figures["confusion"] = confusions_figure(analysis.confusions, analysis.classes)
    curves = analysis.results.curves
    if tables := {title: curves.assign(value=curves[c]) for c, title in CURVES.items() if len(curves) and c in curves}:
        figures["learning_curves"] = learning_figure(tables, arms)
    if tables := _stage_panels(analysis.stages):
        figures["sanity_by_stage"] = stages_figure(tables, arms)
    if tables := _overlap_panels(analysis):
        figures["overlap"] = intervals_figure(tables, arms, columns=2)
    if len(analysis.seeds) > 1 and (tables := _trade_off_panels(analysis)):
        figures["accuracy_against_explanations"] = trade_off_figure(tables, arms, "Balanced accuracy")
    return figures


def _stage_panels(stages: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Arms share a panel only where their networks have the same stages."""
    panels = {}
    for explainer, rows in stages.groupby("explainer", sort=False):
        networks: dict[frozenset[tuple[int, str]], list[str]] = {}
        for arm, own in rows.groupby("arm", sort=False):
            networks.setdefault(frozenset(zip(own["depth"], own["stage"], strict=True)), []).append(arm)
        for arms in networks.values():
            for measure, table in rows[rows["arm"].isin(arms)].groupby("measure", sort=False):
                whose = f": {listing(arms)}" if len(networks) > 1 else ""
                panels[f"{explainer_name(explainer)}, {MEASURES[measure]}{whose}"] = table
    return panels


def _overlap_panels(analysis: Analysis) -> dict[str, pd.DataFrame]:
    panels = {}
    for explainer, overlap in analysis.measured("overlap").groupby("explainer", sort=False):
        centre = analysis.measured("overlap_centre", explainer).set_index("arm")["mean"]
        panels[score_title("overlap", explainer)] = overlap.assign(centre=overlap["arm"].map(centre))
        panels[score_title("lesion_lift", explainer)] = analysis.measured("lesion_lift", explainer)
    return panels


def _trade_off_panels(analysis: Analysis) -> dict[str, pd.DataFrame]:
    accuracy = analysis.measured("balanced_accuracy")
    return {
        score_title(metric, explainer): accuracy.merge(rows, on="arm")
        for metric in ("overlap", "fidelity")
        for explainer, rows in analysis.measured(metric).groupby("explainer", sort=False)
    }


def study_sheets(results: StudyResults) -> dict[str, list[Sheet]]:
    """By section of the page."""
    panels = [
        (
            f"{panel.arm}\n{panel.label}, image {panel.image_id[:8]}",
            [("segments", panel.segments), ("heat map", panel.heat_map), ("top regions", panel.top_regions)]
            + ([] if panel.marks is None else [("annotated lesion", panel.marks)]),
        )
        for panel in results.lime_panels
    ]
    augmented = [(name, [("", picture) for picture in pictures]) for name, pictures in results.augmented.items()]
    return {
        "strips": _sheet_for_each_explainer(results.strips, results.arms),
        "mean_maps": _sheet_for_each_explainer(results.mean_maps, results.arms),
        "refinements": [Sheet("", [(name, [*row]) for name, row in results.refinements])]
        if results.refinements
        else [],
        "gallery": [_gallery_sheet(case, results.arms) for case in results.gallery],
        "lime_panels": [Sheet("", [(name, [*pictures]) for name, pictures in panels])] if panels else [],
        "augmented": [Sheet("", [(name, [*pictures]) for name, pictures in augmented])] if augmented else [],
    }


def _sheet_for_each_explainer(pictures: Mapping[tuple[str, str], Captioned], arms: Sequence[str]) -> list[Sheet]:
    return [
        Sheet(explainer_name(name), [(arm, [*pictures[arm, name]]) for arm in arms if (arm, name) in pictures])
        for name in _explainers(pictures)
    ]


def _gallery_sheet(case: GalleryCase, arms: Iterable[str]) -> Sheet:
    shown = [arm for arm in arms if arm in {name for name, _ in case.overlays}]
    rows = [
        (explainer_name(name), [("image", case.image), *((arm, case.overlays.get((arm, name))) for arm in shown)])
        for name in _explainers(case.overlays)
    ]
    if len(shown) == 1:
        maps = [(explainer_name(name), picture) for (_, name), picture in case.overlays.items()]
        rows = [(shown[0], [("image", case.image), *maps])]
    title = f"{case.label}, image {case.image_id[:8]}" + (f": {case.note}" if case.note else "")
    return Sheet(title, rows or [("", [("image", case.image)])])


def _explainers(cells: Iterable[tuple[str, str]]) -> list[str]:
    return list(dict.fromkeys(explainer for _, explainer in cells))
