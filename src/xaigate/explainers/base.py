"""What every explainer takes and gives."""

import hashlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from xaigate.errors import require, unknown
from xaigate.machine import cores
from xaigate.scoring.classifier import Classifier

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Explanation:
    image: np.ndarray  # uint8, H×W×3
    target: int
    attribution: np.ndarray  # H×W; positive speaks for the target class
    segments: np.ndarray | None = None  # H×W, labels 0..D-1
    weights: np.ndarray | None = None  # weights[i] belongs to segment i
    stderr: np.ndarray | None = None  # of each weight; NaN for a segment that was not selected
    # A surrogate's R² on its own samples and on held-out ones, and both with the model's outputs shuffled.
    # None where there is no surrogate, or the model's output barely varies.
    fidelity: float | None = None
    fidelity_heldout: float | None = None
    fidelity_chance: float | None = None
    fidelity_heldout_chance: float | None = None
    # Of a refined map: the shares of |weight| and of the segments that were dropped, or why none could be.
    removed_weight: float | None = None
    removed_segments: float | None = None
    organ_fault: str | None = None
    calls: int | None = None  # model calls spent, where the explainer may stop early

    def plot(self, lesion: np.ndarray | None = None) -> "Figure":
        from xaigate.plots.overlays import explanation_figure

        return explanation_figure(self.image, self.attribution, lesion)

    def save(self, path: Path) -> None:
        """Everything but the image, as an .npz file."""
        parts: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        np.savez_compressed(path, **{name: part for name, part in parts.items() if part is not None})

    @classmethod
    def load(cls, path: Path, image: np.ndarray) -> Self:
        with np.load(path) as stored:
            return cls(image, **{name: part if part.ndim else part.item() for name, part in stored.items()})


@dataclass(frozen=True)
class Case:
    """An image to explain."""

    id: str
    image: np.ndarray
    target: int
    seed: int


def image_seed(seed: int, image_id: str) -> int:
    """The same for an image whatever the order, the batch or the worker."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{image_id}".encode()).digest()[:4])


class Explainer(ABC):
    """Settings go in the constructor; a subclass writes `attribute`."""

    refined: ClassVar[bool] = False  # True if it erases weight outside the organ, and with it the sign of a shortcut
    weighs_evidence: ClassVar[bool] = True  # False if its map's sign means something other than for and against
    needs_weights: ClassVar[bool] = False  # True if it reads `model.network`

    @abstractmethod
    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation: ...

    @property
    def calls(self) -> int:
        """About how many perturbations it scores for an image."""
        return 0

    @property
    def adaptive(self) -> bool:
        """False if its perturbations do not depend on the model's answers."""
        return True

    def limited_to(self, calls: int) -> Self:
        """This explainer with at most so many model calls an image."""
        return self

    def check(self, model: Classifier) -> None:
        """Refuse a model that this method cannot explain."""
        require(
            model.has_weights or not self.needs_weights,
            f"{type(self).__name__} needs the model's torch weights, and this model is an ONNX graph alone. "
            "Use explainer=lime, shap or kernel_shap, or import the weights.",
        )

    @property
    def thread_safe(self) -> bool:
        return True

    def explain(
        self, model: Classifier, image: np.ndarray, target: int | str | None = None, seed: int = 0
    ) -> Explanation:
        """Explain a class, by index or name, of a uint8 H×W×3 image; by default the predicted one."""
        image = np.asarray(image)
        self.check(model)
        model.check_images(image[None])
        if target is None:
            target = int(model.classify(image[None])[0])
        elif isinstance(target, str):
            if target not in model.classes:
                raise unknown("class", target, model.classes)
            target = model.classes.index(target)
        require(0 <= target < len(model.classes), f"target is {target}; the classes are 0 to {len(model.classes) - 1}.")
        found, name = self.attribute(model, image, int(target), seed), type(self).__name__
        require(
            isinstance(found, Explanation)
            and isinstance(found.attribution, np.ndarray)
            and found.attribution.shape == image.shape[:2],
            f"{name}.attribute must return an Explanation whose attribution is an array of shape {image.shape[:2]}.",
        )
        require(np.isfinite(found.attribution).all(), f"{name} gives NaN or infinity for this image.")
        return found

    def explain_all(self, model: Classifier, cases: Iterable[Case]) -> Iterator[Explanation]:
        """In order, with a few images in flight, so that one is segmented or fitted while another is scored."""
        in_flight = min(cores(), 8) if self.thread_safe else 1
        pending: deque[Future[Explanation]] = deque()
        with ThreadPoolExecutor(in_flight) as pool:
            for case in cases:
                if len(pending) == in_flight:
                    yield pending.popleft().result()
                pending.append(pool.submit(self.explain, model, case.image, case.target, case.seed))
            while pending:
                yield pending.popleft().result()
