"""How well an explainer's surrogate reproduces the model: R². Higher is better; chance is R² on shuffled outputs."""

import math

from xaigate.explainers.base import Explanation
from xaigate.metrics.score import Score


def fidelity_scores(explanation: Explanation) -> list[Score]:
    if explanation.stderr is None:
        return []  # no surrogate was fitted
    measured = {
        "fidelity": (explanation.fidelity, explanation.fidelity_chance),
        "fidelity_heldout": (explanation.fidelity_heldout, explanation.fidelity_heldout_chance),
    }
    return [
        Score(metric, reason="the model's output barely varies")
        if value is None
        else Score(metric, value, math.nan if chance is None else chance)
        for metric, (value, chance) in measured.items()
    ]
