"""data.resize: a store that is larger than the network's input."""

import json
from dataclasses import asdict, replace

import mlflow
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from torchvision.transforms import v2

from xaigate import BadInput, Classifier, read_image, read_mask
from xaigate.config.settings import load_settings
from xaigate.data.settings import Preprocessing
from xaigate.data.store import PreparedSet
from xaigate.models.graph import Signature
from xaigate.steps.prepare import prepare, sources_path

CROP = {"data.size": 28, "data.resize": 33, "data.aspect": "crop"}


def smooth(rng, width, height):
    return Image.fromarray(rng.integers(0, 256, (6, 6, 3), np.uint8)).resize((width, height), Image.Resampling.BICUBIC)


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    """Oblong images with a white lesion and its mask; every fifth lies in the margin that the crop takes off."""
    root, rng = tmp_path_factory.mktemp("raw"), np.random.default_rng(0)
    for index in range(40):
        pixels, mask = np.array(smooth(rng, 132, 99)) // 2, np.zeros((99, 132), bool)
        top, left = rng.integers(12, 60), rng.integers(30, 80)
        mask[(slice(0, 3) if index % 5 == 0 else slice(top, top + 21)), left : left + 18] = True
        pixels[mask] = 255
        for kind, picture in (("images", pixels), ("lesion masks", mask)):
            (folder := root / "ab"[index % 2] / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(folder / f"{index}.png")
    return root


def prepared(workspace, overrides):
    settings = load_settings(overrides)
    return prepare(settings.data, workspace, settings.expectations)


@pytest.mark.parametrize(("shape", "resize", "size"), [((600, 450), 256, 224), ((90, 150), 60, 56), ((80, 80), 61, 56)])
def test_an_image_is_what_torchvisions_resize_and_centre_crop_give(tmp_path, shape, resize, size):
    image = smooth(np.random.default_rng(0), *shape)
    image.save(tmp_path / "case.png")
    expected = np.array(v2.CenterCrop(size)(v2.Resize(resize)(image))).astype(int)
    found = read_image(tmp_path / "case.png", size, aspect="crop", resize=resize)
    # torchvision rounds the longer side to whole pixels, which moves an oblong picture by under one.
    assert np.abs(found - expected).mean() <= (0 if shape[0] == shape[1] else 1.5)


def test_stored_images_and_masks_are_cropped_alike_and_as_files_are(raw, tmp_path):
    data = prepared(tmp_path, CROP | {"data.root": str(raw)})
    assert (data.uncropped.shape[1:], data.pixels.shape[1:]) == ((33, 33, 3), (28, 28, 3))
    paths = pd.read_parquet(sources_path(tmp_path, data)).set_index("id")["path"][data.manifest["id"]]
    assert data.manifest["has_lesion"].sum() == 32
    for row, path in enumerate(paths):
        np.testing.assert_array_equal(data.image(row), read_image(path, **asdict(data.preprocessing)))
        mask = read_mask(path.replace("/images/", "/lesion masks/"), 28, aspect="crop", resize=33)
        np.testing.assert_array_equal(mask, data.lesion(row) if mask.any() else False)
        brightness = data.image(row).min(axis=-1)
        assert mask[brightness > 230].all() and not mask[brightness < 120].any()


def test_the_crop_is_in_the_digest_and_only_a_crop_needs_the_new_format(raw, tmp_path):
    unmasked = {"data.root": str(raw), "data.exclude": "*/lesion masks"}
    whole, same, cropped = (
        prepared(tmp_path, unmasked | {"data.size": size, "data.resize": resize})
        for size, resize in ((33, None), (33, 33), (28, 33))
    )
    assert not whole.manifest["has_lesion"].any()
    np.testing.assert_array_equal(whole.pixels, cropped.uncropped)
    assert whole.digest == same.digest != cropped.digest
    assert [data.description["format_version"] for data in (whole, same, cropped)] == [1, 1, 2]
    assert set(whole.description["preprocessing"]) == {"size", "aspect", "window"}


def test_a_file_gets_one_answer_in_training_explaining_and_serving(raw, cli, project):
    words = [f"{key}={value}" for key, value in CROP.items()] + [f"data.root={raw}", "aug=scale_rotate_crop"]
    words += ["model=test_resnet", "model.weights=random", "train.epochs=1", "train.unknown_share=0.5"]
    trained = cli("train", *words, "train.loss=one_vs_rest", "--json").json
    data = PreparedSet(next(project.glob("outputs/prepare/[!.]*")))
    table = pd.read_parquet(next(project.glob("outputs/train/*/predictions.parquet"))).query("split == 'val'")
    paths = pd.read_parquet(sources_path(project / "outputs", data)).set_index("id")["path"][table["image"]]
    answers = np.where(table["answered"], np.array(data.classes)[table["predicted"]], "unknown").tolist()
    assert answers.count("unknown") == len(table) // 2
    assert trained["metrics"]["val_coverage"] == table["answered"].mean()

    files = [project.joinpath(path).read_bytes() for path in paths]
    served = mlflow.pyfunc.load_model(trained["model"]).predict(files, params={"decide": True})
    np.testing.assert_allclose(served[["a", "b"]], table[["p0", "p1"]], atol=1e-6)
    explained = cli("explain", trained["model"], *paths, "explainer=centre", "--json").json["images"]
    assert served["predicted"].tolist() == [image["answer"] for image in explained] == answers

    bundle = project / trained["bundle"]
    assert Classifier.load(bundle / "model.onnx").signature == Classifier.load(bundle).signature
    assert json.loads((bundle / "bundle.json").read_text())["format_version"] == 2


def test_a_signature_with_a_part_from_a_later_version_is_refused():
    stored = Signature(("a", "b"), Preprocessing()).to_json()
    for later in (stored | {"temperature": 2}, stored | {"preprocessing": {"size": 224, "temperature": 2}}):
        with pytest.raises(BadInput, match=r"temperature.*Upgrade"):
            Signature.from_json(later)


def test_a_resize_below_the_size_is_refused():
    with pytest.raises(BadInput, match=r"data\.resize must be from data\.size \(224\)"):
        load_settings({"data.resize": 200})


def test_only_the_same_crop_can_be_shrunk():
    paper = Preprocessing(224, "crop", None, 256)
    assert paper.shrinks_to(replace(paper, size=56, resize=64))
    assert not any(paper.shrinks_to(replace(paper, size=112, resize=resize)) for resize in (None, 256))
