"""The report of a planted study: `trivial` is best and looks at lesions, `flip_crop` avoids them."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from xaigate.reports.study import write_study_report
from xaigate.reports.study_analysis import Analysis
from xaigate.reports.study_answer import answer
from xaigate.reports.study_figures import study_figures

pytestmark = pytest.mark.filterwarnings("error")
NO_PICTURES = {"gallery": [], "strips": {}, "lime_panels": [], "augmented": {}}


@pytest.fixture(scope="module")
def study(planted_study):
    return planted_study()


@pytest.fixture(scope="module")
def written(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return folder, write_study_report(study, folder)


def keep(results, query):
    tables = {name: getattr(results, name).query(query) for name in ("predictions", "curves", "scores", "sanity")}
    return replace(results, **tables)


def sections(folder):
    html = (folder / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"\bnan\b", re.sub(r'"data:[^"]*"', "", html), re.IGNORECASE)
    return re.findall(r'<section id="([^"]+)"', html)


def test_the_answer_is_the_planted_truth(written):
    sentences = written[1].answer
    assert sentences[0].startswith("The winner on balanced accuracy is 'trivial'")
    for claim in (
        "The winner on SHAP overlap is 'trivial'",
        "No clear difference in LIME fidelity",
        "LIME points at the lesion more often than chance for 'trivial'.",
        "LIME points away from the lesion for 'flip_crop',",
        "SHAP fails the sanity check on 1 of 9 models ('flip_crop')",
        "LIME passes the sanity check",
        "The candidate is",
    ):
        assert claim in " ".join(sentences)


def test_the_summary_is_the_mean_over_seeds_on_the_test_split(study, written):
    summary = written[1].summary.set_index(["arm", "explainer", "metric"])
    assert list(summary) == ["mean", "low", "high", "chance", "n"]
    runs = [rows for _, rows in study.predictions.query("arm == 'none' and split == 'test'").groupby("seed")]
    accuracy, auc = summary.loc["none", "", "balanced_accuracy"], summary.loc["none", "", "auc/Normal"]
    assert accuracy["mean"] == pytest.approx(np.mean([balanced_accuracy_score(r.label, r.predicted) for r in runs]))
    assert (accuracy["chance"], accuracy["n"]) == (pytest.approx(1 / 3), 300)
    assert auc["mean"] == pytest.approx(np.mean([roc_auc_score(r.label == 2, r.p2) for r in runs]))
    rows = study.scores.query("arm == 'trivial' and explainer == 'shap' and metric == 'lesion_lift'").dropna()
    lift = summary.loc["trivial", "shap", "lesion_lift"]
    assert lift[["mean", "chance", "n"]].tolist() == pytest.approx([rows["value"].mean(), 1, rows["image"].nunique()])


def test_the_order_of_the_rows_does_not_matter(study, written):
    shuffled = {name: getattr(study, name).sample(frac=1, random_state=0) for name in ("predictions", "scores")}
    found, expected = (
        summary.set_index(["arm", "explainer", "metric"]).sort_index()
        for summary in (Analysis(replace(study, **shuffled)).summary, written[1].summary)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_the_page_runs_from_the_answer_to_the_settings_with_its_files_beside_it(written):
    folder, _ = written
    assert " ".join(sections(folder)) == (
        "answer accuracy fidelity differences scores confusion curves sanity strips overlap trade-off gallery "
        "lime-panels augmentations settings"
    )
    assert [ElementTree.parse(path).getroot().tag[-3:] for path in (folder / "figures").iterdir()] == ["svg"] * 6
    sites = pd.read_csv(folder / "tables/subgroups.csv").query("arm == 'none' and metric == 'auc'").set_index("value")
    assert sites["high"]["south"] < sites["low"]["north"]
    assert pd.read_csv(folder / "tables/confusion.csv").groupby("arm")["count"].sum().tolist() == [900] * 3
    assert set(pd.read_csv(folder / "tables/undefined.csv")["reason"]) == {"not annotated"}


def test_one_seed_names_no_winner(study):
    text = " ".join(answer(Analysis(keep(study, "seed == 0"))))
    assert text.startswith("No clear difference in balanced accuracy: 'trivial'")
    assert "what is missing is seeds" in text and "only one training seed" in text
    assert "The winner" not in text and "Clearly" not in text


def test_perfect_arms_tie(study):
    perfect = replace(study, predictions=study.predictions.assign(predicted=lambda rows: rows["label"]))
    assert re.fullmatch(
        r"No clear difference .* does not lead .* 0.000 \(−0.0\d+ to 0.0\d+\)\.", answer(Analysis(perfect))[0]
    )


def test_a_model_that_guesses_is_called_out(study):
    predictions = study.predictions.assign(predicted=lambda rows: rows["predicted"].where(rows["arm"] != "none", 0))
    sentences = answer(Analysis(replace(study, predictions=predictions)))
    assert "Balanced accuracy is not clearly above chance (0.333) for 'none'." in sentences


def test_a_failed_baseline_and_a_failed_seed(study, tmp_path):
    results = keep(study, "arm != 'none' and not (arm == 'trivial' and seed == 2)")
    findings = write_study_report(replace(results, failures={"none-0": "the loss turned infinite"}), tmp_path)
    assert findings.answer[0].startswith("The winner on balanced accuracy is 'trivial'")
    assert "There are no results for 'none'. Without the baseline there are no differences from it." in findings.answer
    assert "failures" in sections(tmp_path) and "differences" not in sections(tmp_path)


def test_one_arm_without_masks_or_pictures(study, tmp_path):
    results = replace(keep(study, "arm == 'none' and seed == 0"), arms=("none",), **NO_PICTURES)
    scores = results.scores.copy()
    scores.loc[scores["metric"].str.startswith(("overlap", "lesion")), ["value", "chance"]] = np.nan
    findings = write_study_report(replace(results, scores=scores), tmp_path)
    assert re.fullmatch(r"Balanced accuracy is .* for 'none', against 0.333 by chance.", findings.answer[0])
    assert any("lesion mask" in sentence for sentence in findings.answer)
    assert sections(tmp_path) == [
        "answer",
        "accuracy",
        "fidelity",
        "scores",
        "confusion",
        "curves",
        "sanity",
        "settings",
    ]


def test_a_study_in_which_everything_failed_leaves_no_earlier_files(study, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/overlap.svg").touch()
    empty = dict.fromkeys(("predictions", "curves", "scores", "sanity"), pd.DataFrame())
    findings = write_study_report(replace(study, **empty, **NO_PICTURES, failures={"none": "out of memory"}), tmp_path)
    assert findings.answer[0].startswith("No model has test results") and findings.summary.empty
    assert sections(tmp_path) == ["answer", "failures", "settings"]
    assert not list((tmp_path / "figures").iterdir())


def test_folds_with_one_missing_and_no_explanations(planted_study, tmp_path):
    results = keep(
        planted_study(("none", "trivial"), seeds=1, folds=5, classes=("a", "b")), "arm == 'none' or fold != 3"
    )
    write_study_report(replace(results, scores=results.scores[:0], sanity=results.sanity[:0], **NO_PICTURES), tmp_path)
    tested = results.predictions.query("split == 'test'")
    expected = {key: balanced_accuracy_score(r.label, r.predicted) for key, r in tested.groupby(["arm", "fold"])}
    expected = pd.Series(expected)
    folds = pd.read_csv(tmp_path / "tables/folds.csv", index_col="arm")
    np.testing.assert_allclose(folds.filter(like="fold"), expected.unstack(), atol=1e-5)
    assert folds["p"]["trivial"] == pytest.approx(mannwhitneyu(expected["trivial"], expected["none"]).pvalue, abs=1e-5)
    assert pd.read_csv(tmp_path / "tables/differences.csv")["n"].tolist() == [(tested["arm"] == "trivial").sum()]
    assert "folds" in sections(tmp_path)


def test_networks_with_other_stages_get_their_own_panels(study):
    scores = study.scores.query("explainer == 'lime'").reset_index(drop=True)
    scores.loc[scores["arm"] == "trivial", "metric"] = scores["metric"].str.replace("block", "layer")
    figure = study_figures(Analysis(replace(study, scores=scores)))["sanity_by_stage"]
    stages = {panel.get_title(): [label.get_text() for label in panel.get_xticklabels()] for panel in figure.axes}
    assert stages["LIME, SSIM: trivial"] == ["re-seeded", "conv0", "layer1", "layer2", "classifier"]
    assert stages["LIME, SSIM: none and flip_crop"] == ["re-seeded", "conv0", "block1", "block2", "classifier"]


def test_subgroups_with_gaps_and_many_values_still_count_every_image(study):
    predictions = study.predictions.assign(subgroup_age=lambda rows: (rows["group"] % 40).where(rows["group"] > 30))
    subgroups = Analysis(keep(replace(study, predictions=predictions), "arm == 'none'")).subgroups
    sizes = subgroups.query("subgroup == 'age' and metric == 'accuracy'").set_index("value")["n"]
    assert (len(sizes), sizes.sum(), sizes["(not given)"]) == (13, 300, 62)
