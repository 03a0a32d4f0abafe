"""From a study's per-image rows to its estimates and comparisons, as long tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaigate.metrics.registry import METRICS, load_metrics
from xaigate.reports.study_results import StudyResults
from xaigate.stats.classification import (
    answer_estimates,
    chance_scores,
    classification_estimates,
    classification_scores,
    confusion,
    subgroup_estimates,
)
from xaigate.stats.comparison import Comparison, Difference, compare_arms, corrected, mann_whitney, paired_difference
from xaigate.stats.intervals import estimate_mean

ESTIMATE = ["mean", "low", "high", "n"]
PREDICTION_COLUMNS = ["arm", "seed", "fold", "split", "image", "group", "label", "predicted"]
SCORE_COLUMNS = ["arm", "seed", "fold", "explainer", "image", "group", "label", "metric", "value", "chance", "reason"]
COMPARED = ("overlap", "lesion_lift", "fidelity")
CASCADE = re.compile(r"sanity_(?P<measure>ssim|rank)(?:_reseeded|/(?P<depth>\d+)_(?P<stage>.*))")
FOLD_SCORES = ["accuracy", "balanced_accuracy", "precision", "recall", "f1"]
MOST_SUBGROUPS = 12


class Aligned:
    """Per-image rows of several arms and seeds, laid over one list of images so that they pair up."""

    def __init__(self, rows: pd.DataFrame, arms: Sequence[str]) -> None:
        self.images = rows.drop_duplicates("image").set_index("image").sort_index()
        self.groups, self.labels = self.images["group"].to_numpy(), self.images["label"].to_numpy(int)
        by_arm = dict(list(rows.groupby("arm")))
        self.rows = {arm: by_arm[arm] for arm in arms if arm in by_arm}

    def values(self, arm: str, columns: str | list[str]) -> np.ndarray:
        """Seeds×images, or seeds×images×columns, with NaN where a seed has no row for an image."""
        rows = self.rows[arm]
        seeds, positions = np.unique(rows["seed"], return_inverse=True)
        found = rows[columns].to_numpy(float)
        table = np.full((len(seeds), len(self.images), *found.shape[1:]), np.nan)
        table[positions, self.images.index.get_indexer(rows["image"])] = found
        return table


class Analysis:
    """Everything is measured on the test split. Folds are pooled, so each seed scores each image once."""

    def __init__(self, results: StudyResults) -> None:
        self.results, self.classes = results, results.classes
        self.probabilities = [f"p{k}" for k in range(len(results.classes))]
        # A study in which every cell failed may have tables without columns.
        predictions = results.predictions if len(results.predictions) else pd.DataFrame(columns=PREDICTION_COLUMNS)
        tested = predictions[predictions["split"] == "test"]
        self.test = Aligned(tested.assign(correct=tested["label"] == tested["predicted"]), results.arms)
        self.scales = {
            scale.name: scale for metric in load_metrics(METRICS) for scale in metric.scales
        } | results.scales
        self.scores = results.scores.reindex(columns=[*SCORE_COLUMNS, "curve", "chance_curve"])
        self.sanity = self.distinct(results.sanity.reindex(columns=["arm", "seed", "fold", "explainer", "status"]))
        self.explained = {
            (str(explainer), str(metric)): Aligned(rows, results.arms)
            for (explainer, metric), rows in self.scores.groupby(["explainer", "metric"], sort=False)
        }
        self.seeds = {arm: rows["seed"].nunique() for arm, rows in self.test.rows.items()}
        self.n_folds = tested["fold"].nunique()

    @cached_property
    def summary(self) -> pd.DataFrame:
        rows = [*self._classification_rows(), *self._explanation_rows()]
        return pd.DataFrame(rows, columns=["arm", "explainer", "metric", "mean", "low", "high", "chance", "n"])

    def measured(self, metric: str, explainer: str | None = None) -> pd.DataFrame:
        """The summary's rows for one metric where it is defined: of one explainer, or of all the distinct ones."""
        rows = self.summary[(self.summary["metric"] == metric) & self.summary["mean"].notna()]
        return self.distinct(rows) if explainer is None else rows[rows["explainer"] == explainer]

    def distinct(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Without refined explainers whose plain one is there: they say nothing new of a model, and hide shortcuts."""
        return rows[~rows["explainer"].isin(self.results.refined)]

    @cached_property
    def comparisons(self) -> dict[tuple[str, str], Comparison]:
        """By (explainer, metric), balanced accuracy first."""
        found, test, baseline = {}, self.test, self.results.arms[0]
        if test.rows:
            correct = {arm: test.values(arm, "correct") for arm in test.rows}
            found["", "balanced_accuracy"] = compare_arms(correct, test.groups, test.labels, baseline=baseline)
        for metric in COMPARED:
            for explainer in self.measured(metric)["explainer"].unique():
                scores = self.explained[explainer, metric]
                values = {arm: scores.values(arm, "value") for arm in scores.rows}
                found[explainer, metric] = compare_arms(
                    values, scores.groups, None, self.scales[metric].bounds, baseline
                )
        return found

    def against_chance(self, explainer: str, metric: str) -> dict[str, Difference]:
        """Each arm's score minus its chance level, corrected over the arms."""
        scores, found = self.explained[explainer, metric], {}
        for arm in self.measured(metric, explainer)["arm"]:
            found[arm] = paired_difference(scores.values(arm, "value"), scores.values(arm, "chance"), scores.groups)
        return corrected(found)

    @cached_property
    def differences(self) -> pd.DataFrame:
        rows = [
            (arm, self.results.arms[0], *key, *asdict(d.estimate).values(), d.seeds, d.p, d.p_holm, d.clear)
            for key, comparison in self.comparisons.items()
            for arm, d in comparison.differences.items()
        ]
        columns = ["arm", "baseline", "explainer", "metric", *ESTIMATE, "seeds", "p", "p_holm", "clear"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def fidelity_by_class(self) -> pd.DataFrame:
        rows = []
        for arm, explainer in self.measured("fidelity")[["arm", "explainer"]].to_numpy():
            scores = self.explained[explainer, "fidelity"]
            values = scores.values(arm, "value")
            for k, name in enumerate(self.classes):
                members = scores.labels == k
                estimate = estimate_mean(
                    values[:, members], scores.groups[members], bounds=self.scales["fidelity"].bounds
                )
                rows.append({"arm": arm, "explainer": explainer, "class": name} | asdict(estimate))
        return pd.DataFrame(rows, columns=["arm", "explainer", "class", *ESTIMATE])

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        rows, test = [], self.test
        for column in test.images.filter(regex="^subgroup_"):
            names = test.images[column].astype("string").fillna("").replace("", "(not given)")
            names = names.where(names.isin(names.value_counts().index[:MOST_SUBGROUPS]), "(all others)")
            for arm in test.rows:
                probabilities, predicted = test.values(arm, self.probabilities), test.values(arm, "predicted")
                found = subgroup_estimates(test.labels, probabilities, self.classes, test.groups, names, predicted)
                rows += [
                    (column.removeprefix("subgroup_"), name, arm, metric, e.mean, e.low, e.high, e.n)
                    for name, estimates in found.items()
                    for metric, e in estimates.items()
                ]
        return pd.DataFrame(rows, columns=["subgroup", "value", "arm", "metric", *ESTIMATE])

    @cached_property
    def confusions(self) -> dict[str, np.ndarray]:
        """Summed over seeds."""
        return {arm: confusion(r["label"], r["predicted"], len(self.classes)) for arm, r in self.test.rows.items()}

    @cached_property
    def by_fold(self) -> pd.DataFrame:
        """FOLD_SCORES by arm and fold, averaged over seeds; empty without folds."""
        rows = []
        for arm, tested in self.test.rows.items() if self.n_folds > 1 else ():
            for (fold, _), run in tested.groupby(["fold", "seed"]):
                decisions = np.eye(len(self.classes))[run["predicted"].to_numpy(int)]
                rows.append({"arm": arm, "fold": fold} | classification_scores(run["label"], decisions, self.classes))
        table = pd.DataFrame(rows, columns=["arm", "fold", *FOLD_SCORES])
        return table.groupby(["arm", "fold"], sort=False, as_index=False).mean()

    @cached_property
    def folds(self) -> pd.DataFrame:
        """Balanced accuracy by arm and fold, averaged over seeds, with Mann-Whitney against the baseline."""
        if self.n_folds < 2:
            return pd.DataFrame()
        by_fold = self.by_fold.pivot(index="arm", columns="fold", values="balanced_accuracy")
        by_fold = by_fold.loc[list(self.test.rows)].add_prefix("fold ")
        baseline = by_fold.reindex(self.results.arms[:1])
        tests = [
            (np.nan, np.nan) if arm in baseline.index else mann_whitney(scores, baseline.iloc[0])
            for arm, scores in by_fold.iterrows()
        ]
        return by_fold.join(pd.DataFrame(tests, by_fold.index, ["U", "p"])).reset_index()

    @cached_property
    def stages(self) -> pd.DataFrame:
        """The sanity check's similarities with their chance band. Depth 0 is the trained model under another seed."""
        rows = []
        for row in self.distinct(self.summary).itertuples():
            if match := CASCADE.fullmatch(row.metric):
                scores = self.explained[row.explainer, row.metric]
                chance = estimate_mean(scores.values(row.arm, "chance"), scores.groups)
                band = np.nan_to_num([chance.low, chance.high], nan=chance.mean)
                place = match["measure"], int(match["depth"] or 0), match["stage"] or "re-seeded"
                rows.append((row.arm, row.explainer, *place, row.mean, row.low, row.high, row.n, *band))
        columns = ["arm", "explainer", "measure", "depth", "stage", *ESTIMATE, "chance_low", "chance_high"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def undefined(self) -> pd.DataFrame:
        """How many explanations have no score, and why."""
        rows = self.scores[self.scores["value"].isna()].fillna({"reason": ""})
        return rows.groupby(["explainer", "metric", "reason", "arm"], sort=False).size().reset_index(name="count")

    def _classification_rows(self) -> Iterator[dict[str, Any]]:
        test = self.test
        for arm, rows in test.rows.items():
            probabilities, predicted = test.values(arm, self.probabilities), test.values(arm, "predicted")
            estimates = classification_estimates(test.labels, probabilities, self.classes, test.groups, predicted)
            if "answered" in rows:
                estimates |= answer_estimates(test.labels, predicted, test.values(arm, "answered"), test.groups)
            chance = chance_scores(rows["label"], self.classes)
            for metric, estimate in estimates.items():
                yield {"arm": arm, "explainer": "", "metric": metric, "chance": chance.get(metric)} | asdict(estimate)

    def _explanation_rows(self) -> Iterator[dict[str, Any]]:
        for (explainer, metric), scores in self.explained.items():
            bounds = (-np.inf, 1.0) if CASCADE.fullmatch(metric) else None
            if metric in self.scales:
                bounds = self.scales[metric].bounds
            for arm, rows in scores.rows.items():
                estimate = estimate_mean(scores.values(arm, "value"), scores.groups, bounds=bounds)
                chance = rows["chance"][rows["value"].notna()].astype(float).mean()
                yield {"arm": arm, "explainer": explainer, "metric": metric, "chance": chance} | asdict(estimate)
