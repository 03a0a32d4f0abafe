"""Does the map repeat? Costs two more explanations an image. A map that ignores the model can be perfectly stable."""

import numpy as np
from scipy.stats import spearmanr

from xaigate.explainers.base import image_seed
from xaigate.metrics.base import Evidence, Scale, metric
from xaigate.metrics.score import BLANK, Score

NOISE = 2.0  # standard deviation, in grey levels of 255


@metric(Scale("stability_seed", "higher", "0", (-1, 1)), Scale("stability_noise", "higher", "0", (-1, 1)))
def stability(evidence: Evidence) -> list[Score]:
    """Rank correlation with the map from another seed, and with the map of the image under slight noise."""
    image, first, seed = evidence.explanation.image, evidence.explanation.attribution, evidence.seed
    noise = np.random.default_rng(seed).normal(0, NOISE, (*image.shape[:2], 1))  # grey stays grey
    repeats = {
        "stability_seed": evidence.explain(image, image_seed(seed, "again")).attribution,
        "stability_noise": evidence.explain((image + noise).round().clip(0, 255).astype(np.uint8), seed).attribution,
    }
    return [
        Score(name, float(spearmanr(first.ravel(), second.ravel()).statistic), 0.0)
        if np.ptp(first) and np.ptp(second)
        else Score(name, reason=BLANK)
        for name, second in repeats.items()
    ]
