import io
import json
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pydicom import Dataset
from pydicom.pixels import apply_modality_lut, apply_windowing
from pydicom.uid import DeflatedExplicitVRLittleEndian

from xaigate.data.images import decode, read_image
from xaigate.data.masks import read_mask
from xaigate.data.settings import Preprocessing
from xaigate.errors import BadInput

quick = settings(max_examples=25, deadline=None, derandomize=True)
SPOT = np.zeros((20, 30), bool)
SPOT[4:12, 5:20] = True


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def dicom(values, mode="MONOCHROME2", **elements):
    dataset = Dataset()
    dataset.SOPClassUID = "1.2.840.10008.5.1.4.1.1.7"
    dataset.set_pixel_data(values, mode, 8 * values.itemsize)
    dataset.update(elements)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return dataset, file.getvalue()


@quick
@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 60), st.sampled_from(["PNG", "TIFF", "BMP"]))
def test_resizes_as_pillow_does(height, width, size, format):
    pixels = np.random.default_rng(size).integers(0, 256, (height, width, 3), np.uint8)
    expected = Image.fromarray(pixels).resize((size, size), Image.Resampling.BILINEAR)
    assert np.array_equal(read_image(saved(pixels, format), size), expected)


@quick
@given(st.integers(16, 90), st.integers(16, 90), st.integers(16, 60), st.sampled_from(["stretch", "pad", "crop"]))
def test_a_mask_takes_the_geometry_of_its_image(height, width, size, aspect):
    pixels = np.zeros((height, width), np.uint8)
    pixels[: height * 2 // 3, width // 3 :] = 255
    file = saved(pixels)
    assert np.array_equal(read_mask(file, size, aspect=aspect), read_image(file, size, aspect=aspect)[..., 0] >= 128)


def test_padding_and_cropping_keep_proportions():
    pixels = np.zeros((40, 80), np.uint8)
    pixels[10:30, 30:50] = 255
    assert read_mask(saved(pixels), 40, aspect="pad").sum() == 10 * 10
    assert read_mask(saved(pixels), 40, aspect="crop").sum() == 20 * 20


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(orientation, format):
    exif = Image.Exif()
    exif[274] = orientation
    file = saved(np.arange(24, dtype=np.uint8).reshape(4, 6) * 10, format, exif=exif)
    assert np.array_equal(read_image(file), ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB"))


def test_sixteen_bits_are_scaled_not_clipped():
    file = saved(np.array([[1000, 2000, 3550]], np.uint16))
    assert read_image(file)[0, :, 0].tolist() == [0, 100, 255]
    assert read_image(file, window=(2000, 100))[0, :, 0].tolist() == [0, 129, 255]


def test_what_is_transparent_is_black():
    file = saved(np.array([[[9, 99, 199, 255], [255, 255, 255, 0]]], np.uint8))
    assert read_image(file).tolist() == [[[9, 99, 199], [0, 0, 0]]]


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
@pytest.mark.parametrize("mode", ["MONOCHROME1", "MONOCHROME2"])
def test_dicom_windows_agree_with_pydicom(mode, function):
    stored = np.arange(0, 4000, 10, np.uint16).reshape(20, 20)
    window = {"WindowCenter": [40, 900], "WindowWidth": [400, 50], "VOILUTFunction": function}
    dataset, file = dicom(stored, mode, RescaleSlope=2, RescaleIntercept=-1024, PatientID="P7", **window)
    shown = apply_windowing(apply_modality_lut(stored, dataset), dataset)
    expected = 255 * (shown - shown.min()) / np.ptp(shown)
    assert np.abs(read_image(file)[..., 0] - (255 - expected if mode == "MONOCHROME1" else expected)).max() <= 0.6
    assert decode(file).patient == "P7"


def test_a_chosen_window_replaces_the_files():
    stored = np.array([[0, 424, 2000]], np.uint16)
    _, file = dicom(stored, RescaleSlope=1, RescaleIntercept=-1024, WindowCenter=40, WindowWidth=80)
    kept = Preprocessing(**json.loads(json.dumps(asdict(Preprocessing(window=(-600, 500))))))
    assert read_image(file, window=kept.window)[0, :, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "not a PNG"),
        (saved(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8))[:2000], "truncated"),
        (saved(Image.new("1", (9000, 8000))), "limit of 64,000,000"),
        (saved(Image.new("L", (4, 4)), "TIFF", save_all=True, append_images=[Image.new("L", (4, 4))]), "2 frames"),
        (dicom(np.zeros((3, 4, 4), np.uint8))[1], "3 frames"),
        (dicom(np.zeros((4, 4), np.uint8), Rows=60000, Columns=60000)[1], "limit of 64,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(file, cause):
    with pytest.raises(BadInput, match=cause):
        read_image(file)


def test_a_deflated_dicom_is_read_unless_it_unpacks_to_too_much(monkeypatch):
    values = np.arange(64 * 64).reshape(64, 64).astype(np.uint8)
    dataset, plain = dicom(values)
    dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    dataset.save_as(deflated := io.BytesIO(), enforce_file_format=True)
    np.testing.assert_array_equal(read_image(deflated.getvalue()), read_image(plain))
    monkeypatch.setattr("xaigate.data.dicom.MOST_INFLATED_BYTES", values.size)
    with pytest.raises(BadInput, match="unpacks to more than"):
        read_image(deflated.getvalue())


def reversed_palette():
    image = Image.fromarray((~SPOT).astype(np.uint8))
    image.putpalette([255, 255, 255, 0, 0, 0])
    return saved(image)


def painted(colour, background):
    return saved(np.where(SPOT[..., None], colour, background).astype(np.uint8))


@pytest.mark.parametrize(
    "file",
    [
        saved(SPOT),
        saved(SPOT.astype(np.uint8)),
        saved(SPOT.astype(np.uint16) * 2),
        saved(SPOT.astype(np.uint8) * 255, "JPEG", quality=60),
        reversed_palette(),
        painted([0, 0, 1], [0, 0, 0]),
        painted([255, 255, 255, 255], [255, 255, 255, 0]),
        painted([0, 0, 0, 255], [0, 0, 0, 0]),
    ],
    ids=["1-bit", "0/1", "16-bit", "jpeg", "palette", "faint blue", "white on clear", "black on clear"],
)
def test_masks_are_read_by_what_they_show(file):
    assert np.array_equal(read_mask(file), SPOT)


def test_a_tiny_lesion_survives_shrinking():
    mask = np.zeros((2000, 2000), bool)
    mask[1000:1003, 500:503] = True
    assert np.argwhere(read_mask(saved(mask), 20)).tolist() == [[10, 5]]


def test_the_library_imports_without_the_platform():
    program = (
        "import sys, xaigate.data.store, xaigate.data.masks, xaigate.data.phantoms, xaigate.steps.prepare;"
        "print({'mlflow', 'great_expectations', 'pydantic', 'pydicom', 'torch', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.mark.parametrize("extension", [".png", ".tiff"])
@pytest.mark.parametrize("alpha", [[], [65535]])
def test_twelve_bits_in_sixteen_bit_colour_keep_their_range(extension, alpha):
    import cv2

    blue_green_red = np.array([[[0, 0, 4080, *alpha], [0, 1600, 0, *alpha], [16, 0, 0, *alpha]]], np.uint16)
    file = cv2.imencode(extension, blue_green_red)[1].tobytes()
    assert read_image(file).tolist() == [[[255, 0, 0], [0, 100, 0], [0, 0, 1]]]
