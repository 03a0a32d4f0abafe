"""A world whose truth is planted: a disc's colour decides the class, and the classifier reads the mean colour."""

import io

import numpy as np
import torch
from PIL import Image

from xaigate.data.settings import Preprocessing
from xaigate.models.bundle import Bundle, TrainedOn
from xaigate.models.export import export
from xaigate.models.graph import Signature
from xaigate.models.network import Network

# Red, green and blue, under names that look like markup and formulas.
CLASSES = ("<img src=x id=markup>", "=1+1", "肺 & 'other'")
SIZE, STEEPNESS, UNKNOWN_BELOW = 32, 0.25, 0.5
PRIVATE = "Jane-Roe"  # in the name of every file and folder


def disc(colour, seed=0, size=SIZE, centre=None):
    rng = np.random.default_rng([colour, seed])
    y, x = (np.indices((size, size)) + 0.5) / size
    across, down = centre or rng.uniform(0.35, 0.65, 2)
    mask = np.hypot(x - across, y - down) < 0.25
    texture = np.asarray(Image.fromarray(rng.integers(60, 130, (6, 6), np.uint8)).resize((size, size)))
    image = texture[..., None].repeat(3, axis=2)
    image[mask, colour] += rng.integers(60, 110, dtype=np.uint8)
    return image, mask


def expected_probabilities(image):
    odds = np.exp(STEEPNESS * image.mean(axis=(0, 1)))
    return odds / odds.sum()


def saved(pixels, format="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **options)
    return file.getvalue()


def write_images(root):
    """Every eighth image has the next class's colour, so the classifier makes real mistakes."""
    for label, name in enumerate(CLASSES):
        for number in range(40):
            image, mask = disc((label + (number % 8 == 7)) % 3, 100 * label + number)
            for folder, pixels in (("images", image), ("lesion masks", mask)):
                (root / name / folder).mkdir(parents=True, exist_ok=True)
                (root / name / folder / f"{PRIVATE}-{label}-{number}.png").write_bytes(saved(pixels))


class MeanColour(torch.nn.Module):
    def forward(self, pixels):
        return 255 * STEEPNESS * pixels.mean(dim=(2, 3))


def write_bundle(folder, data=None):
    signature = Signature(CLASSES, Preprocessing(size=SIZE), unknown_below=UNKNOWN_BELOW)
    trained_on = data and TrainedOn(data.name, data.digest)
    network = Network(MeanColour(), (0, 0, 0), (1, 1, 1)).eval()
    Bundle(folder, signature, None, trained_on).write_graph(export(network, SIZE))
    return folder
