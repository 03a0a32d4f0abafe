"""The pages as Chromium shows them. A console error or an outside request fails a test. All answers are scripted."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser import complaints, page  # noqa: F401
from tests.viewer.discs import CLASSES, PRIVATE, disc, saved
from tests.viewer.serving import running, until
from xaigate.viewer.address import Address
from xaigate.viewer.explorer import explorer_site
from xaigate.viewer.readers.api import readers_site
from xaigate.viewer.readers.store import Store

TOKEN = "a-token-for-this-test"
expect.set_options(timeout=60_000)


@pytest.fixture
def tab(page, complaints):  # noqa: F811
    return page


@pytest.fixture
def viewer(tab, bench):
    with running(explorer_site(bench, Address(), TOKEN)) as url:
        tab.goto(f"{url}/#token={TOKEN}")
        expect(tab.locator("#map")).to_be_visible()
        yield url
        tab.goto("about:blank")


def button(tab, name):
    return tab.get_by_role("button", name=name, exact=True)


def assert_sound(tab):
    """Class names stayed text, every picture loaded, every control has a name, and a phone needs no sideways scroll."""
    assert tab.locator("#markup").count() == 0 and PRIVATE not in tab.content()
    assert tab.locator("img:visible").evaluate_all("all => all.every(i => i.naturalWidth && i.hasAttribute('alt'))")
    assert tab.locator("input:visible, select:visible").evaluate_all("all => all.every(each => each.labels.length)")
    tab.set_viewport_size({"width": 360, "height": 740})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    tab.set_viewport_size({"width": 1280, "height": 900})


def test_upload_explain_and_brush(tab, viewer):
    assert TOKEN not in tab.url
    content = saved(disc(0, size=120, centre=(0.7, 0.3))[0])
    with tab.expect_file_chooser() as chooser:
        button(tab, "Upload an image").click()
    chooser.value.set_files({"name": f"{PRIVATE}.png", "mimeType": "image/png", "buffer": content})
    expect(tab.locator("#image-title")).to_have_text("Upload 1")
    expect(tab.locator("#answer")).to_have_text(CLASSES[0])

    tab.get_by_label("Method").select_option("lime")
    button(tab, "Explain").click()
    expect(tab.locator("#explained")).to_contain_text(f"LIME for {CLASSES[0]}")
    expect(tab.locator("#legend")).to_contain_text(f"For {CLASSES[0]}")
    tab.get_by_role("slider", name="Overlay").fill("30")
    expect(tab.locator("#overlay")).to_have_css("opacity", "0.3")

    tab.get_by_label("Method").select_option("abele")
    button(tab, "Explain").click()
    expect(tab.locator("#exemplars img")).to_have_count(4)
    expect(tab.locator("#counter-exemplar figcaption")).to_have_text(re.compile("Called (=1|肺)"))
    expect(tab.locator("#rule")).to_contain_text(f"→ {CLASSES[0]}")
    expect(tab.locator("#neighbourhood .chosen th")).to_have_text(CLASSES[0])

    button(tab, "Brush to hide a region").click()
    tab.get_by_label("Brush size").fill("25")
    tab.locator("#paint").scroll_into_view_if_needed()
    box = tab.locator("#paint").bounding_box()
    for down, verdict in ((0.85, f"stays {CLASSES[0]}"), (0.3, "becomes Unknown")):
        tab.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + down * box["height"])
        tab.mouse.down()
        tab.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + down * box["height"], steps=3)
        tab.mouse.up()
        expect(tab.locator("#hidden-answer")).to_contain_text(verdict)
    assert_sound(tab)
    button(tab, "Undo").click()
    expect(tab.locator("#hidden-answer")).to_contain_text("stays")
    button(tab, "Clear").click()
    expect(tab.locator("#hidden-result")).to_be_hidden()
    tab.locator("#paint").focus()
    for key in ["ArrowLeft"] * 4 + ["Space"]:  # from where the pointer left off
        tab.keyboard.press(key)
    expect(tab.locator("#hidden-answer")).to_contain_text("becomes Unknown")

    upload = tab.locator("#uploads button").get_attribute("data-image")
    tab.reload()
    expect(tab.locator("#map")).to_be_visible()
    asked = {"url": f"{viewer}/api/images/{upload}", "headers": {"Authorization": f"Bearer {TOKEN}"}}
    until(lambda: tab.request.get(**asked).status == 404)


def test_cases_the_outline_and_the_latent_map(tab, viewer, bench, complaints):  # noqa: F811
    tab.get_by_label("True class").select_option(CLASSES[2])
    expect(tab.locator("#cases .name").first).to_have_text(CLASSES[2])
    tab.locator("#cases button").first.press("Enter")
    expect(tab.locator("#truth")).to_contain_text(CLASSES[2])
    expect(tab.locator("#outline path")).to_be_visible()
    tab.get_by_role("checkbox", name="Lesion outline").uncheck()
    expect(tab.locator("#outline")).to_be_hidden()
    tab.get_by_label("Method").select_option("grad_cam")
    expect(tab.locator("#unusable")).to_contain_text("needs torch weights")

    # The map has one scale for both axes, is centred, and keeps a margin of 14 px.
    points, canvas = bench.latent.points, tab.locator("#map")
    places, frame = points[["x", "y"]].to_numpy(), np.array(canvas.evaluate("c => [c.clientWidth, c.clientHeight]"))
    scale = min((frame - 28) / np.ptp(places, axis=0))
    top = places[:, 1].argmax()
    x, y = frame / 2 + (1, -1) * (places[top] - (places.min(axis=0) + places.max(axis=0)) / 2) * scale
    canvas.click(position={"x": x, "y": y})
    title = tab.locator("#image-title")
    expect(title).to_have_text(clicked := f"Case {points['image'][top][:8]}")
    button(tab, "3-D").click()
    canvas.press("ArrowDown" if points["y3"][top] > 0 else "ArrowUp")
    canvas.press("Enter")
    expect(title).not_to_have_text(clicked)
    assert_sound(tab)

    tab.locator("#file").set_input_files({"name": "notes.png", "mimeType": "image/png", "buffer": b"not an image"})
    expect(tab.get_by_role("alert")).to_contain_text("not a PNG, JPEG")
    assert "400" in until(lambda: complaints and complaints.pop())
    button(tab, "2-D").click()
    canvas.hover(position={"x": x, "y": y})
    expect(tab.locator("#map-point")).to_contain_text(clicked)
    expect(tab.locator("#map-preview")).to_be_visible()
    expect(tab.get_by_role("alert")).to_be_visible()


def test_the_questionnaire_with_a_reload_a_restart_and_a_second_tab(tab, questionnaire, tmp_path, complaints):  # noqa: F811
    store, place = Store.create(tmp_path / "answers.db", questionnaire), tab.locator("#place")

    def answer(question, step):
        expect(place).to_have_text(f"Question {question} of 3, step {step} of 4")
        if question == 1:
            button(tab, "Next").click()  # unanswered, so it must not count
            assert_sound(tab)
        assert "wrong" not in tab.locator("main").inner_text()
        if step == 1:
            tab.get_by_role("radio").last.check()
        for number, slider in enumerate(tab.locator(".rating input").all()):
            slider.fill(str(10 * question + step + number))
        button(tab, "Next").press("Enter")

    with running(readers_site(store, Address(), None)) as url:
        tab.goto(f"{url}/?scripted")
        button(tab, "Begin").click()
        assert store.tables()[0].empty
        tab.get_by_label("agree to take part").check()
        tab.get_by_role("combobox", name="Field").select_option("another science")
        button(tab, "Begin").click()
        expect(tab.locator(".overview h3")).to_have_text(sorted(CLASSES))
        expect(tab.locator("#scripted")).to_be_visible()
        button(tab, "Start").click()
        for step in (1, 2, 3, 4):
            answer(1, step)
        expect(place).to_contain_text("Question 2")
        tab.reload()
        answer(2, 1)
        expect(place).to_contain_text("step 2")
    with running(readers_site(Store(tmp_path / "answers.db"), Address(), None), int(url.rpartition(":")[2])):
        (stale := tab.context.new_page()).goto(tab.url)
        stale.locator(".rating input").fill("99")
        for question, step in [(2, 2), (2, 3), (2, 4), (3, 1), (3, 2), (3, 3), (3, 4)]:
            answer(question, step)
        expect(tab.locator("#sheet")).to_contain_text("One answer was wrong on purpose. In question 2")
        button(stale, "Next").click()
        expect(stale.locator("#sheet")).to_contain_text("Thank you")
        assert "409" in complaints.pop()

        readers, answers = store.tables()
        assert readers.fillna("").to_numpy().tolist() == [[1, 1, "", "", "another science"]]
        assert answers["confidence"].dropna().tolist() == [12, 13, 22, 23, 32, 33]
        assert answers["trust"].dropna().tolist() == [16, 26, 36]
        assert answers["choice"].dropna().tolist() == [q.puzzle.options[1].name for q in questionnaire.questions]

        code = tab.locator("#key").inner_text()
        button(tab, "Finish and sign out").click()
        tab.get_by_text("I have begun already").click()
        tab.get_by_label("Your code").fill(code)
        button(tab, "Go on").click()
        tab.once("dialog", lambda dialog: dialog.accept())
        button(tab, "Withdraw and erase my answers").click()
        expect(tab.locator("#sheet")).to_contain_text("erased")
        assert store.tables()[1].empty
