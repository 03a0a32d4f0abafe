"""The checks of settings that need heavy imports, made before any work."""

from xaigate.config.settings import Settings
from xaigate.config.study import Study
from xaigate.metrics.registry import load_metrics
from xaigate.scoring.device import torch_device


def check_training(settings: Settings) -> None:
    from xaigate.models.network import check_model

    _ = settings.aug.instance, settings.expectations
    check_model(settings.model)
    torch_device(settings.device)


def check_explaining(settings: Settings) -> None:
    _ = settings.explainer.instance, load_metrics(settings.evaluate.metrics)
    if settings.explainer.uses_autoencoder:
        from xaigate.steps.autoencoder import named_autoencoder

        named_autoencoder(settings)
    if settings.device == "cuda":
        torch_device(settings.device)


def check_study(study: Study) -> None:
    for axis, arms in study.arms.items():
        for arm in arms:
            (check_explaining if axis == "explainer" else check_training)(study.settings({axis: arm}))
