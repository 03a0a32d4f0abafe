"""The explainers on offer. They are fixed at the start, so a request can choose among them but never name code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from xaigate.config.files import available
from xaigate.config.methods import Method, load_method
from xaigate.config.settings import Settings
from xaigate.errors import BadInput
from xaigate.explainers.base import Explainer
from xaigate.progress import say
from xaigate.scoring.classifier import Classifier
from xaigate.steps.autoencoder import with_autoencoder

# Those that ship, in the order shown. A project's own blocks follow under their file names.
TITLES = {
    "abele": "ABELE",
    "lime": "LIME",
    "refined_lime": "Refined LIME",
    "lore": "LORE",
    "shap": "Partition SHAP",
    "kernel_shap": "Kernel SHAP",
    "grad_cam": "Grad-CAM",
    "integrated_gradients": "Integrated Gradients",
    "gradient_shap": "Gradient SHAP",
    "gradient_x_input": "Gradient × Input",
    "guided_backprop": "Guided backpropagation",
    "edges": "Control: edges",
    "centre": "Control: centre",
    "random": "Control: random",
}


@dataclass(frozen=True)
class Offer:
    title: str
    explainer: Explainer | None
    missing: str | None = None  # why there is no explainer


def offers(settings: Settings, model: Classifier, autoencoder: Path | None, no_autoencoder: str) -> dict[str, Offer]:
    """Every block in conf/explainer with its defaults, and the one that the settings name with theirs."""
    blocks, chosen = available("conf/explainer"), short_name(settings.explainer)
    found = {}
    for name in dict.fromkeys([*(name for name in TITLES if name in blocks), *blocks, chosen]):
        title = TITLES.get(name, name)
        try:
            method = settings.explainer if name == chosen else load_method("explainer", name, {})
            if method.uses_autoencoder:
                if autoencoder is None:
                    found[name] = Offer(title, None, no_autoencoder)
                    continue
                method = with_autoencoder(replace(settings, explainer=method), autoencoder).explainer
            found[name] = _checked(title, method.instance, model)
        except BadInput as fault:
            say(f"The explainer {name} is left out. {fault}")
            found[name] = Offer(title, None, "It could not be set up. The viewer's terminal says why.")
    return found


def short_name(method: Method) -> str:
    """Of a block, a YAML file or a class, without the path to it."""
    return re.split(r"[.:/\\]", re.sub(r"\.ya?ml$", "", method.name))[-1]


def first_usable(found: Mapping[str, Offer]) -> str:
    return next(name for name, offer in found.items() if offer.explainer)


def _checked(title: str, explainer: Explainer, model: Classifier) -> Offer:
    if explainer.needs_weights and not model.has_weights:
        return Offer(title, None, "It needs torch weights, and this model is an ONNX graph alone.")
    explainer.check(model)
    return Offer(title, explainer)
