"""Ridge regression that predicts each sample from the others, and chooses its penalty by that."""

from dataclasses import dataclass

import numpy as np

from xaigate.explainers.adjusted.terms import Terms

PENALTIES = np.logspace(-4, 3, 15)  # in the units of the terms' prior variances
ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Polynomial:
    members: np.ndarray  # T×3, as in Terms
    coefficients: np.ndarray  # T×outputs
    left_out: np.ndarray  # N×outputs: each sample's prediction by the fit without it


def fit_polynomial(terms: Terms, keep: np.ndarray, outputs: np.ndarray) -> Polynomial:
    """Each column of `outputs` gets a penalty of its own."""
    chunks = [slice(start, start + ROWS_AT_ONCE) for start in range(0, len(keep), ROWS_AT_ONCE)]
    gram, moments = np.zeros((len(terms.scales),) * 2), np.zeros((len(terms.scales), outputs.shape[1]))
    for rows in chunks:
        values = terms.values(keep[rows])
        gram += values.T @ values
        moments += values.T @ outputs[rows]
    spectrum, basis = np.linalg.eigh(gram)
    inverses = 1 / (spectrum[:, None] + PENALTIES)
    solutions = inverses[:, :, None] * (basis.T @ moments)[:, None]  # T×penalties×outputs
    errors = np.empty((len(keep), *solutions.shape[1:]))
    for rows in chunks:
        rotated = terms.values(keep[rows]) @ basis
        residuals = outputs[rows, None] - np.tensordot(rotated, solutions, 1)
        errors[rows] = residuals / (1 - rotated**2 @ inverses)[:, :, None]
    best = np.square(errors).sum(axis=0).argmin(axis=0), np.arange(outputs.shape[1])
    coefficients = terms.scales[:, None] * (basis @ solutions[:, *best])
    return Polynomial(terms.members, coefficients, outputs - errors[:, *best])
