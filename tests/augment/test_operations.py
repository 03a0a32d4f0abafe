"""The batched operations against torchvision's, which take one image and one amount at a time."""

import math

import numpy as np
import pytest
import torch
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as stock

from xaigate.augment.flip_crop import flip_and_crop
from xaigate.augment.operations import GEOMETRIC, TONAL, Step, apply_steps

HEIGHT, WIDTH = 40, 56
BILINEAR = InterpolationMode.BILINEAR


def affine(image, translate=(0, 0), slopes=(0, 0)):
    shear = [math.degrees(math.atan(slope)) for slope in slopes]
    return stock.affine(image, 0, list(translate), 1, shear, BILINEAR, center=[0, 0])


STOCK = {
    "Identity": (lambda image, _: image, [0]),
    "Rotate": (lambda image, degrees: stock.rotate(image, degrees, BILINEAR), [-30, 7, 30]),
    "ShearX": (lambda image, slope: affine(image, slopes=(slope, 0)), [-0.99, 0.3]),
    "ShearY": (lambda image, slope: affine(image, slopes=(0, slope)), [-0.3, 0.99]),
    "TranslateX": (lambda image, share: affine(image, (round(share * WIDTH), 0)), [-1 / 7, 0.1]),
    "TranslateY": (lambda image, share: affine(image, (0, round(share * HEIGHT))), [-0.1, 1 / 7]),
    "AutoContrast": (lambda image, _: stock.autocontrast(image), [0, 0]),
    "Equalize": (lambda image, _: stock.equalize(image), [0, 0]),
    "Invert": (lambda image, _: stock.invert(image), [0]),
    "Posterize": (stock.posterize, [0, 4, 6, 8]),
    "Solarize": (stock.solarize, [0, 100, 255]),
    "Brightness": (lambda image, amount: stock.adjust_brightness(image, 1 + amount), [-0.9, 0.9]),
    "Color": (lambda image, amount: stock.adjust_saturation(image, 1 + amount), [-0.9, 0.9]),
    "Contrast": (lambda image, amount: stock.adjust_contrast(image, 1 + amount), [-0.9, 0.9]),
    "Sharpness": (lambda image, amount: stock.adjust_sharpness(image, 1 + amount), [-0.9, 0.9]),
}
ROUNDING = 2  # torchvision truncates the grey image, scales it by up to 0.9 and truncates again


def noise(count, channels):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(30, 200, (count, channels, HEIGHT, WIDTH), dtype=torch.uint8, generator=generator)


def test_every_operation_has_an_oracle():
    assert set(STOCK) == {"Identity", *GEOMETRIC, *TONAL}


@pytest.mark.parametrize("channels", [1, 3])
def test_a_batch_of_mixed_operations_matches_torchvision_image_by_image(channels):
    cases = [(name, amount) for name, (_, amounts) in STOCK.items() for amount in amounts]
    cases = [cases[index] for index in np.random.default_rng(0).permutation(len(cases))]
    images = noise(len(cases), channels)
    names, amounts = zip(*cases, strict=True)
    results = apply_steps(images.float(), [Step(np.array(names), np.array(amounts, dtype=float))])
    for (name, amount), image, result in zip(cases, images, results, strict=True):
        assert (result - STOCK[name][0](image, amount)).abs().max() < ROUNDING, (name, amount)


@pytest.mark.parametrize("name", ["AutoContrast", "Equalize"])
def test_a_flat_image_has_no_contrast_to_stretch(name):
    flat = torch.full((1, 1, HEIGHT, WIDTH), 90.0)
    assert torch.equal(apply_steps(flat, [Step(np.array([name]), np.zeros(1))]), flat)


def test_flip_and_crop_match_torchvision():
    images = noise(4, 3).float()
    flips = np.array([False, True, True, False])
    boxes = np.array([[2, 3, 37, 52], [0, 4, 38, 52], [0, 0, HEIGHT, WIDTH], [0, 0, HEIGHT, WIDTH]])
    for image, flip, box, result in zip(images, flips, boxes, flip_and_crop(images, flips, boxes), strict=True):
        expected = stock.resized_crop(image, *box.tolist(), size=[HEIGHT, WIDTH])
        expected = stock.horizontal_flip(expected) if flip else expected
        # At the rim torchvision repeats the box's last pixel, where one resampling pass sees its real neighbour.
        torch.testing.assert_close(result[:, 1:-1, 1:-1], expected[:, 1:-1, 1:-1], atol=0.01, rtol=0)


def test_mixed_precision_does_not_move_pixels():
    images, steps = noise(2, 1).float(), [Step(np.array(["Rotate", "ShearX"]), np.array([20.0, 0.3]))]
    with torch.autocast("cpu"):
        inside = apply_steps(images, steps)
    assert torch.equal(inside, apply_steps(images, steps))
