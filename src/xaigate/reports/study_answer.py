"""A study's findings in plain words, claiming no more than its statistics show."""

import math
from collections.abc import Iterator

from xaigate.reports.study_analysis import Analysis
from xaigate.reports.study_rules import rule_findings
from xaigate.reports.study_scores import score_findings
from xaigate.reports.study_words import (
    counted,
    explainer_name,
    interval,
    listing,
    number,
    quoted,
    score_name,
    score_title,
)
from xaigate.stats.comparison import MIN_SEEDS, Comparison
from xaigate.stats.intervals import ALPHA

# Lift is left to the tables: it is overlap's check against chance, and the answer uses it as that.
RANKED = ("balanced_accuracy", "overlap", "fidelity")


def answer(analysis: Analysis) -> list[str]:
    rankings = [_ranking(analysis, *key, found) for key, found in analysis.comparisons.items() if key[1] in RANKED]
    sentences = [
        *rankings[:1],
        *_caveats(analysis),
        *_unknown(analysis),
        *rankings[1:],
        *_lesions(analysis),
        *score_findings(analysis),
        *rule_findings(analysis),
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
        yield f"There are no results for {quoted(*absent)}.{baseline}"
    if results.failures:
        yield f"{counted(len(results.failures), 'cell')} failed, and these findings rest on the others."
    single = [arm for arm, seeds in analysis.seeds.items() if seeds < MIN_SEEDS]
    if single and len(analysis.seeds) > 1:
        subject = "Each arm has" if len(single) == len(analysis.seeds) else f"For {quoted(*single)} there is"
        yield (
            f"{subject} only one training seed, which cannot tell a better recipe from a lucky run. "
            "Naming a winner takes several: train three or more."
        )
    accuracy = analysis.measured("balanced_accuracy")
    guessing = accuracy["arm"][accuracy["low"] <= accuracy["chance"]]
    if len(guessing):
        chance = number(accuracy["chance"].mean())
        yield f"Balanced accuracy is not clearly above chance ({chance}) for {quoted(*guessing)}."


def _ranking(analysis: Analysis, explainer: str, metric: str, comparison: Comparison) -> str:
    leader, lead, name = comparison.leader, comparison.lead, score_name(metric, explainer)
    best = analysis.measured(metric, explainer).set_index("arm").loc[leader]
    score = f"{number(best['mean'])} ({interval(best['low'], best['high'])})"
    if lead is None or comparison.rival is None:
        chance = "" if math.isnan(best["chance"]) else f", against {number(best['chance'])} by chance"
        return f"{score_title(metric, explainer)} is {score} for {quoted(leader)}{chance}."
    gap = f"{number(lead.estimate.mean)} ({interval(lead.estimate.low, lead.estimate.high)})"
    verb, link = ("leads", " by") if round(lead.estimate.mean, 3) > 0 else ("does not lead", ": the difference is")
    standing = f"scores {score} and {verb} {quoted(comparison.rival)}{link} {gap}"
    if comparison.winner:
        return f"The winner on {name} is {quoted(leader)}, which beats every other arm. It {standing}."
    baseline, clear = analysis.results.arms[0], {a: d for a, d in comparison.differences.items() if d.clear}
    better, worse = ([arm for arm, d in clear.items() if sign * d.estimate.mean > 0] for sign in (1, -1))
    parts = [
        f"No clear difference in {name}{' at the top' if clear else ''}: {quoted(leader)} {standing}.",
        _remedy(comparison),
        f"Clearly better than {quoted(baseline)}: {quoted(*better)}." if better else "",
        f"Clearly worse than {quoted(baseline)}: {quoted(*worse)}." if worse else "",
    ]
    return " ".join(part for part in parts if part)


def _remedy(comparison: Comparison) -> str:
    lead, needed = comparison.lead, comparison.images_needed
    if lead is None or math.isnan(lead.p):
        return "There are too few patients to judge it."
    if round(lead.estimate.mean, 3) <= 0:
        return ""
    if lead.p < ALPHA:
        return "The images suffice; what is missing is seeds."
    if needed is None:
        return "More images alone would not settle it: that takes more seeds." if lead.seeds >= MIN_SEEDS else ""
    rounded = int(float(f"{needed:.2g}")) if needed > 2 * lead.estimate.n else needed
    return f"Showing a lead of this size would take about {rounded:,} images, against {lead.estimate.n:,} here."


def _unknown(analysis: Analysis) -> Iterator[str]:
    scores = analysis.summary[analysis.summary["explainer"] == ""].set_index(["arm", "metric"])["mean"]
    for arm, coverage in analysis.measured("coverage", "")[["arm", "mean"]].to_numpy():
        yield (
            f'{quoted(arm)} answers "unknown" for {1 - coverage:.0%} of the images. On the rest its accuracy is '
            f"{number(scores[arm, 'answered_accuracy'])}, against {number(scores[arm, 'accuracy'])} on all."
        )


def _lesions(analysis: Analysis) -> Iterator[str]:
    lift = analysis.measured("lesion_lift")
    if len(analysis.scores) and lift.empty and analysis.measured("overlap").empty:
        yield "No explanation could be scored against a lesion mask, so the study cannot say where the models look."
    like_chance = []
    for explainer in lift["explainer"].unique():
        arms = analysis.against_chance(explainer, "lesion_lift")
        above = [arm for arm, found in arms.items() if found.p_holm < ALPHA and found.estimate.mean > 0]
        below = [arm for arm, found in arms.items() if found.p_holm < ALPHA and found.estimate.mean < 0]
        name, parts = explainer_name(explainer), []
        if above:
            whom = "every arm" if len(above) == len(arms) > 1 else quoted(*above)
            parts.append(f"{name} points at the lesion more often than chance for {whom}.")
        if below:
            parts.append(f"{name} points away from the lesion for {quoted(*below)}, which may mean a shortcut.")
        if not parts:
            like_chance.append(f"{name}'s")
        elif len(above + below) < len(arms):
            parts.append(f"Otherwise, {name}'s hits on the lesion cannot be told from chance.")
        yield " ".join(parts)
    if like_chance:
        yield f"{listing(like_chance)} hits on the lesion cannot be told from chance."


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
                models = f"{len(arms[status])} of {counted(len(rows), 'model')} ({quoted(*arms[status].unique())})"
                yield f"{name} {verb} on {models}: {meaning}."
    if passed:
        verb = "passes" if len(passed) == 1 else "pass"
        yield f"{listing(passed)} {verb} the sanity check on every model checked: the maps depend on what it learned."
