"""The report's sections on faithfulness, localisation, segment coverage and any further metric."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from xaigate.metrics.coverage import PAPERS_TOP, TOPS
from xaigate.plots.scores import coverage_figure, coverage_spread_figure, curves_figure
from xaigate.reports.study_analysis import Aligned, Analysis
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
        "faithfulness": [_table(analysis, distinct, list(CURVES))],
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
    figures, curves = {}, mean_curves(analysis)
    by_curve = analysis.distinct(curves).groupby(["explainer", "curve"], sort=False)
    if tables := {f"{explainer_name(explainer)}, {curve}": rows for (explainer, curve), rows in by_curve}:
        figures["deletion_and_insertion"] = curves_figure(tables, analysis.results.arms)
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


def refinement_gains(analysis: Analysis) -> pd.DataFrame:
    """Refined minus plain coverage of the lesion, on the same images and models; corrected as one family."""
    metric, found = COVERAGE[PAPERS_TOP][0], {}
    for explainer, plain in analysis.results.refined.items():
        for arm in analysis.measured(metric, explainer)["arm"]:
            if arm in set(analysis.measured(metric, plain)["arm"]):
                found[explainer, arm] = _gain(analysis, arm, (explainer, metric), (plain, metric))
    adjusted = corrected({str(key): difference for key, difference in found.items()}).values()
    rows = [(*key, *vars(gain.estimate).values(), gain.p_holm) for key, gain in zip(found, adjusted, strict=True)]
    return pd.DataFrame(rows, columns=["explainer", "arm", "mean", "low", "high", "n", "p_holm"])


def _gain(analysis: Analysis, arm: str, *scores: tuple[str, str]) -> Difference:
    """Both maps come from one model, so seeds pair up here, unlike those of two arms."""
    keys = ["arm", "seed", "image"]
    first, second = (analysis.explained[score].rows[arm] for score in scores)
    paired = Aligned(first.merge(second[[*keys, "value"]], on=keys, suffixes=("", "_plain")), [arm])
    gains = paired.values(arm, "value") - paired.values(arm, "value_plain")
    return paired_difference(gains, 0 * gains, paired.groups)


def score_findings(analysis: Analysis) -> Iterator[str]:
    """Sentences for the report's answer."""
    for explainer in analysis.measured("deletion_auc")["explainer"].unique():
        arms = analysis.against_chance(explainer, "deletion_auc")
        faithful = [arm for arm, found in arms.items() if found.p_holm < ALPHA and found.estimate.mean < 0]
        name = explainer_name(explainer)
        if faithful:
            whom = "every arm" if len(faithful) == len(arms) > 1 else quoted(*faithful)
            yield f"Hiding what {name} ranks first lowers the output faster than a random order for {whom}."
        else:
            yield f"Hiding what {name} ranks first cannot be told from hiding regions at random."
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
