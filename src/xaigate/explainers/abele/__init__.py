"""ABELE: exemplars, counter-exemplars and a rule, found in an autoencoder's latent space."""

from xaigate.explainers.abele.explainer import Abele
from xaigate.explainers.abele.explanation import AbeleExplanation

__all__ = ["Abele", "AbeleExplanation"]
