import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import draw

from xaigate.data.samples import case_sample
from xaigate.data.settings import DataSettings
from xaigate.errors import BadInput

SIZE = 64
BOX = np.zeros((SIZE, SIZE), bool)
BOX[8:24, 16:48] = True
RECT = {"name": "rect", "x": 16, "y": 8, "width": 32, "height": 16}
CORNERS = [[16, 8], [48, 8], [48, 24], [16, 24]]


def via(*shapes, **attributes):
    regions = [{"shape_attributes": shape, "region_attributes": attributes} for shape in shapes]
    return {"a.png1": {"filename": "a.png", "regions": regions}}


def coco(**annotation):
    images = [{"id": 5, "file_name": "C:\\scans\\a.png", "width": SIZE, "height": SIZE}]
    return {"images": images, "annotations": [{"image_id": 5, "category_id": 1, **annotation}]}


def labelme(*shapes, size=SIZE):
    return {"imagePath": "sick/a.png", "imageWidth": size, "imageHeight": size, "shapes": list(shapes)}


@pytest.fixture
def sample(put, cases, tmp_path):
    put("sick/a.png", "well/b.png", content=BOX.astype(np.uint8) * 255)

    def read(document=None, **settings):
        if isinstance(document, str):
            put("regions.csv", content=document)
        elif document:
            put("regions.json", content=json.dumps(document))
        return case_sample(cases(**settings)["sick/a.png"], tmp_path, DataSettings(size=SIZE, **settings))

    return read


@pytest.mark.parametrize(
    "document",
    [
        via(RECT, {"name": "point", "cx": 2, "cy": 60}),
        {
            "_via_img_metadata": via(
                {"name": "polygon", "all_points_x": [16, 48, 48, 16], "all_points_y": [8, 8, 24, 24]}
            )
        },
        {"a.png1": {"filename": "a.png", "regions": {"0": {"shape_attributes": RECT}}}},
        '#filename,region_shape_attributes\r\na.png,"' + json.dumps(RECT).replace('"', '""') + '"\r\nb.png,{}',
        coco(segmentation=[np.ravel(CORNERS).tolist()], bbox=[0, 0, 60, 60]),
        coco(segmentation=[], bbox=[16, 8, 32, 16]),
        coco(segmentation={"size": [64, 64], "counts": [16 * 64 + 8, *[16, 48] * 31, 16, 40 + 16 * 64]}),
        coco(
            segmentation={
                "size": [64, 64],
                "counts": "XP1`0`10000000000000000000000000000000000000000000000000000000000000ho0",
            }
        ),  # pycocotools
        labelme({"label": "mass", "points": CORNERS}),
        labelme({"label": "mass", "shape_type": "rectangle", "points": [[96, 48], [32, 16]]}, size=128),
    ],
)
def test_every_format_gives_the_planted_box(sample, document):
    assert np.array_equal(sample(document).lesion, BOX)


@pytest.mark.parametrize("theta", [0, 0.6, -1.1])
def test_ellipses_turn_clockwise(sample, theta):
    drawn = sample(via({"name": "ellipse", "cx": 30.5, "cy": 33.5, "rx": 25, "ry": 9, "theta": theta})).lesion
    expected = np.zeros_like(drawn)
    expected[draw.ellipse(33, 30, 9, 25, rotation=-theta)] = True
    assert (drawn & expected).sum() / (drawn | expected).sum() > 0.97


def test_region_labels_tell_organs_from_lesions(sample):
    everything = [[0, 0], [64, 0], [64, 64], [0, 64]]
    document = labelme({"label": "Left lung", "points": everything}, {"label": "mass", "points": CORNERS})
    found = sample(document)
    assert found.organ.all() and np.array_equal(found.lesion, BOX)
    with pytest.raises(BadInput, match="Did you mean 'mass'"):
        sample(document, lesion_labels="mas")


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("source", ["via", "mask", "upright mask"])
def test_annotations_turn_with_their_image(sample, put, tmp_path, orientation, source):
    stored, exif = Image.fromarray(BOX[:32].astype(np.uint8) * 255), Image.Exif()
    exif[274] = orientation
    stored.save(tmp_path / "sick/a.png", exif=exif)
    if source != "via":
        upright = ImageOps.exif_transpose(Image.open(tmp_path / "sick/a.png"))
        put("sick/a_mask.png", content=np.asarray(stored if source == "mask" else upright))
    told = {"annotation_frame": "upright"} if source == "upright mask" and orientation < 5 else {}
    found = sample(via(RECT) if source == "via" else None, **told)
    assert np.array_equal(found.lesion, found.pixels[..., 0] >= 128)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (via({"name": "rect", "x": 1}), "lacks the field 'y'"),
        (via(RECT | {"x": 500}), "outside the 64×64 image"),
        (via({"name": "star"}), "Unknown VIA shape"),
        (coco(segmentation={"size": [64, 64], "counts": [5, 5]}), "do not fill"),
    ],
)
def test_faults_are_named(sample, document, cause):
    with pytest.raises(BadInput, match=cause):
        sample(document)
