import io
import os
import sys

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian

from tests.viewer.discs import CLASSES, PRIVATE, SIZE, disc, saved
from tests.viewer.serving import client_of, explained, pixels_of, until
from xaigate.viewer import explorer, guard
from xaigate.viewer.address import Address
from xaigate.viewer.shelf import Shelf

IMAGE = disc(2, size=90)[0][:70]


def dicom(pixels, syntax=ExplicitVRLittleEndian):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.PatientID, dataset.PatientName = "1.2.840.10008.5.1.4.1.1.7", PRIVATE, PRIVATE
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.set_pixel_data(pixels, "RGB", 8)
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "tolerance"),
    [
        (saved(IMAGE), 0),
        (saved(IMAGE, "JPEG", quality=98, subsampling=0), 6),
        (dicom(IMAGE), 0),
        (dicom(IMAGE, DeflatedExplicitVRLittleEndian), 0),
    ],
    ids=["png", "jpeg", "dicom", "deflated dicom"],
)
def test_an_upload_is_read_as_training_read_its_images(client, content, tolerance):
    answer = client.post("/api/uploads", content=content)
    expected = np.asarray(Image.fromarray(IMAGE).resize((SIZE, SIZE), Image.Resampling.BILINEAR))
    assert np.abs(pixels_of(answer.json()["picture"]) - expected.astype(int)).max() <= tolerance
    assert answer.json()["prediction"]["predicted"] == CLASSES[2] and PRIVATE not in answer.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"/etc/hostname", "not a PNG"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "not a PNG"),
        (saved(IMAGE)[:200], "truncated"),
        (dicom(IMAGE)[:-500], "bytes"),
        (saved(np.zeros((8100, 8100), bool)), "limit of 64,000,000"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_its_cause(client, content, cause):
    refusal = client.post("/api/uploads", content=content)
    assert refusal.status_code == 400 and cause in refusal.json()["detail"]


def test_a_form_is_told_how_to_upload(client):
    assert "--data-binary" in client.post("/api/uploads", files={"file": saved(IMAGE)}).json()["detail"]


def test_size_is_limited_whether_declared_or_streamed(client, monkeypatch):
    monkeypatch.setattr(guard, "MOST_UPLOAD_BYTES", 2**20)
    assert client.post("/api/uploads", content=bytes(2**20 + 1)).status_code == 413
    assert client.post("/api/uploads", content=(bytes(2**19) for _ in range(3))).status_code == 413


def test_nothing_is_written_to_disk(client):
    large, written, watching = np.random.default_rng(0).integers(0, 256, (1200, 1200, 3), np.uint8), [], [True]

    def watch(event, given):
        if watching and event == "open" and given[2] & (os.O_WRONLY | os.O_RDWR) and ".pyc" not in str(given[0]):
            written.append(given[0])

    sys.addaudithook(watch)  # it cannot be removed, only silenced
    try:
        for content in (saved(large, compress_level=0), dicom(large)):
            image = client.post("/api/uploads", content=content).json()["id"]
        assert explained(client, image, explainer="abele")["state"] == "done"
    finally:
        watching.clear()
    assert not written


def test_an_upload_takes_its_explanations_with_it(client):
    image = client.post("/api/uploads", content=saved(IMAGE)).json()["id"]
    job = explained(client, image, explainer="edges")["id"]
    client.delete(f"/api/uploads/{image}")
    assert client.get(f"/api/images/{image}").status_code == client.get(f"/api/jobs/{job}").status_code == 404


def test_uploads_expire_with_no_request_to_prompt_it(bench, monkeypatch):
    monkeypatch.setattr(explorer, "SECONDS_BETWEEN_SWEEPS", 0.01)
    now, shelves = [0], []
    monkeypatch.setattr(explorer, "Shelf", lambda *limits: shelves.append(Shelf(*limits, lambda: now[0])) or shelves[0])
    with client_of(explorer.explorer_site(bench, Address(), None)) as client:
        client.post("/api/uploads", content=saved(IMAGE))
        assert shelves[0].held()
        now[0] = explorer.UPLOAD_SECONDS + 1
        until(lambda: not shelves[0].held())


def test_the_upload_unused_for_longest_makes_room(client):
    def upload():
        return client.post("/api/uploads", content=saved(IMAGE)).json()["id"]

    first, second, *_ = (upload() for _ in range(explorer.MOST_UPLOADS))
    client.get(f"/api/images/{first}")
    upload()
    assert [client.get(f"/api/images/{image}").status_code for image in (first, second)] == [200, 404]
