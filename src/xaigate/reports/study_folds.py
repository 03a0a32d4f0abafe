"""The refined-LIME paper's comparison of networks: four scores by fold, and Mann-Whitney's test on F1."""

from itertools import combinations

import pandas as pd
from matplotlib.figure import Figure

from xaigate.plots.scores import folds_figure
from xaigate.reports.study_analysis import Analysis
from xaigate.reports.study_tables import Entry, Table
from xaigate.reports.study_words import ABSENT, number, p_value, score_title
from xaigate.stats.comparison import mann_whitney

SHOWN = ("accuracy", "precision", "recall", "f1")


def f1_tests(analysis: Analysis) -> pd.DataFrame:
    """For every pair of arms."""
    by_arm = dict(list(analysis.by_fold.groupby("arm", sort=False)["f1"]))
    rows = [
        (arm, other, first.mean(), second.mean(), *mann_whitney(first, second))
        for (arm, first), (other, second) in combinations(by_arm.items(), 2)
    ]
    return pd.DataFrame(rows, columns=["arm", "other", "f1", "other_f1", "U", "p"])


def fold_tables(analysis: Analysis) -> dict[str, list[Table]]:
    rows = [
        [
            Entry(f"{arm} against {other}"),
            *map(Entry, (number(first), number(second), f"{u:g}" if u >= 0 else ABSENT, p_value(p))),
        ]
        for arm, other, first, second, u, p in f1_tests(analysis).to_numpy()
    ]
    header = ["Arms", "Mean F1 of the first", "Of the second", "Mann-Whitney U", "p"]
    return {"f1_tests": [Table("F1", header, rows)] if rows else []}


def fold_figures(analysis: Analysis) -> dict[str, Figure]:
    if analysis.by_fold.empty:
        return {}
    tables = {score_title(score): analysis.by_fold.rename(columns={score: "value"}) for score in SHOWN}
    return {"folds": folds_figure(tables, analysis.results.arms)}
