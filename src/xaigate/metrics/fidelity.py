"""How well an explainer's surrogate reproduces the model: R². Higher is better; chance is R² on shuffled outputs."""

import math

from xaigate.explainers.base import Explanation
from xaigate.metrics.base import Evidence, Scale, metric
from xaigate.metrics.score import Score

CHANCE = "R² with the model's outputs shuffled"


@metric(
    Scale("fidelity", "higher", CHANCE, (-math.inf, 1)), Scale("fidelity_heldout", "higher", CHANCE, (-math.inf, 1))
)
def fidelity(evidence: Evidence) -> list[Score]:
    return fidelity_scores(evidence.explanation)


def fidelity_scores(explanation: Explanation) -> list[Score]:
    if explanation.stderr is None:
        return []  # no surrogate was fitted
    measured = {
        "fidelity": (explanation.fidelity, explanation.fidelity_chance),
        "fidelity_heldout": (explanation.fidelity_heldout, explanation.fidelity_heldout_chance),
    }
    return [
        Score(name, reason="the model's output barely varies")
        if value is None
        else Score(name, value, math.nan if chance is None else chance)
        for name, (value, chance) in measured.items()
    ]
