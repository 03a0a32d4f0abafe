"""The study report's tables, as text ready for the page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from xaigate.reports.study_analysis import Analysis
from xaigate.reports.study_words import ABSENT, counted, explainer_name, interval, number, p_value, score_title
from xaigate.stats.classification import ANSWER_SCORES, SCORES
from xaigate.stats.comparison import MIN_SEEDS

# A class's accuracy is its recall, and the balanced accuracy of one class says little.
CLASS_SCORES = [metric for metric in SCORES if metric not in ("accuracy", "balanced_accuracy")]
OVERALL_SCORES = [metric for metric in CLASS_SCORES if metric not in ("one_vs_rest_accuracy", "auc80")]
SUBGROUP_SCORES = ("accuracy", "balanced_accuracy", "f1", "specificity", "auc", "calibration_error")


@dataclass(frozen=True)
class Entry:
    text: str = ABSENT
    detail: str = ""  # small print beneath
    tone: str = ""  # a class in the page's style sheet; the text never leaves a verdict to colour alone


@dataclass(frozen=True)
class Table:
    """The first entry of each row names it."""

    title: str
    header: list[str]
    rows: list[list[Entry]]


def study_tables(analysis: Analysis) -> dict[str, list[Table]]:
    """By section of the page. A section with nothing to show has no tables."""
    summary, classes = analysis.summary, analysis.classes
    classification = summary[summary["explainer"] == ""]
    headline = {f"accuracy/{name}": name for name in classes} | _titles("accuracy", "balanced_accuracy", "f1")
    sections = {
        "accuracy": [_estimates("", classification, headline, _winners(analysis, ""))],
        "fidelity": [_fidelity(analysis, name) for name in analysis.measured("fidelity")["explainer"].unique()],
        "differences": [_differences(analysis)],
        "overall": [_estimates("", classification, _titles(*OVERALL_SCORES))],
        "classes": [_by_class(str(arm), rows, classes) for arm, rows in classification.groupby("arm", sort=False)],
        "unknown": [_estimates("", classification, _titles(*ANSWER_SCORES))],
        "subgroups": [
            _estimates(f"{subgroup}: {value} ({counted(rows['n'].max(), 'image')})", rows, _titles(*SUBGROUP_SCORES))
            for (subgroup, value), rows in analysis.subgroups.groupby(["subgroup", "value"])
        ],
        "folds": [_folds(analysis.folds)],
        "sanity": [_sanity(analysis)],
        "overlap": [_overlap(analysis, name) for name in analysis.measured("overlap")["explainer"].unique()],
        "undefined": [_undefined(analysis.undefined)],
    }
    return {section: [table for table in tables if table.rows] for section, tables in sections.items()}


def _titles(*metrics: str) -> dict[str, str]:
    return {metric: score_title(metric) for metric in metrics}


def _winners(analysis: Analysis, explainer: str) -> dict[str, str | None]:
    return {metric: found.winner for (name, metric), found in analysis.comparisons.items() if name == explainer}


def _estimates(
    title: str, estimates: pd.DataFrame, columns: Mapping[str, str], winners: Mapping[str, str | None] | None = None
) -> Table:
    """Arms by metrics, and a last row of chance levels where there are any."""
    shown = estimates[estimates["metric"].isin(list(columns))]
    entries = {}
    for row in shown[shown["mean"].notna()].itertuples():
        won = (winners or {}).get(row.metric) == row.arm
        text = number(row.mean) + (" ★" if won else "")
        entries[row.arm, row.metric] = Entry(text, interval(row.low, row.high), "pass" if won else "")
    rows = [[Entry(arm), *(entries.get((arm, m), Entry()) for m in columns)] for arm in shown["arm"].unique()]
    if "chance" in shown and shown["chance"].notna().any():
        chance = shown.groupby("metric")["chance"].mean().reindex(list(columns))
        rows.append([Entry(text, tone="muted") for text in ["by chance", *map(number, chance)]])
    return Table(title, ["Arm", *columns.values()], rows)


def _by_class(arm: str, estimates: pd.DataFrame, classes: Sequence[str]) -> Table:
    """Scores by classes, as the ABELE paper's Table 1 has them."""
    known = estimates[estimates["mean"].notna()]
    entries = {row.metric: Entry(number(row.mean), interval(row.low, row.high)) for row in known.itertuples()}
    rows = [
        [Entry(score_title(metric)), *(entries.get(f"{metric}/{name}", Entry()) for name in classes)]
        for metric in CLASS_SCORES
    ]
    return Table(arm, ["Score", *classes], rows)


def _fidelity(analysis: Analysis, explainer: str) -> Table:
    by_class = analysis.fidelity_by_class.assign(metric=lambda rows: "fidelity/" + rows["class"])
    rows = pd.concat([analysis.summary, by_class])
    columns = {f"fidelity/{name}": name for name in analysis.classes}
    columns |= {"fidelity": "All images", "fidelity_heldout": "Held out"}
    title = _explained_title(analysis, explainer, "fidelity")
    return _estimates(title, rows[rows["explainer"] == explainer], columns, _winners(analysis, explainer))


def _overlap(analysis: Analysis, explainer: str) -> Table:
    rows = analysis.summary[analysis.summary["explainer"] == explainer]
    title = _explained_title(analysis, explainer, "overlap")
    return _estimates(title, rows, _titles("overlap", "overlap_centre", "lesion_lift"), _winners(analysis, explainer))


def _explained_title(analysis: Analysis, explainer: str, metric: str) -> str:
    return f"{explainer_name(explainer)}, {counted(analysis.measured(metric, explainer)['n'].max(), 'image')}"


def _differences(analysis: Analysis) -> Table:
    differences = analysis.differences
    scores = list(dict.fromkeys(zip(differences["metric"], differences["explainer"], strict=True)))
    entries = {(row.arm, row.metric, row.explainer): _difference(row) for row in differences.itertuples()}
    rows = [
        [Entry(arm), *(entries.get((arm, *score), Entry()) for score in scores)] for arm in differences["arm"].unique()
    ]
    return Table("", ["Arm", *(score_title(*score) for score in scores)], rows)


def _difference(row: Any) -> Entry:
    verdict, tone = ("better", "pass") if row.mean > 0 else ("worse", "fail")
    text = number(row.mean, signed=True) + (f" {verdict}" if row.clear else "")
    caveat = ", one seed" if row.seeds < MIN_SEEDS else ""
    return Entry(text, f"{interval(row.low, row.high)}\np: {p_value(row.p_holm)}{caveat}", tone if row.clear else "")


def _folds(folds: pd.DataFrame) -> Table:
    rows = [
        [
            Entry(arm),
            *(Entry(number(score)) for score in scores),
            Entry(f"{u:g}" if u >= 0 else ABSENT),
            Entry(p_value(p)),
        ]
        for arm, *scores, u, p in folds.to_numpy()
    ]
    return Table("", ["Arm", *(name.capitalize() for name in folds.columns[1:-2]), "Mann-Whitney U", "p"], rows)


def _sanity(analysis: Analysis) -> Table:
    entries = {}
    for key, rows in analysis.sanity.groupby(["arm", "explainer"]):
        counts = rows["status"].value_counts()
        worst = next(status for status in ("fail", "inconclusive", "pass") if status in counts)
        detail = f"{counts[worst]} of {counted(len(rows), 'model')}"
        entries[key] = Entry(worst, detail, "warn" if worst == "inconclusive" else worst)
    explainers = analysis.sanity["explainer"].unique()
    arms = [arm for arm in analysis.results.arms if arm in set(analysis.sanity["arm"])]
    table = [[Entry(arm), *(entries.get((arm, name), Entry()) for name in explainers)] for arm in arms]
    return Table("", ["Arm", *map(explainer_name, explainers)], table)


def _undefined(undefined: pd.DataFrame) -> Table:
    totals = undefined.groupby(["explainer", "metric", "reason"], sort=False)["count"].sum()
    rows = [
        [Entry(score_title(metric, explainer)), Entry(reason), Entry(f"{count:,}")]
        for (explainer, metric, reason), count in totals.items()
    ]
    return Table("", ["Score", "Reason", "Explanations, over all arms and seeds"], rows)
