import json
import pickle
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from xaigate.data.images import read_image
from xaigate.data.settings import DataSettings, PhantomSettings
from xaigate.data.store import PreparedSet
from xaigate.errors import BadInput, Refused
from xaigate.steps.prepare import prepare, sources_path

CONF = Path(__file__).parents[2] / "conf"
SUITE = CONF / "expectations" / "default.yaml"
HOSTILE = "<b>sick & =1"


@pytest.fixture
def root(tmp_path):
    """Two classes of eight images in given splits, with a patient for every image."""
    generator = np.random.default_rng(0)
    for number, split in enumerate(2 * (["train"] * 4 + ["val"] * 2 + ["test"] * 2)):
        path = tmp_path / "scans" / split / ("well" if number < 8 else HOSTILE) / f"secret{number}_1.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, (20, 24), np.uint8)).resize((72, 60)).save(path)
    return tmp_path / "scans"


@pytest.fixture
def run(root, tmp_path):
    def prepared(suite=SUITE, **settings):
        values = {"root": str(root), "size": 20, "patient_pattern": r"secret\d+"} | settings
        return prepare(DataSettings(**values), tmp_path / "work", suite)

    return prepared


def rows_by_name(prepared):
    sources = pd.read_parquet(sources_path(prepared.folder.parents[1], prepared))
    rows = prepared.manifest.reset_index(names="row").merge(sources)
    return rows.set_index(rows["path"].map(lambda path: Path(path).stem))


def test_the_store_holds_what_the_reader_gives(run, root):
    Image.new("RGB", (30, 50), (200, 0, 0)).rotate(20).save(root / "train/well/secret99.jpg")
    mask = np.zeros((30, 30), np.uint8)
    mask[:, :15] = 1
    Image.fromarray(mask).save(root / "train/well/secret0_1_mask.png")
    prepared = run(aspect="crop")
    rows = rows_by_name(prepared)
    assert prepared.pixels.shape == (17, 20, 20, 3) and not prepared.pixels.flags.writeable
    for row in rows.itertuples():
        assert np.array_equal(prepared.image(row.row), read_image(row.path, **asdict(prepared.preprocessing)))
        assert prepared.classes[prepared.labels[row.row]] == Path(row.path).parent.name
        assert row.row in prepared.rows(Path(row.path).parents[1].name)
        assert (prepared.lesion(row.row) is None) == (row.Index != "secret0_1")
    assert prepared.lesion(rows.loc["secret0_1", "row"]).tolist() == [[True] * 10 + [False] * 10] * 20


def test_nothing_private_is_in_the_folder_and_names_stay_text(run, root):
    shutil.copy(root / "test/well/secret7_1.png", root / "train/well/secret0_2.png")
    prepared = run(leaks="drop")
    assert set(prepared.folder.iterdir()) == set(prepared.files)
    assert not any(b"secret" in file.read_bytes() or bytes(root) in file.read_bytes() for file in prepared.files)
    assert "secret" not in prepared.manifest.to_csv()
    report = prepared.report.read_text()
    assert "&lt;b&gt;sick" in report and HOSTILE not in report and "data:image" in report
    assert "data:image" not in prepared.report_without_images.read_text()


def test_the_digest_follows_content_only(run, root, tmp_path):
    first = run()
    assert run().folder == first.folder
    moved = shutil.copytree(root, tmp_path / "elsewhere")
    (moved / "train/well/secret0_1.png").rename(moved / "train/well/secret50.png")
    shutil.copy(moved / "train/well/secret50.png", moved / "train/well/secret50_copy.png")
    assert run(root=str(moved)).digest == first.digest
    (root / "train/well/secret0_1.png").rename(root / "train" / HOSTILE / "secret0_1.png")
    assert run().digest != first.digest


def test_all_unreadable_files_are_listed_and_nothing_is_written(run, root, tmp_path):
    (root / "train/well/secret20.png").write_bytes(b"")
    (root / "test/well/secret21.png").write_bytes((root / "test/well/secret7_1.png").read_bytes()[:300])
    with pytest.raises(BadInput, match=r"(?s)secret21.png: .*truncated.*secret20.png: .*not a PNG.*unreadable=skip"):
        run()
    assert not [path for path in (tmp_path / "work").rglob("*") if path.is_file() and path.suffix != ".lock"]
    assert "Files that cannot be read: 2" in run(unreadable="skip").report.read_text()


def test_leaks_stop_the_run_until_they_are_dropped(run, root):
    (root / "train/well/secret0_1.png").rename(root / "train/well/secret6_2.png")
    shutil.copy(root / "val/well/secret4_1.png", root / "train/well/secret30.png")
    with pytest.raises(BadInput, match=r"(?s)1 patients and 1 identical images.*data.leaks=drop"):
        run()
    rows = rows_by_name(run(leaks="drop"))
    assert len(rows) == 15 and not {"secret6_2", "secret30"} & set(rows.index)
    groups = rows_by_name(run(resplit=True))["group"]
    assert groups["secret6_1"] == groups["secret6_2"] and groups["secret4_1"] == groups["secret30"]


def test_identical_images_with_two_labels(run, root):
    shutil.copy(root / "train/well/secret0_1.png", root / "train" / HOSTILE / "secret0_2.png")
    with pytest.raises(BadInput, match=r"(?s)different labels: 1.*data.conflicts=drop"):
        run()
    assert len(run(conflicts="drop")) == 15


def test_near_duplicates_of_held_out_images_leave_training(run, root):
    for source, copy in (("test/well/secret7_1.png", "secret40.jpg"), ("train/well/secret1_1.png", "secret41.jpg")):
        Image.open(root / source).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(root / "train/well" / copy)
    prepared = run()
    groups = rows_by_name(prepared)["group"]
    assert "secret40" not in groups and groups["secret41"] == groups["secret1_1"]
    assert "dropped: 1 from train" in prepared.report.read_text()


def test_a_format_that_gives_the_class_away_is_reported(run, root):
    for path in root.glob("*/well/*"):
        Image.open(path).convert("RGBA").save(path)
    found = {each["trait"]: each["accuracy"] for each in run().description["shortcuts"]}
    assert found["colour mode"] == 1 and found["file format"] == 0.5


def test_data_that_fails_validation_is_refused(run, root):
    Image.new("L", (40, 40)).save(root / "train/well/secret60.png")
    with pytest.raises(Refused, match=r"(?s)blank: 1 of 17.*secret60.png"):
        run()


@pytest.mark.parametrize(
    ("expectations", "cause"),
    [
        ([], "holds no expectations"),
        ([{"type": "expect_colum_values_to_be_unique", "kwargs": {"column": "id"}}], "expect_colum_values"),
        ([{"type": "expect_column_values_to_be_unique", "kwargs": {"column": "idd"}}], "column 'idd'"),
    ],
)
def test_a_suite_that_checks_nothing_is_refused(run, tmp_path, expectations, cause):
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump({"expectations": expectations}))
    with pytest.raises(BadInput, match=cause):
        run(tmp_path / "suite.yaml")


def test_phantoms_folds_and_reopening(tmp_path):
    prepared = prepare(DataSettings(size=32, phantoms=PhantomSettings(count=60)), tmp_path, SUITE)
    assert (prepared.name, prepared.pixels.shape) == ("phantoms", (60, 32, 32, 1))
    fold = pickle.loads(pickle.dumps(prepared.with_fold(1, 5)))
    assert fold.digest == prepared.digest and len(fold.rows("test")) == 12
    assert set(fold.rows("test")) != set(prepared.rows("test"))
    assert (fold.manifest.groupby("group")["split"].nunique() == 1).all()
    assert prepare(DataSettings(prepared=str(prepared.folder)), tmp_path, SUITE).digest == prepared.digest
    for change, cause in (({"validated": False}, "did not pass"), ({"format_version": 99}, "upgrade")):
        (prepared.folder / "dataset.json").write_text(json.dumps(prepared.description | change))
        with pytest.raises(BadInput, match=cause):
            PreparedSet(prepared.folder)


@pytest.mark.parametrize("preset", sorted(CONF.glob("data/*.yaml")), ids=lambda path: path.stem)
def test_presets_need_a_root(preset, tmp_path):
    settings = DataSettings(**yaml.safe_load(preset.read_text()))
    if preset.stem in ("default", "phantoms"):
        assert settings.phantoms == PhantomSettings()
    else:
        with pytest.raises(BadInput, match=f"'{preset.stem}' needs data.root"):
            prepare(settings, tmp_path, SUITE)
