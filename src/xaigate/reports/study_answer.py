"""A study's findings in plain words, claiming no more than its statistics show."""

import math
from collections.abc import Iterator

from xaigate.reports.study_analysis import Analysis
from xaigate.reports.study_words import counted, explainer_name, interval, listing, number, score_name, score_title
from xaigate.stats.comparison import MIN_SEEDS, Comparison

# Lift is left to the tables: it is overlap's check against chance, and the answer uses it as that.
RANKED = ("balanced_accuracy", "overlap", "fidelity")


def answer(analysis: Analysis) -> list[str]:
    rankings = [_ranking(analysis, *key, found) for key, found in analysis.comparisons.items() if key[1] in RANKED]
    sentences = [
        *rankings[:1],
        *_caveats(analysis),
        *rankings[1:],
        *_lesions(analysis),
        *_sanity(analysis),
        analysis.results.candidate,
    ]
    return [sentence for sentence in sentences if sentence]


def _caveats(analysis: Analysis) -> Iterator[str]:
    results = analysis.results
    absent = [arm for arm in results.arms if arm not in analysis.seeds]
    if not analysis.seeds:
        yield "No model has test results, so there is nothing to compare."
    elif absent:
        baseline = " Without the baseline there are no differences from it." if results.arms[0] in absent else ""
        yield f"There are no results for {listing(absent)}.{baseline}"
    if results.failures:
        yield f"{counted(len(results.failures), 'cell')} failed, and these findings rest on the others."
    single = [arm for arm, seeds in analysis.seeds.items() if seeds < MIN_SEEDS]
    if single and len(analysis.seeds) > 1:
        subject = "Each arm has" if len(single) == len(analysis.seeds) else f"For {listing(single)} there is"
        yield (
            f"{subject} only one training seed, which cannot tell a better recipe from a lucky run. "
            "Naming a winner takes several: train three or more."
        )
    accuracy = analysis.measured("balanced_accuracy")
    guessing = accuracy["arm"][accuracy["low"] <= accuracy["chance"]]
    if len(guessing):
        yield f"Balanced accuracy is not clearly above chance ({number(accuracy['chance'].iloc[0])}) for {listing(guessing)}."


def _ranking(analysis: Analysis, explainer: str, metric: str, comparison: Comparison) -> str:
    leader, lead, name = comparison.leader, comparison.lead, score_name(metric, explainer)
    best = analysis.measured(metric, explainer).set_index("arm").loc[leader]
    score = f"{number(best['mean'])} ({interval(best['low'], best['high'])})"
    if lead is None:
        return f"{score_title(metric, explainer)} is {score} for {leader}, against {number(best['chance'])} by chance."
    gap = f"{number(lead.estimate.mean, signed=True)} ({interval(lead.estimate.low, lead.estimate.high)})"
    if comparison.winner:
        return f"The winner on {name} is {leader}, at {score}: it beats every other arm, {comparison.rival} by {gap}."
    baseline, clear = analysis.results.arms[0], {a: d for a, d in comparison.differences.items() if d.clear}
    better, worse = ([arm for arm, d in clear.items() if sign * d.estimate.mean > 0] for sign in (1, -1))
    parts = [
        f"No clear difference in {name}{' at the top' if clear else ''}: {leader} scores {score}, "
        f"and its lead over {comparison.rival} is {gap}.",
        _remedy(comparison),
        f"Clearly better than {baseline}: {listing(better)}." if better else "",
        f"Clearly worse than {baseline}: {listing(worse)}." if worse else "",
    ]
    return " ".join(part for part in parts if part)


def _remedy(comparison: Comparison) -> str:
    lead, needed = comparison.lead, comparison.images_needed
    if lead is None or math.isnan(lead.p):
        return "There are too few patients to judge it."
    if round(lead.estimate.mean, 3) <= 0:
        return ""
    if needed is None:
        return "More images alone would not settle it: that takes more seeds." if lead.seeds >= MIN_SEEDS else ""
    if needed <= lead.estimate.n:
        return "The images suffice; what is missing is seeds."
    rounded = int(float(f"{needed:.2g}")) if needed > 2 * lead.estimate.n else needed
    return f"A lead of this size would take about {rounded:,} images to show, not {lead.estimate.n:,}."


def _lesions(analysis: Analysis) -> Iterator[str]:
    lift = analysis.measured("lesion_lift")
    if len(analysis.scores) and lift.empty and analysis.measured("overlap").empty:
        yield "No explanation could be scored against a lesion mask, so the study cannot say where the models look."
    for explainer, rows in lift.groupby("explainer", sort=False):
        above, below = rows["low"] > rows["chance"], rows["high"] < rows["chance"]
        findings = {
            "fall on the lesion more than chance would": above,
            "avoid the lesion, which may mean a shortcut,": below,
            "cannot be told from regions placed by chance": ~above & ~below,
        }
        clauses = [
            f"{finding} for {'every arm' if holds.all() and len(rows) > 1 else listing(rows['arm'][holds])}"
            for finding, holds in findings.items()
            if holds.any()
        ]
        yield f"{explainer_name(explainer)}'s regions {'; they '.join(clauses)}."


def _sanity(analysis: Analysis) -> Iterator[str]:
    passed = []
    for explainer, rows in analysis.sanity.groupby("explainer", sort=False):
        name, arms = explainer_name(explainer), {s: found["arm"] for s, found in rows.groupby("status")}
        if set(arms) == {"pass"}:
            passed.append(name)
        for status, verb, meaning in (
            ("fail", "fails the sanity check", "its maps barely depend on the weights, so do not trust them"),
            ("inconclusive", "has an inconclusive sanity check", "there is too little evidence either way"),
        ):
            if status in arms:
                models = f"{len(arms[status])} of {counted(len(rows), 'model')} ({listing(arms[status].unique())})"
                yield f"{name} {verb} on {models}: {meaning}."
    if passed:
        verb = "passes" if len(passed) == 1 else "pass"
        yield f"{listing(passed)} {verb} the sanity check on every model checked: the maps depend on what it learned."
