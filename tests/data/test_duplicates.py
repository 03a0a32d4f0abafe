import io

import numpy as np
import pytest
from PIL import Image

from xaigate.data import duplicates
from xaigate.data.duplicates import families, signature


def scan(generator):
    """All scans share one strong outline, as those of a body part do."""
    y, x = np.mgrid[-1:1:96j, -1:1:96j]
    detail = Image.fromarray(generator.integers(0, 80, (24, 24), np.uint8)).resize((96, 96))
    return Image.fromarray((150 * np.exp(-3 * (x**2 + y**2)) + np.asarray(detail)).astype(np.uint8))


def altered(image, generator):
    gamma, file = generator.uniform(0.6, 1.6), io.BytesIO()
    image = image.point(lambda value: 255 * (value / 255) ** gamma).resize(generator.integers(70, 200, 2).tolist())
    image.transpose(generator.choice([0, 1, 3])).save(file, "JPEG", quality=60)
    return Image.open(file)


@pytest.mark.parametrize("leaf", [1024, 32], ids=["all pairs", "trees"])
def test_planted_copies_and_nothing_else_are_joined(monkeypatch, leaf):
    monkeypatch.setattr(duplicates, "LEAF", leaf)
    generator = np.random.default_rng(0)
    scans = [scan(generator) for _ in range(300)]
    copies = [altered(image, generator) for image in scans[:60]]
    blanks = [Image.new("L", (50, 50), level) for level in (0, 90, 255)]
    signatures = np.stack([signature(image) for image in scans + blanks + copies])
    family = families(signatures, np.arange(len(signatures)))
    assert np.array_equal(family[303:], family[:60])
    assert len(set(family)) == 303
