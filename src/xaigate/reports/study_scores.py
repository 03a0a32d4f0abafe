"""The report's sections on faithfulness, localisation, segment coverage and any further metric."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from xaigate.metrics.coverage import PAPERS_TOP, TOPS
from xaigate.plots.scores import coverage_figure, coverage_spread_figure, curves_figure
from xaigate.reports.study_analysis import ESTIMATE, Aligned, Analysis
from xaigate.reports.study_tables import Entry, Table
from xaigate.reports.study_words import explainer_name, interval, listing, number, p_value, quoted, score_title
from xaigate.stats.comparison import Difference, corrected, paired_difference
from xaigate.stats.intervals import ALPHA

CURVES = {"deletion_auc": "deletion", "insertion_auc": "insertion"}
LOCALISATION = [[f"{kind}_{name}" for name in ("lift", "iou", "pointing", "mass")] for kind in ("lesion", "organ")]
COVERAGE = {
    top: [f"{name}_top{top}" for name in ("lesion_coverage", "lesion_coverage_lift", "organ_coverage")] for top in TOPS
}
SHOWN_ELSEWHERE = ("fidelity", "fidelity_heldout", "overlap", "overlap_centre")


def score_tables(analysis: Analysis) -> dict[str, list[Table]]:
    """By section of the page. A refined explainer that has its plain one beside it appears under coverage only."""
    placed = [*SHOWN_ELSEWHERE, *CURVES, "removed_weight", *np.ravel(LOCALISATION), *np.ravel([*COVERAGE.values()])]
    further = [name for name in analysis.scales if name not in placed]
    distinct = analysis.distinct(analysis.summary)
    localised = distinct[distinct["metric"].str.endswith("_mass")]["mean"].notna().any()
    sections = {
        "faithfulness": [_table(analysis, distinct, list(CURVES)), _between_explainers(analysis)],
        "localisation": [_table(analysis, distinct, metrics) for metrics in LOCALISATION if localised],
        "coverage": [_table(analysis, analysis.summary, [*COVERAGE[PAPERS_TOP], "removed_weight"])],
        "gains": [_gains(analysis)],
        "coverage_rest": [_table(analysis, analysis.summary, COVERAGE[top]) for top in TOPS if top != PAPERS_TOP],
        "further": [_table(analysis, analysis.summary, further)],
    }
    return {section: [table for table in tables if table.rows] for section, tables in sections.items()}


def _table(analysis: Analysis, summary: pd.DataFrame, metrics: Sequence[str]) -> Table:
    known = summary[summary["metric"].isin(metrics) & summary["mean"].notna() & (summary["explainer"] != "")]
    metrics = [metric for metric in metrics if metric in set(known["metric"])]
    rows = []
    for (explainer, arm), found in known.groupby(["explainer", "arm"], sort=False):
        entries = {
            row.metric: Entry(
                number(row.mean), f"{interval(row.low, row.high)}\nchance {number(row.chance)}, n {row.n}"
            )
            for row in found.itertuples()
        }
        rows.append([Entry(f"{explainer_name(explainer)}, {arm}"), *(entries.get(name, Entry()) for name in metrics)])
    arrows = {"higher": " ↑", "lower": " ↓", "neither": ""}
    return Table("", ["Explainer, arm", *(score_title(m) + arrows[analysis.scales[m].better] for m in metrics)], rows)


def _gains(analysis: Analysis) -> Table:
    rows = [
        [
            Entry(f"{explainer_name(row.explainer)}, {row.arm}"),
            Entry(number(row.mean, signed=True), interval(row.low, row.high)),
            Entry(p_value(row.p_holm)),
        ]
        for row in refinement_gains(analysis).itertuples()
    ]
    return Table("Refined minus plain", ["Explainer, arm", score_title(COVERAGE[PAPERS_TOP][0]), "p (Holm)"], rows)


def _between_explainers(analysis: Analysis) -> Table:
    found, columns = explainer_differences(analysis), list(product(CURVES, ("value", "margin")))
    entries = {
        (row.arm, row.explainer, row.other, row.metric, row.of): Entry(
            number(row.mean, signed=True), f"{interval(row.low, row.high)}\np: {p_value(row.p_holm)}"
        )
        for row in found.itertuples()
    }
    rows = [
        [
            Entry(f"{explainer_name(explainer)} minus {explainer_name(other)}, {arm}"),
            *(entries.get((arm, explainer, other, *column), Entry()) for column in columns),
        ]
        for arm, explainer, other in dict.fromkeys(key[:3] for key in entries)
    ]
    titles = [
        score_title(metric) if of == "value" else f"{CURVES[metric].capitalize()} margin" for metric, of in columns
    ]
    return Table("One explainer against another", ["Explainers, arm", *titles], rows)


def explainer_differences(analysis: Analysis) -> pd.DataFrame:
    """In deletion and insertion, on the same images and models; each score is corrected as one family.

    Fine maps and coarse ones differ by chance alone, so their margins over their own chance levels are compared too.
    """
    rows = []
    for metric, of in product(CURVES, ("value", "margin")):
        found = {
            (arm, first, second): _gain(analysis, arm, (first, metric), (second, metric), margins=of == "margin")
            for arm, scores in analysis.measured(metric).groupby("arm", sort=False)
            for first, second in combinations(scores["explainer"], 2)
        }
        rows += [(metric, of, *row) for row in _corrected_rows(found)]
    return pd.DataFrame(rows, columns=["metric", "of", "arm", "explainer", "other", *ESTIMATE, "p_holm"])


def mean_curves(analysis: Analysis) -> pd.DataFrame:
    """Deletion and insertion, averaged over images and replicates."""
    scores = analysis.scores[analysis.scores["metric"].isin(CURVES)].dropna(subset="curve")
    rows = []
    for (explainer, metric, arm), found in scores.groupby(["explainer", "metric", "arm"], sort=False):
        by_map, by_chance = (np.stack(found[column]).mean(axis=0) for column in ("curve", "chance_curve"))
        points = zip(np.linspace(0, 1, len(by_map)), by_map, by_chance, strict=True)
        rows += [(arm, explainer, CURVES[metric], *point) for point in points]
    return pd.DataFrame(rows, columns=["arm", "explainer", "curve", "share", "probability", "random"])


def score_figures(analysis: Analysis) -> dict[str, Figure]:
    """By file name, leaving out those with nothing to show."""
    figures, curves = {}, analysis.distinct(mean_curves(analysis))
    if len(curves):
        figures["deletion_and_insertion"] = _curves_figure(curves, analysis.results.arms)
    for kind, rows, draw in (
        ("lesion", analysis.summary.dropna(subset="mean"), coverage_figure),
        ("organ", analysis.scores.dropna(subset="value"), coverage_spread_figure),
    ):
        rows = rows.assign(top=rows["metric"].map({f"{kind}_coverage_top{top}": top for top in TOPS}))
        rows = rows.dropna(subset="top").astype({"top": int})
        if len(rows):
            rows["explainer"] = rows["explainer"].map(explainer_name)
            by_arm = dict(list(rows.groupby("arm", sort=False)))
            figures[f"{kind}_coverage"] = draw(by_arm, list(rows["explainer"].unique()), kind)
    return figures


def _curves_figure(curves: pd.DataFrame, arms: Sequence[str]) -> Figure:
    """Arms share a panel; where there is only one, explainers do."""
    names = curves["explainer"].map(explainer_name)
    if len(arms) == 1:
        panels = curves.assign(arm=names).groupby(curves["curve"].str.capitalize(), sort=False)
        return curves_figure(dict(list(panels)), list(names.unique()))
    return curves_figure(dict(list(curves.groupby(names + ", " + curves["curve"], sort=False))), arms)


def refinement_gains(analysis: Analysis) -> pd.DataFrame:
    """Refined minus plain coverage of the lesion, on the same images and models; corrected as one family."""
    metric, found = COVERAGE[PAPERS_TOP][0], {}
    for explainer, plain in analysis.results.refined.items():
        for arm in analysis.measured(metric, explainer)["arm"]:
            if arm in set(analysis.measured(metric, plain)["arm"]):
                found[explainer, arm] = _gain(analysis, arm, (explainer, metric), (plain, metric))
    return pd.DataFrame(_corrected_rows(found), columns=["explainer", "arm", *ESTIMATE, "p_holm"])


def _corrected_rows(found: Mapping[Any, Difference]) -> list[tuple[Any, ...]]:
    adjusted = corrected({str(key): difference for key, difference in found.items()}).values()
    return [(*key, *vars(gain.estimate).values(), gain.p_holm) for key, gain in zip(found, adjusted, strict=True)]


def _gain(analysis: Analysis, arm: str, *scores: tuple[str, str], margins: bool = False) -> Difference:
    """Both maps come from one model, so seeds pair up here, unlike those of two arms."""
    keys = ["arm", "seed", "image"]
    first, second = (analysis.explained[score].rows[arm] for score in scores)
    if margins:
        first, second = (rows.assign(value=rows["value"] - rows["chance"]) for rows in (first, second))
    paired = Aligned(first.merge(second[[*keys, "value"]], on=keys, suffixes=("", "_plain")), [arm])
    gains = paired.values(arm, "value") - paired.values(arm, "value_plain")
    return paired_difference(gains, 0 * gains, paired.groups)


def _explainer_findings(analysis: Analysis) -> Iterator[str]:
    """A study of one arm is about its explainers."""
    margins = explainer_differences(analysis).query("of == 'margin'")
    for metric, rows in margins.groupby("metric", sort=False) if len(analysis.results.arms) == 1 else ():
        sign, clear = 1 if analysis.scales[metric].better == "higher" else -1, rows[rows["p_holm"] < ALPHA]
        wins = [
            " beats ".join(map(explainer_name, (row.explainer, row.other)[:: sign if row.mean > 0 else -sign]))
            for row in clear.itertuples()
        ]
        scores = analysis.measured(metric)
        figures = (
            f"{number(s.mean)} for {explainer_name(s.explainer)} (chance {number(s.chance)})"
            for s in scores.itertuples()
        )
        yield (
            f"{score_title(metric)} is {listing(figures)}. By the margin over chance, "
            f"{listing(wins) if wins else 'no explainer clearly beats another'}."
        )


def score_findings(analysis: Analysis) -> Iterator[str]:
    """Sentences for the report's answer."""
    like_chance = []
    for explainer in analysis.measured("deletion_auc")["explainer"].unique():
        arms = analysis.against_chance(explainer, "deletion_auc")
        faithful = [arm for arm, found in arms.items() if found.p_holm < ALPHA and found.estimate.mean < 0]
        name = explainer_name(explainer)
        if faithful:
            whom = "every arm" if len(faithful) == len(arms) > 1 else quoted(*faithful)
            yield f"Hiding what {name} ranks first lowers the output faster than a random order for {whom}."
        else:
            like_chance.append(name)
    if like_chance:
        verb = "ranks" if len(like_chance) == 1 else "rank"
        yield f"Hiding what {listing(like_chance)} {verb} first cannot be told from hiding regions at random."
    yield from _explainer_findings(analysis)
    gains = refinement_gains(analysis)
    for explainer in gains["explainer"].unique()[:1]:
        changes = [
            f"{number(row.mean, signed=True)} ({interval(row.low, row.high)}) for {quoted(row.arm)}"
            for row in gains[gains["explainer"] == explainer].itertuples()
        ]
        yield (
            f"Against the plain map, {explainer_name(explainer)} changes the share of the lesion under the top "
            f"{PAPERS_TOP} segments by {listing(changes)}. The models are the same: refining only hides what they use "
            "outside the organ."
        )
