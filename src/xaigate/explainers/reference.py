"""The stock lime and shap packages, behind `engine="reference"`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from xaigate.explainers.surrogate import Fit, Selection

Predict = Callable[[np.ndarray], np.ndarray]


def stock_lime(
    predict: Predict,
    image: np.ndarray,
    hidden: np.ndarray | None,
    segments: np.ndarray,
    target: int,
    seed: int,
    samples: int,
    features: int | None,
    selection: Selection,
) -> tuple[np.ndarray, np.ndarray, Fit]:
    """lime's masks, the outputs that it saw, and its fit. With no `hidden` image it takes its own means."""
    from lime.lime_image import LimeImageExplainer

    class Recording(LimeImageExplainer):
        def data_labels(self, *arguments: Any, **options: Any) -> tuple[np.ndarray, np.ndarray]:
            self.seen = super().data_labels(*arguments, **options)
            return self.seen

    method = "none" if features is None else {"auto": "auto", "lasso": "lasso_path"}[selection]
    explainer = Recording(feature_selection=method, random_state=seed)
    result = explainer.explain_instance(
        image,
        predict,
        labels=(target,),
        hide_color=hidden,
        top_labels=None,
        num_features=features,
        num_samples=samples,
        batch_size=50,
        segmentation_fn=lambda _: segments,
    )
    keep, outputs = explainer.seen
    found = dict(result.local_exp[target])
    weights = np.array([found.get(segment, 0.0) for segment in range(keep.shape[1])])
    return keep.astype(bool), outputs[:, target], Fit(weights, result.intercept[target], np.array(list(found)))


def stock_shap(
    predict: Predict, image: np.ndarray, target: int, seed: int, max_evals: int, width: int, blur: int
) -> np.ndarray:
    """shap's values, H×W×3."""
    import shap

    explainer = shap.PartitionExplainer(predict, shap.maskers.Image(f"blur({blur},{blur})", image.shape))
    callers_state = np.random.get_state()
    np.random.seed(seed)
    try:
        result = explainer(image[None], max_evals=max_evals, batch_size=width, outputs=[target], silent=True)
    finally:
        np.random.set_state(callers_state)
    return result.values[0, ..., 0]
