"""Half precision is earned: it must leave this model's attributions almost where they were."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xaigate.models.graph import activate
from xaigate.scoring.perturbations import Perturbations

GRID, SAMPLES = 6, 300
TOLERANCE = 0.02
Logits = Callable[[Perturbations], np.ndarray]


def attribution_error(job: Perturbations, exact: Logits, quick: Logits) -> float:
    """Relative L2 change of linear attributions over a grid on the job's image."""
    cell = np.arange(job.image.shape[-1]) * GRID // job.image.shape[-1]
    keep = np.random.default_rng(0).random((SAMPLES, GRID**2)) < 0.5
    probe = replace(job, regions=(cell[:, None] * GRID + cell)[None], keep=keep)
    fit = np.linalg.pinv(keep - keep.mean(axis=0))
    full, half = (fit @ activate(logits(probe), "softmax") for logits in (exact, quick))
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.linalg.norm(half - full) / np.linalg.norm(full))
