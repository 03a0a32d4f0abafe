import json
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from tests.browser import page  # noqa: F401
from tests.release.gate.planted import CORNER
from xaigate.release.gate.files import Ruling, write_files

HOSTILE = "<img src=x> | **bold** [link](x) `code` @team\n# \x01 _a_"


@pytest.fixture
def ruling(verdict_on, planted, other_phantoms):
    marked = other_phantoms({"marker": "lesion"})
    verdict = verdict_on(planted(marked, window=CORNER, imported=True), marked, waive=["sanity"])
    return Ruling("scans", "models:/scans/1", verdict, verdict.evidence.policy, HOSTILE)


def test_every_format_tells_the_same_verdict_and_keeps_text_as_text(ruling, tmp_path):
    write_files(ruling, tmp_path)
    statuses = {check.name: check.status for check in ruling.verdict.checks}
    assert set(statuses.values()) == {"pass", "fail", "inconclusive", "waived"}

    stored = json.loads((tmp_path / "verdict.json").read_bytes())
    assert {check["name"]: check["status"] for check in stored["checks"]} == statuses
    assert stored["override"] == HOSTILE and not stored["passed"]

    suite = ElementTree.parse(tmp_path / "verdict.xml").find("testsuite")
    tags = {"pass": "system-out", "fail": "failure", "inconclusive": "failure", "waived": "skipped"}
    assert {case.get("name"): case[0].tag for case in suite.iter("testcase")} == {
        name: tags[status] for name, status in statuses.items()
    }
    assert int(suite.get("failures")) == len(list(suite.iter("failure")))

    html = MarkdownIt("commonmark").enable("table").render((tmp_path / "verdict.md").read_text(encoding="utf-8"))
    document = ElementTree.fromstring(f"<body>{html}</body>")
    assert {row[0].text: "".join(row[1].itertext()) for row in document.find("table/tbody")} == statuses
    override = next(part for part in document.iter("p") if part.text.startswith("Override"))
    assert not len(override) and "@team" not in override.text
    assert override.text.replace("\u2060", "").split() == ["Override:", *HOSTILE.replace("\x01", "").split()]

    scores = pd.read_parquet(tmp_path / "scores.parquet").query("metric == 'lesion_effect'")
    assert (scores["value"] - scores["chance"]).mean() == pytest.approx(ruling.verdict["lesion_hidden"].value)


def test_the_card_shows_the_worst_maps_in_a_browser(ruling, tmp_path, page):  # noqa: F811
    write_files(ruling, tmp_path)
    page.goto((tmp_path / "model_card.html").as_uri())
    assert page.locator("#checks tbody tr").count() == len(ruling.verdict.checks)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [256] * 16
    assert "<img src=x>" in page.inner_text("main")
    masses = ruling.verdict.evidence.table().query("metric == 'lesion_mass'").set_index("image")
    lifts = masses["value"] / masses["chance"]
    assert lifts[page.locator("figcaption code").first.inner_text()] == lifts.min()
