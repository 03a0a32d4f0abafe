"""Public sets in their publishers' layouts, against the counts that are published with them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from xaigate.data.images import read_image
from xaigate.data.layout.inventory import image_files
from xaigate.data.masks import read_mask
from xaigate.data.settings import DataSettings
from xaigate.errors import BadInput
from xaigate.steps.prepare import prepare, sources_path

CONF = Path(__file__).parents[2] / "conf"


@pytest.fixture
def prepared(real_data, tmp_path):
    def run(preset, folder):
        values = yaml.safe_load((CONF / "data" / f"{preset}.yaml").read_text())
        settings = DataSettings(**values, root=str(real_data / folder), size=32)
        result = prepare(settings, tmp_path, CONF / "expectations" / "default.yaml")
        return result.manifest.merge(pd.read_parquet(sources_path(tmp_path, result)))

    return run


def counts(manifest, *columns):
    return manifest.groupby(list(columns)).size().tolist()


def test_covid_qu_ex(prepared):
    manifest = prepared("default", "covid_qu_ex")
    assert counts(manifest, "label", "split") == [80, 256, 64] * 3
    assert manifest["has_organ"].all() and manifest["has_lesion"].equals(manifest["label"] == "COVID-19")
    assert manifest["group"].duplicated(keep=False).mean() < 0.01


def test_covid_ct(prepared):
    manifest = prepared("covid_ct", "covid_ct")
    assert counts(manifest, "label", "split") == [77, 147, 48, 80, 187, 46]
    assert manifest.groupby("label")["group"].nunique().tolist() == [164, 142]


def test_br35h(prepared, real_data):
    manifest = prepared("br35h", "br35h")
    assert counts(manifest, "label", "has_lesion") == [600, 280, 320]
    estimate = pd.read_csv(real_data / "br35h" / "near_duplicate_groups.csv", header=0, names=["file", "family"])
    both = manifest.assign(file=manifest["path"].str.split("/").str[-2:].str.join("/")).merge(estimate)
    assert both.duplicated(["family", "group"], keep=False)[both.duplicated("family", keep=False)].mean() >= 0.95
    assert max(counts(manifest, "group")) < 0.05 * len(manifest)
    with pytest.raises(BadInput, match=r"(?s)Br35H-Mask-RCNN.*data.exclude"):
        prepared("default", "br35h")


@pytest.mark.parametrize(
    ("preset", "expected"),
    [("ham10000", [202, 220, 254, 92, 252, 402, 114]), ("isic2019", [81, 220, 254, 92, 252, 402, 121, 114])],
)
def test_skin_lesions(prepared, preset, expected):
    manifest = prepared(preset, "ham10000")
    assert counts(manifest, "label") == expected
    assert manifest["has_lesion"].all() and manifest["group"].nunique() == 1057


@pytest.mark.parametrize("preset", ["breast_usg", "default"])
def test_breast_ultrasound(prepared, preset):
    manifest = prepared(preset, "breast_usg_sample")
    assert counts(manifest, "label") == [154, 98, 4] and manifest["has_lesion"].sum() == 252


def test_awkward_files(real_data):
    images, refused = {}, {}
    for path in image_files([real_data / "awkward_files"]):
        try:
            images[path.name] = read_image(path, 64).astype(float)
        except BadInput as error:
            refused[path.name] = str(error)
    assert len(refused) == 2
    assert "10 frames" in refused["emri_small_RLE.dcm"] and "without pixels" in refused["reportsi.dcm"]
    assert all(np.ptp(image) > 50 for image in images.values())
    for name in ("MR_small_bigendian.dcm", "MR_small_jpeg_ls_lossless.dcm"):
        assert np.array_equal(images[name], images["MR_small.dcm"])
    assert np.array_equal(images["693_J2KR.dcm"], images["693_UNCR.dcm"])
    for turn in (3, 6, 8):
        assert np.abs(images[f"Landscape_{turn}.jpg"] - images["Landscape_1.jpg"]).mean() < 3
    for path in (real_data / "awkward_files" / "palette_masks").glob("*.png"):
        assert read_mask(path).any() and not read_mask(path)[0, 0]
