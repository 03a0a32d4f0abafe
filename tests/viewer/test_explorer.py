import threading
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import points_in_poly

from tests.shell import REPOSITORY
from tests.viewer.discs import CLASSES, PRIVATE, SIZE, disc, expected_probabilities, saved, write_bundle
from tests.viewer.serving import client_of, explained, finished, pixels_of, until
from xaigate.explainers.base import Explainer, Explanation, image_seed
from xaigate.viewer import jobs
from xaigate.viewer.address import Address
from xaigate.viewer.brush import Brushing
from xaigate.viewer.catalogue import Offer
from xaigate.viewer.explorer import explorer_site
from xaigate.viewer.pictures import outline_of
from xaigate.viewer.workbench import open_workbench

quick = settings(max_examples=25, deadline=None, derandomize=True)
shares = st.floats(0, 1)


@pytest.fixture
def case(client):
    return next(c for c in client.get("/api/cases").json()["cases"] if c["label"] == c["prediction"]["predicted"])


def probabilities(answer):
    return list(answer["prediction"]["probabilities"].values())


def test_pages_of_cases_cover_the_split_once(client, world):
    pages = [client.get("/api/cases", params={"offset": offset, "limit": 7}).json() for offset in range(0, 56, 7)]
    test = world.data.manifest.query("split == 'test'")
    assert sorted(case["id"] for page in pages for case in page["cases"]) == sorted(test["id"])
    of_one = client.get("/api/cases", params={"label": CLASSES[2]}).json()
    assert {case["label"] for case in of_one["cases"]} == {CLASSES[2]}
    assert of_one["total"] == sum(test["label"] == CLASSES[2])


def test_a_case_has_its_pixels_and_the_closed_forms_probabilities(client, bench, case):
    opened, image = client.get(f"/api/images/{case['id']}").json(), bench.data.image(bench.rows[case["id"]])
    assert np.array_equal(pixels_of(opened["picture"]), image)
    assert probabilities(opened) == pytest.approx(expected_probabilities(image), abs=1e-4)
    assert opened["outline"] and not opened["prediction"]["unknown"]


@quick
@given(st.integers(0, 2**32 - 1))
def test_an_outline_encloses_exactly_its_mask(seed):
    mask = np.random.default_rng(seed).random((9, 9)) < 0.5
    centres = (np.indices(mask.shape)[::-1].reshape(2, -1).T + 0.5) / 9
    crossings = sum(points_in_poly(centres, np.array(ring)).astype(int) for ring in outline_of(mask))
    assert np.array_equal(crossings % 2 == 1, mask.ravel())


@quick
@given(shares, shares, shares, shares, st.floats(0.02, 0.3), st.sampled_from([32, 56, 224]))
def test_a_stroke_covers_the_pixels_within_its_radius(x0, y0, x1, y1, radius, size):
    region = Brushing(strokes=[{"radius": radius, "points": [(x0, y0), (x1, y1)]}]).region(size, None)
    places = (np.stack(np.indices((size, size))[::-1], axis=-1) + 0.5) / size - (x0, y0)
    way = np.array([x1 - x0, y1 - y0])
    along = np.clip(places @ way / (way @ way + 1e-12), 0, 1)
    distance, slack = np.linalg.norm(places - along[..., None] * way, axis=-1), 0.5 / size + 0.004
    assert region[distance < radius - slack].all() and not region[distance > radius + slack].any()


def test_hiding_the_evidence_makes_the_answer_unknown_and_hiding_the_rest_does_not(client):
    image = client.post("/api/uploads", content=saved(disc(1, centre=(0.7, 0.3))[0])).json()

    def hidden(x, y, **options):
        asked = {"strokes": [{"radius": 0.29, "points": [[x, y]]}]} | options
        return client.post(f"/api/images/{image['id']}/hide", json=asked).json()

    assert hidden(0.7, 0.3)["prediction"]["unknown"]
    assert probabilities(hidden(0.7, 0.3)) == pytest.approx([1 / 3] * 3, abs=1e-3)
    assert hidden(0.7, 0.3)["share"] == pytest.approx(np.pi * 0.29**2, abs=0.01)
    for kept in (hidden(0.3, 0.7, fill="black"), hidden(0.7, 0.3, invert=True), hidden(0.3, 0.7, fill="blur")):
        assert kept["prediction"]["predicted"] == CLASSES[1] and not kept["prediction"]["unknown"]
        assert probabilities(kept) == pytest.approx(expected_probabilities(pixels_of(kept["picture"])), abs=1e-4)
    assert "no annotated lesion" in hidden(0.5, 0.5, lesion=True)["detail"]


def test_the_annotated_lesion_can_be_hidden(client, case):
    assert client.post(f"/api/images/{case['id']}/hide", json={"lesion": True}).json()["prediction"]["unknown"]


@pytest.mark.parametrize("name", ["lime", "refined_lime", "shap", "kernel_shap", "lore", "abele", "edges"])
def test_a_map_is_the_librarys_and_progress_counts_its_calls(client, bench, case, name):
    job = explained(client, case["id"], explainer=name)
    image, seed = bench.data.image(bench.rows[case["id"]]), image_seed(0, case["id"])
    direct = bench.offers[name].explainer.explain(bench.model, image, seed=seed)
    assert np.allclose(client.get(f"/api/jobs/{job['id']}/attribution").json(), direct.attribution, atol=1e-5)
    assert job["result"]["target"] == case["label"]
    assert 0.5 * job["expected_calls"] <= job["calls"] <= 1.2 * job["expected_calls"]


@pytest.mark.parametrize("name", ["lime", "kernel_shap"])  # both keep a grey image grey
def test_a_map_of_a_probability_that_never_moves_says_so(client, case, name):
    grey = client.post("/api/uploads", content=saved(disc(0)[0][..., 1])).json()["id"]
    assert "hardly matter" in explained(client, grey, explainer=name)["result"]["notes"][0]
    assert not explained(client, case["id"], explainer="shap")["result"]["notes"]


def test_abele_gives_pictures_of_the_classes_that_it_names(client, case):
    found = explained(client, case["id"], explainer="abele")["result"]
    synthetic = found["synthetic"]

    def class_of(picture):
        return CLASSES[expected_probabilities(pixels_of(picture)).argmax()]

    assert [class_of(picture) for picture in synthetic["exemplars"]] == [case["label"]] * 4
    counter = synthetic["counter_exemplars"][0]
    assert class_of(counter["picture"]) == counter["predicted"] != case["label"]
    assert found["rules"]["rule"].endswith(case["label"]) and len(found["rules"]["neighbourhood"]) > 1
    assert "exemplars" in found["legend"][0]


def test_a_gradient_method_runs_on_a_model_with_weights(bundle, small_settings, project):
    bench = open_workbench(str(bundle), small_settings, explainer_chosen=False)
    with client_of(explorer_site(bench, Address(), None)) as client:
        job = explained(client, client.get("/api/cases").json()["cases"][1]["id"], explainer="grad_cam")
    assert job["state"] == "done" and bench.explainer == "lime"


@pytest.mark.parametrize("name", ["os.system", "xaigate.explainers.lime.Lime", "conf/explainer/lime.yaml", "../lime"])
def test_a_request_cannot_name_code(client, case, name):
    refusal = client.post(f"/api/images/{case['id']}/explain", json={"explainer": name})
    assert refusal.status_code == 400 and "Unknown explainer" in refusal.json()["detail"]


@pytest.mark.parametrize(
    ("route", "body", "status", "cause"),
    [
        ("explain", '{"segmenter": "os.system"}', 422, "segmenter"),
        ("explain", '{"target": "cat"}', 400, "Unknown class"),
        ("explain", '{"target": "\\ud800"}', (400, 422), ""),
        ("explain", '{"explainer": "grad_cam"}', 409, "torch weights"),
        ("explain", "[" * 100_000, (400, 422), ""),
        ("hide", '{"strokes": [{"radius": NaN, "points": [[0, 0]]}]}', 422, "radius"),
        ("hide", '{"strokes": [{"radius": 0.1, "points": [[2, 0]]}]}', 422, "points"),
        ("hide", '{"strokes": [{"radius": 0.1, "points": [' + "[0,0]," * 20_000 + "[0,0]]}]}", 422, "20,000"),
    ],
    ids=range(8),
)
def test_bad_requests_are_told_why(client, case, route, body, status, cause):
    refusal = client.post(
        f"/api/images/{case['id']}/{route}", content=body, headers={"Content-Type": "application/json"}
    )
    assert refusal.status_code in np.atleast_1d(status) and cause in refusal.json()["detail"]


@dataclass(frozen=True)
class Stepping(Explainer):
    """Scores ten images each time that the test lets it."""

    go: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))
    calls = 30

    def attribute(self, model, image, target, seed):
        for _ in range(3):
            assert self.go.acquire(timeout=30)
            model.predict(image[None].repeat(10, axis=0))
        return Explanation(image, target, np.ones(image.shape[:2]))


class Broken(Explainer):
    def attribute(self, model, image, target, seed):
        raise OSError(f"/home/{PRIVATE}")


def test_jobs_report_progress_wait_their_turn_and_can_be_stopped(bench, case):
    stepping = Stepping()
    offers = {"stepping": Offer("Stepping", stepping), "broken": Offer("Broken", Broken())}
    with client_of(explorer_site(replace(bench, offers=offers), Address(), None)) as client:

        def start():
            return client.post(f"/api/images/{case['id']}/explain", json={"explainer": "stepping"})

        first, *waiting = (start().json() for _ in range(jobs.MOST_UNFINISHED))
        assert [job["ahead"] for job in waiting] == list(range(1, jobs.MOST_UNFINISHED))
        assert start().status_code == 429
        client.delete(f"/api/jobs/{waiting.pop()['id']}")
        waiting.append(start().json())  # in the place that came free
        stepping.go.release()
        until(lambda: client.get(f"/api/jobs/{first['id']}").json()["calls"] == 10)
        assert client.get(f"/api/jobs/{first['id']}/attribution").status_code == 409
        for job in [*waiting[1:], first]:
            client.delete(f"/api/jobs/{job['id']}")
        stepping.go.release(1 + 3)  # too few, unless the first stops at its next call
        assert finished(client, waiting[0])["calls"] == 30
        assert client.get(f"/api/jobs/{first['id']}").status_code == 404
        failed = explained(client, case["id"], explainer="broken")
    assert failed["state"] == "failed" and PRIVATE not in failed["fault"]


def test_a_job_is_stopped_at_its_time_limit(client, case, monkeypatch):
    monkeypatch.setattr(jobs, "SECONDS_TO_RUN", -1)
    assert "Stopped after" in explained(client, case["id"], explainer="lime")["fault"]


def test_the_latent_map_is_the_stored_one_and_leads_to_cases(client, bench):
    found = client.get("/api/latent").json()
    assert np.allclose([point["flat"] for point in found["points"]], bench.latent.points[["x", "y"]])
    point = found["points"][5]
    assert client.get(f"/api/images/{point['id']}").json()["label"] == point["label"]
    assert len(found["pairs"]) == 3


def test_no_answer_names_a_file_or_a_patient(client, case):
    paths = ("model", "cases", f"images/{case['id']}", "latent", "openapi.json")
    said = [client.get(f"/api/{path}").text for path in paths] + [str(explained(client, case["id"]))]
    assert not any(PRIVATE in text or '"group"' in text for text in said)


def test_it_works_with_neither_data_nor_autoencoder_and_says_so(world, project):
    settings = world.settings(workspace=project)
    bench = open_workbench(str(write_bundle(project / "bare", world.data)), settings, explainer_chosen=False)
    with client_of(explorer_site(bench, Address(), None)) as client:
        about = client.get("/api/model").json()
        assert "data.root" in about["missing"]["cases"] and "xaigate autoencoder" in about["missing"]["latent"]
        assert about["explainer"] == "lime" and PRIVATE not in str(about)
        assert client.get("/api/cases").status_code == client.get("/api/latent").status_code == 404
        image = client.post("/api/uploads", content=saved(disc(0)[0])).json()["id"]
        assert pixels_of(explained(client, image)["result"]["overlay"]).shape[0] >= SIZE
        assert "autoencoder" in client.post(f"/api/images/{image}/explain", json={"explainer": "abele"}).text


def test_the_manual_names_every_route(client):
    manual = (REPOSITORY / "docs/viewer.md").read_text(encoding="utf-8")
    for path, methods in client.get("/api/openapi.json").json()["paths"].items():
        for method, described in methods.items():
            assert f"`{method.upper()} {path}`" in manual and described["description"]
