"""Half precision is earned: it must leave this model's attributions almost where they were."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xaigate.models.graph import Signature, activate
from xaigate.scoring.perturbations import Perturbations

GRID, SAMPLES = 6, 300
SPOT_CHECKS = 16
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


def output_error(exact: np.ndarray, quick: np.ndarray, signature: Signature) -> float:
    """How much the error varies over some perturbations, as a share of how much the outputs do.

    Linear attributions mostly move by less, since a fit averages out the part that is noise. Logarithms count
    too, or a few samples would decide for a confident model. Of several models side by side, the worst counts.
    """
    by_model = len(exact), -1, len(signature.classes)
    full, half = (
        activate(logits.reshape(-1, by_model[-1]), signature.activation).reshape(by_model) for logits in (exact, quick)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = [
            (theirs - ours).var(axis=0).sum(axis=1) / ours.var(axis=0).sum(axis=1)
            for ours, theirs in ((full, half), (np.log(full), np.log(half)))
        ]
    return float(np.sqrt(np.max(shares)))
