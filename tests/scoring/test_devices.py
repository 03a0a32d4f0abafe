"""Explainers give on the GPU what they give on the CPU."""

import pytest

from tests.devices import needs_gpu
from tests.stock import relative_l2
from xaigate import Classifier
from xaigate.config.files import available
from xaigate.config.methods import load_method

# One changed tournament leads a genetic search elsewhere, so these are held to their promises, in their own tests.
GENETIC = ("abele", "lore")


@needs_gpu
@pytest.mark.parametrize("name", [name for name in available("conf/explainer") if name not in GENETIC])
def test_the_gpu_agrees_with_the_cpu(name, bundle, phantoms):
    explainer = load_method("explainer", name, {}).instance.limited_to(300)
    row = next(row for row in phantoms.rows("test") if phantoms.lesion(row) is not None)
    on_gpu, on_cpu = (
        explainer.explain(Classifier.load(bundle, device=device, precision="fp32"), phantoms.image(row), 1, seed=0)
        for device in ("cuda", "cpu")
    )
    assert relative_l2(on_gpu.attribution, on_cpu.attribution) < 0.01
