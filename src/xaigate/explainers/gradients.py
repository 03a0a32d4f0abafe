"""What the gradient explainers share: a network that is safe to hook and to differentiate."""

import copy
import threading
import warnings
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from xaigate.errors import require
from xaigate.explainers.base import Explainer, Explanation
from xaigate.models.network import as_batch
from xaigate.scoring.classifier import Classifier

BATCH = 8  # images whose activations are held at once

# Captum hangs hooks on the network and draws from global generators, so explanations take turns.
_turn = threading.Lock()
_copies: WeakKeyDictionary[Classifier, "Differentiable"] = WeakKeyDictionary()


class Differentiable(nn.Module):
    """A private copy of a model's network. It takes pixels minus the colour that the network sees as zero."""

    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.network = copy.deepcopy(model.network).to(model.device).eval().requires_grad_(False)
        self.softmax, self.log_odds = model.signature.activation == "softmax", True
        for layer in self.network.modules():
            if getattr(layer, "inplace", False):
                layer.inplace = False  # type: ignore[assignment]

    def centred(self, images: np.ndarray) -> Tensor:
        """uint8 N×H×W×3 images as this module's input."""
        return as_batch(images, self.network.origin.device).contiguous() - self.network.origin

    def forward(self, centred: Tensor) -> Tensor:
        logits = self.network(centred + self.network.origin)
        if not (self.softmax and self.log_odds):
            return logits
        itself = torch.eye(logits.shape[1], dtype=torch.bool, device=logits.device)
        return logits - logits[:, None].masked_fill(itself, -torch.inf).logsumexp(dim=2)


@dataclass(frozen=True, kw_only=True)
class Gradients(Explainer):
    """A subclass writes `attribution`."""

    needs_weights: ClassVar[bool] = True
    # A logit can rise with all the others and change nothing; the log-odds rise only with the class's probability.
    output: Literal["log_odds", "logit"] = "log_odds"

    def __post_init__(self) -> None:
        require(self.output in ("log_odds", "logit"), f"explainer.output is log_odds or logit, not {self.output!r}.")

    @abstractmethod
    def attribution(self, network: Differentiable, image: np.ndarray, inputs: Tensor, target: int, seed: int) -> Tensor:
        """1×C×H×W, to be summed over C. `inputs` is the image as `network` takes it."""

    @property
    def thread_safe(self) -> bool:
        return False

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation:
        # On a GPU, TF32 convolutions would move a pixel map by 3–4%.
        exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
        with _turn, exact, torch.inference_mode(False), torch.enable_grad(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Setting backward hooks")
            if model not in _copies:
                _copies[model] = Differentiable(model)
            network = _copies[model]
            network.log_odds = self.output == "log_odds"
            found = self.attribution(network, image, network.centred(image[None]).requires_grad_(), target, seed)
        return Explanation(image, target, found.detach()[0].sum(dim=0).double().cpu().numpy())
