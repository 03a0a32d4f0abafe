"""The image operations of the AutoAugment family, with a separate amount for each image.

They follow torchvision's functional transforms, which take one amount for a whole batch. Names are torchvision's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional
from torchvision.transforms.v2.functional import equalize, rgb_to_grayscale

from xaigate.augment.base import upload
from xaigate.augment.warp import identities, warp

GEOMETRIC = ("Rotate", "ShearX", "ShearY", "TranslateX", "TranslateY")


@dataclass(frozen=True)
class Step:
    """One operation for each of N images.

    Amounts are degrees (Rotate), a slope (Shear), a share of the side (Translate), bits kept (Posterize), a grey level
    (Solarize), or the factor minus one (Brightness, Color, Contrast, Sharpness). The others ignore theirs.
    """

    operations: np.ndarray
    amounts: np.ndarray


def apply_steps(images: torch.Tensor, steps: list[Step]) -> torch.Tensor:
    """Run the steps in turn on a copy, with one call for all the images that drew the same operation."""
    images = images.clone()
    for step in steps:
        moved = np.flatnonzero(np.isin(step.operations, GEOMETRIC))
        if len(moved):
            index = upload(moved, images.device)
            images.index_copy_(0, index, warp(images[index], _matrices(step, *images.shape[-2:])[moved]))
        for name in sorted(set(step.operations) - {"Identity", *GEOMETRIC}):
            chosen = np.flatnonzero(step.operations == name)
            index = upload(chosen, images.device)
            amounts = upload(step.amounts[chosen], images.device).view(-1, 1, 1, 1)
            images.index_copy_(0, index, TONAL[name](images[index], amounts).clamp_(0, 255))
    return images


def _matrices(step: Step, height: int, width: int) -> np.ndarray:
    degrees, shear_x, shear_y, right, down = (np.where(step.operations == name, step.amounts, 0) for name in GEOMETRIC)
    angle = np.radians(degrees)
    matrices = identities(len(angle))
    matrices[:, 0, 0] = matrices[:, 1, 1] = np.cos(angle)
    matrices[:, 0, 1] = shear_x - np.sin(angle)
    matrices[:, 1, 0] = shear_y + np.sin(angle)
    # Shears pivot on the top left corner and shifts are whole pixels, as in the published policies.
    matrices[:, 0, 2] = shear_x * height / 2 - np.rint(right * width)
    matrices[:, 1, 2] = shear_y * width / 2 - np.rint(down * height)
    return matrices


def _autocontrast(images: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
    # torchvision's version indexes by a mask, which makes the host wait for the device.
    darkest = images.amin(dim=(2, 3), keepdim=True)
    span = images.amax(dim=(2, 3), keepdim=True) - darkest
    return torch.where(span > 0.5, (images - darkest) * (255 / span), images)


def _posterize(images: torch.Tensor, bits: torch.Tensor) -> torch.Tensor:
    width = torch.exp2(8 - bits.round())
    return (images.round() / width).floor_() * width


def _sharpen(images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
    # Pillow's smoothing kernel: 5 in the centre and 1 around it. The border is left alone.
    rows = images[..., :-2, :] + images[..., 1:-1, :] + images[..., 2:, :]
    detail = (9 * images[..., 1:-1, 1:-1] - rows[..., :-2] - rows[..., 1:-1] - rows[..., 2:]) / 13
    return images + functional.pad(amounts * detail, (1, 1, 1, 1))


def _contrast(images: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
    return images + amounts * (images - rgb_to_grayscale(images).mean(dim=(1, 2, 3), keepdim=True))


TONAL: dict[str, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "AutoContrast": _autocontrast,
    "Brightness": lambda images, amounts: images * (1 + amounts),
    "Color": lambda images, amounts: images + amounts * (images - rgb_to_grayscale(images)),
    "Contrast": _contrast,
    "Equalize": lambda images, _: equalize(images.round().to(torch.uint8)).to(images.dtype),
    "Invert": lambda images, _: 255 - images,
    "Posterize": _posterize,
    "Sharpness": _sharpen,
    "Solarize": lambda images, levels: torch.where(images >= levels, 255 - images, images),
}
