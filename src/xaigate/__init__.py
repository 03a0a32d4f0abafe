"""Train medical image classifiers and show that they are right for the right reasons."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# These libraries read their switch on import, so it is set before any of them loads.
for _switch in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DVC_NO_ANALYTICS"):
    os.environ.setdefault(_switch, "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")

__version__ = "0.1.0"

# Loaded on first use, so that `xaigate --help` and the MLflow plugin stay quick.
_HOMES = {
    "Abele": "explainers.abele",
    "Autoencoder": "models.autoencoder",
    "BadInput": "errors",
    "Classifier": "scoring.classifier",
    "Explanation": "explainers.base",
    "Centre": "explainers.controls",
    "Edges": "explainers.edges",
    "Explainer": "explainers.base",
    "GradCam": "explainers.grad_cam",
    "GradientShap": "explainers.gradient_shap",
    "GradientXInput": "explainers.gradient_x_input",
    "GuidedBackprop": "explainers.guided_backprop",
    "IntegratedGradients": "explainers.integrated_gradients",
    "KernelShap": "explainers.kernel_shap",
    "Random": "explainers.controls",
    "Lime": "explainers.lime",
    "Lore": "explainers.lore",
    "RefinedLime": "explainers.refined",
    "Shap": "explainers.shap",
    "read_image": "data.images",
    "read_mask": "data.masks",
}
__all__ = [
    "Abele",
    "Autoencoder",
    "BadInput",
    "Centre",
    "Classifier",
    "Edges",
    "Explainer",
    "Explanation",
    "GradCam",
    "GradientShap",
    "GradientXInput",
    "GuidedBackprop",
    "IntegratedGradients",
    "KernelShap",
    "Lime",
    "Lore",
    "Random",
    "RefinedLime",
    "Shap",
    "read_image",
    "read_mask",
]

if TYPE_CHECKING:
    from xaigate.data.images import read_image
    from xaigate.data.masks import read_mask
    from xaigate.errors import BadInput
    from xaigate.explainers.abele import Abele
    from xaigate.explainers.base import Explainer, Explanation
    from xaigate.explainers.controls import Centre, Random
    from xaigate.explainers.edges import Edges
    from xaigate.explainers.grad_cam import GradCam
    from xaigate.explainers.gradient_shap import GradientShap
    from xaigate.explainers.gradient_x_input import GradientXInput
    from xaigate.explainers.guided_backprop import GuidedBackprop
    from xaigate.explainers.integrated_gradients import IntegratedGradients
    from xaigate.explainers.kernel_shap import KernelShap
    from xaigate.explainers.lime import Lime
    from xaigate.explainers.lore import Lore
    from xaigate.explainers.refined import RefinedLime
    from xaigate.explainers.shap import Shap
    from xaigate.models.autoencoder import Autoencoder
    from xaigate.scoring.classifier import Classifier


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'xaigate' has no attribute {name!r}")
    return getattr(importlib.import_module(f"xaigate.{_HOMES[name]}"), name)
