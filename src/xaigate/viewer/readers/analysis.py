"""The paper's analysis of the answers. Readers are the unit of every interval and test; the images are fixed."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from xaigate.errors import require
from xaigate.stats.comparison import holm
from xaigate.stats.intervals import estimate_mean
from xaigate.viewer.readers.questionnaire import GROUPS, ITEMS, STEPS
from xaigate.viewer.readers.store import Store

# Each in percent or in points of the slider, with its range.
MEASURES = {
    "accuracy": (0, 100),
    "confidence_before": (0, 100),
    "confidence_after": (0, 100),
    "confidence_change": (-100, 100),
    "exemplars": (0, 100),
    "counter_exemplars": (0, 100),
    "trust": (0, 100),
}
COMPARED = ("accuracy", "confidence_change")  # between groups
AROUND_WRONG = ("confidence_before", "confidence_after", "trust")
PHASES = ("before", "at", "after")
HIGH_ACCURACY = 70  # the paper's sub-sample A
FEWEST_FOR_CHI_SQUARED = 5


@dataclass(frozen=True)
class Analysis:
    scripted: bool
    counts: dict[str, int]
    tables: dict[str, pd.DataFrame]


def analyse(store: Store, scripted: bool = False) -> Analysis:
    """Of real readers or of scripted ones, never both. As in the paper, only whole questions count."""
    everyone, answers = store.tables()
    enrolled = everyone[everyone["scripted"] == scripted].drop(columns="scripted")
    rows = _whole_questions(store, answers[answers["reader"].isin(enrolled["reader"])])
    others = len(everyone) - len(enrolled)
    hint = f" {others} scripted readers are left out; --scripted analyses those." if others and not scripted else ""
    require(len(rows), f"No {'scripted ' * scripted}reader has finished a question yet.{hint}")
    rows = enrolled.merge(rows, on="reader")
    readers = enrolled.join(rows.groupby("reader")[list(MEASURES)].mean(), on="reader", how="inner")
    tables = {
        "overall": pd.DataFrame({"measure": name, **_estimate(readers, name)} for name in MEASURES),
        "questions": _by_question(rows),
        "groups": _by_group(readers),
        "kruskal_wallis": _kruskal_wallis(readers),
        "changes": pd.DataFrame([_change("explanation", "everyone", readers["confidence_change"])]),
    }
    if (wrong := store.questionnaire.wrong) is not None:
        rows["phase"] = np.array(PHASES)[np.sign(rows["question"] - wrong) + 1]
        tables["wrong_case"], changes = _around_wrong_case(rows)
        tables["changes"] = pd.concat([tables["changes"], changes], ignore_index=True)
    counts = {
        "enrolled": len(enrolled),
        "analysed": len(readers),
        "finished": int((rows.groupby("reader").size() == len(store.questionnaire.questions)).sum()),
        "high_accuracy": int((readers["accuracy"] >= HIGH_ACCURACY).sum()),
        "left_out_as_real" if scripted else "left_out_as_scripted": others,
    }
    return Analysis(scripted, counts, tables | {"readers": readers, "answers": rows})


def _whole_questions(store: Store, answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each reader and question."""
    steps = {step: answers[answers["step"] == step].set_index(["reader", "question"]) for step in ITEMS}
    rows = steps[STEPS][list(ITEMS[STEPS])].astype(int)
    rows = rows.assign(
        choice=steps[1]["choice"].reindex(rows.index),
        confidence_before=steps[2]["confidence"].reindex(rows.index).astype(int),
        confidence_after=steps[3]["confidence"].reindex(rows.index).astype(int),
    ).reset_index()
    rows["truth"] = [store.questionnaire.questions[number - 1].puzzle.truth for number in rows["question"]]
    rows["accuracy"] = 100 * (rows["choice"] == rows["truth"])
    rows["confidence_change"] = rows["confidence_after"] - rows["confidence_before"]
    return rows[["reader", "question", "choice", "truth", *MEASURES]]


def _estimate(readers: pd.DataFrame, measure: str) -> dict[str, Any]:
    return asdict(estimate_mean(readers[measure], readers["reader"], bounds=MEASURES[measure]))


def _by_question(rows: pd.DataFrame) -> pd.DataFrame:
    questions = rows.groupby("question")
    return questions[list(MEASURES)].mean().assign(n=questions.size()).reset_index()


def _groups(readers: pd.DataFrame, kind: str) -> dict[str, pd.DataFrame]:
    """Those who preferred not to say are in none."""
    return {group: found for group in GROUPS[kind] if len(found := readers[readers[kind] == group])}


def _by_group(readers: pd.DataFrame) -> pd.DataFrame:
    listed = [
        {"by": kind, "group": group, "measure": measure, **_estimate(found, measure)}
        for kind in GROUPS
        for group, found in _groups(readers, kind).items()
        for measure in MEASURES
    ]
    return pd.DataFrame(listed, columns=["by", "group", "measure", "mean", "low", "high", "n"])


def _kruskal_wallis(readers: pd.DataFrame) -> pd.DataFrame:
    listed = []
    for measure in COMPARED:
        for kind in GROUPS:
            samples = [found[measure].to_numpy() for found in _groups(readers, kind).values()]
            sizes = [len(sample) for sample in samples]
            h, p, note = np.nan, np.nan, None
            if len(samples) < 2:
                note = "fewer than two groups"
            elif np.ptp(np.concatenate(samples)) == 0:
                note = "all readers are equal"
            else:
                h, p = stats.kruskal(*samples)
                if min(sizes) < FEWEST_FOR_CHI_SQUARED:
                    note = f"p is rough: a group has fewer than {FEWEST_FOR_CHI_SQUARED} readers"
            listed.append([measure, kind, len(sizes), sum(sizes), h, p, np.nan, note])
    table = pd.DataFrame(listed, columns=["measure", "by", "groups", "n", "h", "p", "p_holm", "note"])
    return table.assign(p_holm=holm(table["p"]))


def _around_wrong_case(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Levels in each phase, and the lasting change among the readers who answered on both sides of the wrong case."""
    levels, changes = [], []
    for group, found in {"everyone": rows, **_groups(rows, "field")}.items():
        means = found.groupby(["phase", "reader"])[list(AROUND_WRONG)].mean().reset_index()
        levels += [
            {"group": group, "measure": measure, "phase": phase, **_estimate(during, measure)}
            for measure in AROUND_WRONG
            for phase in PHASES
            if len(during := means[means["phase"] == phase])
        ]
        phases = means.pivot(index="reader", columns="phase", values="confidence_before").reindex(columns=PHASES)
        if len(shifts := (phases["after"] - phases["before"]).dropna()):
            changes.append(_change("wrong case", group, shifts))
    return pd.DataFrame(levels), pd.DataFrame(changes)


def _change(cause: str, group: str, shifts: pd.Series) -> dict[str, Any]:
    """Of confidence, with Wilcoxon's signed-rank test. Rounding keeps ties that subtraction has broken."""
    shifts = shifts.round(9)
    p = stats.wilcoxon(shifts).pvalue if shifts.any() and len(shifts) > 1 else np.nan
    found = estimate_mean(shifts, shifts.index, bounds=MEASURES["confidence_change"])
    return {"cause": cause, "group": group, **asdict(found), "p": p}
