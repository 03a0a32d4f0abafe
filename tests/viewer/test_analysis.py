"""Scripted readers with planted habits. None of this is a finding about people."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from xaigate.viewer.readers.analysis import analyse
from xaigate.viewer.readers.questionnaire import (
    GROUPS,
    Advice,
    Answer,
    Enrolment,
    Examples,
    Puzzle,
    Question,
    Questionnaire,
)
from xaigate.viewer.readers.store import Store

NAMES = ("=1+1", "@b")
QUESTIONS, WRONG, READERS = 5, 3, 24
# Experts are right more often and lose 12 points for good after the wrong case. Explanations add 8. Age does nothing.
RNG = np.random.default_rng(0)
FIELD = np.arange(READERS) % 3
EXPERT = FIELD == 0
AGE = np.arange(READERS) // 6
RIGHT = RNG.random((READERS, QUESTIONS)) < np.where(EXPERT, 0.97, 0.5)[:, None]
BEFORE = RNG.integers(60, 80, (READERS, 1)) + RNG.integers(-2, 3, (READERS, QUESTIONS)) + np.array([0, 0, -20, 0, 0])
BEFORE[EXPERT, WRONG:] -= 12
AFTER = BEFORE + 8 + RNG.integers(-3, 4, BEFORE.shape)


def blank_study(path, wrong=WRONG):
    options = [Examples(name=name, pictures=[]) for name in NAMES]
    blank = {"image": "", "picture": "", "truth": NAMES[0]}
    advice = Advice(
        **blank, overlay="", legend=("", ""), exemplars=options[0], counter_exemplars=options[1], predicted=NAMES[0]
    )
    questions = [Question(puzzle=Puzzle(**blank, options=options), advice=advice)] * QUESTIONS
    return Store.create(path, Questionnaire(model="", consent="", wrong=wrong, overview=[], questions=questions))


def take_part(store, reader, steps=4 * QUESTIONS, scripted=True, **groups):
    key = store.enrol(Enrolment(consent=True, scripted=scripted, **groups))
    for question, step in (divmod(done, 4) for done in range(steps)):
        given = [
            {"choice": NAMES[not RIGHT[reader, question]]},
            {"confidence": int(BEFORE[reader, question])},
            {"confidence": int(AFTER[reader, question])},
            {"exemplars": 70, "counter_exemplars": 40, "trust": 50 + reader},
        ]
        store.record(key, Answer(question=question + 1, step=step + 1, **given[step]))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    store = blank_study(path := tmp_path_factory.mktemp("scripted") / "answers.db")
    for reader in range(READERS):
        take_part(store, reader, field=GROUPS["field"][FIELD[reader]], age=GROUPS["age"][AGE[reader]])
    take_part(store, 0, steps=3)
    return path


@pytest.fixture(scope="module")
def tables(path):
    return analyse(Store(path), scripted=True).tables


def test_means_are_the_planted_ones(tables):
    overall = tables["overall"].set_index("measure")
    planted = [100 * RIGHT.mean(), BEFORE.mean(), AFTER.mean(), (AFTER - BEFORE).mean(), 70, 40, 61.5]
    assert overall["mean"].tolist() == pytest.approx(planted) and set(overall["n"]) == {READERS}
    interval = stats.ttest_1samp((AFTER - BEFORE).mean(axis=1), 0).confidence_interval()
    assert overall.loc["confidence_change", ["low", "high"]].tolist() == pytest.approx(list(interval), abs=0.02)
    assert tables["questions"]["confidence_before"].tolist() == pytest.approx(BEFORE.mean(axis=0))


def test_kruskal_wallis_equals_scipy_and_the_formula_and_finds_only_the_planted_difference(tables):
    found, accuracy = tables["kruskal_wallis"].set_index(["measure", "by"]), RIGHT.sum(axis=1)
    for by, groups in (("field", FIELD), ("age", AGE)):
        for measure, values in (("accuracy", accuracy), ("confidence_change", (AFTER - BEFORE).sum(axis=1))):
            expected = stats.kruskal(*(values[groups == group] for group in set(groups)))
            assert found.loc[(measure, by), ["h", "p"]].tolist() == pytest.approx(list(expected))
    ranks = pd.Series(accuracy).rank()
    explained_share = ranks.groupby(FIELD).transform("mean").var() / ranks.var()
    assert found.loc[("accuracy", "field"), "h"] == pytest.approx((READERS - 1) * explained_share)
    assert found.index[found["p_holm"] < 0.05].tolist() == [("accuracy", "field")]
    assert found.loc[("accuracy", "education"), "note"] == "fewer than two groups"


def test_the_wrong_case_lowers_only_the_experts_confidence_for_good(tables):
    experts = GROUPS["field"][0]
    levels = tables["wrong_case"].query("measure == 'confidence_before'").set_index("group").loc[experts]
    planted = [BEFORE[EXPERT, part].mean() for part in (slice(0, 2), 2, slice(3, 5))]
    assert dict(zip(levels["phase"], levels["mean"], strict=True)) == pytest.approx(
        dict(zip(("before", "at", "after"), planted, strict=True))
    )
    changes = tables["changes"].set_index(["cause", "group"])
    shifts = BEFORE[EXPERT, 3:].mean(axis=1) - BEFORE[EXPERT, :2].mean(axis=1)
    lasting = changes.loc[("wrong case", experts)]
    assert lasting["low"] < -12 < lasting["high"] < 0 and lasting["p"] == pytest.approx(stats.wilcoxon(shifts).pvalue)
    assert changes.loc[("wrong case", GROUPS["field"][1]), "p"] > 0.05 > changes.loc[("explanation", "everyone"), "p"]


def test_scripted_answers_are_analysed_only_on_request_and_are_labelled(cli, path, project):
    refused = cli("readers", path)
    assert refused.code == 2 and "25 scripted readers are left out" in refused.err
    assert cli("readers", path, "--scripted").out.startswith("SCRIPTED ANSWERS")
    found = cli("readers", path, "--scripted", "--json", "--csv", "tables").json
    assert (found["scripted"], found["enrolled"], found["analysed"], found["finished"]) == (True, 25, 24, 24)
    assert found["high_accuracy"] == sum(RIGHT.mean(axis=1) >= 0.7)
    answers = pd.read_csv(project / "tables/scripted_answers.csv")
    assert set(answers["choice"]) == {f"'{name}" for name in NAMES} and answers["scripted"].all()
    assert len(answers) == READERS * QUESTIONS


@pytest.mark.parametrize("wrong", [None, 1, QUESTIONS])
def test_one_reader_who_stops_early_is_analysed_apart_from_the_scripted(cli, project, wrong):
    store = blank_study(project / "one.db", wrong)
    take_part(store, 0, steps=7, scripted=False)  # marked as real only to test the separation
    take_part(store, 1)
    found = cli("readers", "one.db", "--json").json
    assert (found["analysed"], found["finished"], found["left_out_as_scripted"]) == (1, 0, 1)
    assert found["overall"][1] == {
        "measure": "confidence_before",
        "mean": BEFORE[0, 0],
        "low": None,
        "high": None,
        "n": 1,
    }
    assert "SCRIPTED" not in (shown := cli("readers", "one.db")).out and shown.code == 0
