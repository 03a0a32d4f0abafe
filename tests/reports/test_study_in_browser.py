"""The report as Chromium shows it, with names that look like markup and formulas."""

from dataclasses import replace

import pandas as pd
import pytest

from tests.browser import page  # noqa: F401
from xaigate.reports.study import write_study_report

CLASSES = ("<b id=markup>mass</b>", r"=1+1 $\bad{$", "肺炎 & 'other'")
ARMS = ("_none", "<i id=markup>$x^$", "trivial")


@pytest.fixture(scope="module")
def folder(planted_study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    results = replace(planted_study(ARMS, classes=CLASSES), name=CLASSES[0], failures={ARMS[1]: CLASSES[0]})
    write_study_report(results, folder)
    return folder


def test_it_renders_in_a_sandboxed_frame_with_no_files_beside_it(page, folder):  # noqa: F811
    # MLflow shows an HTML artifact in such a frame.
    page.set_content('<iframe sandbox="allow-scripts" style="width: 700px; height: 800px"></iframe>')
    html = (folder / "report.html").read_text(encoding="utf-8")
    page.locator("iframe").evaluate(
        "(frame, html) => new Promise(loaded => { frame.onload = loaded; frame.srcdoc = html; })", html
    )
    report = page.frame_locator("iframe")

    assert report.locator("#answer li").first.inner_text().startswith("The winner on balanced accuracy is 'trivial'")
    assert "★" in report.locator("#accuracy tr", has_text="trivial").inner_text()
    assert report.locator("img.chart").count() == 6 and report.locator("#gallery img").count() == 8
    assert report.locator("img").evaluate_all("images => images.every(image => image.naturalWidth > 0)")
    assert report.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth")

    assert report.locator("#accuracy thead th").all_inner_texts()[1:4] == list(CLASSES)
    assert report.locator("#markup").count() == 0

    subgroup = report.get_by_role("heading", name="site: south")
    assert not subgroup.is_visible()
    report.get_by_text("By subgroup").click()
    assert subgroup.is_visible()


def test_names_stay_text_in_figures_and_spreadsheets(folder):
    assert r"=1+1 $\bad{$" in (folder / "figures/confusion.svg").read_text(encoding="utf-8")
    assert ">_none<" in (folder / "figures/learning_curves.svg").read_text(encoding="utf-8")
    assert set(pd.read_csv(folder / "tables/confusion.csv")["true"]) == {CLASSES[0], f"'{CLASSES[1]}", CLASSES[2]}
    differences = pd.read_csv(folder / "tables/differences.csv")["low"]
    assert differences.dtype == float and differences.min() < 0
