"""Partition SHAP (Lundberg and Lee 2017): Owen values over a tree of boxes, expanded only where they matter."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import cv2
import numpy as np

from xaigate.errors import require
from xaigate.explainers.base import Explainer, Explanation
from xaigate.scoring.classifier import Classifier

FEWEST_EVALS, MOST_EVALS = 10, 100_000


@dataclass(frozen=True)
class Shap(Explainer):
    """Equals shap's Partition explainer for one output, with a `blur` masker, after `numpy.random.seed(seed)`.

    The attribution is summed over channels, and adds up to f(image) − f(blurred image).
    """

    max_evals: int = 1000
    width: int = 50  # shap's batch_size: calls between looks at the queue, so it changes the answer
    blur: int = 128  # side of the box blur that hides a region, in pixels
    engine: Literal["fast", "reference"] = "fast"

    def __post_init__(self) -> None:
        require(
            FEWEST_EVALS <= self.max_evals <= MOST_EVALS,
            f"explainer.max_evals must be from {FEWEST_EVALS} to {MOST_EVALS:,}, not {self.max_evals}.",
        )
        require(self.width > 0, f"explainer.width must be positive, not {self.width}.")
        require(1 < self.blur <= 4096, f"explainer.blur must be from 2 to 4096, not {self.blur}.")
        require(self.engine in ("fast", "reference"), f"explainer.engine is fast or reference, not {self.engine!r}.")

    @property
    def calls(self) -> int:
        return self.max_evals

    def limited_to(self, calls: int) -> Self:
        return replace(self, max_evals=min(self.max_evals, calls))

    @property
    def thread_safe(self) -> bool:
        return self.engine == "fast"  # shap breaks ties with NumPy's global generator

    def fill(self, image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (self.blur, self.blur))

    def attribute(self, model: Classifier, image: np.ndarray, target: int, seed: int) -> Explanation:
        if self.engine == "reference":
            from xaigate.explainers.reference import stock_shap

            values = stock_shap(model.predict, image, target, seed, self.max_evals, self.width, self.blur)
        else:
            fill = self.fill(image)
            values = self._owen_values(
                _Tree(image.shape), lambda regions, keep: model.score(image, fill, regions, keep)[:, target], seed
            )
        require(np.isfinite(values).all(), "The model gives NaN for some perturbations of this image.")
        return Explanation(image, target, values.sum(axis=2))

    def _owen_values(
        self, tree: "_Tree", score: Callable[[np.ndarray, np.ndarray], np.ndarray], seed: int
    ) -> np.ndarray:
        ties = np.random.RandomState(seed)
        hidden, whole = score(tree.regions, tree.keep([(), (0,)])).tolist()
        queue = [(0.0, 0.0, _Question(0, (), hidden, whole, 1.0))]
        settled = []
        calls_left = self.max_evals - 2
        while queue and calls_left > 0:
            opened: list[tuple[_Question, int, int]] = []
            while queue and 2 * len(opened) < min(self.width, calls_left):
                question = heapq.heappop(queue)[2]
                if halves := tree.split(question.box):
                    opened.append((question, *halves))
                else:
                    settled.append(question)
            if not opened:
                break
            calls_left -= 2 * len(opened)
            shown = [(*question.context, half) for question, *halves in opened for half in halves]
            answers = score(tree.regions, tree.keep(shown)).reshape(-1, 2).tolist()
            for (question, first, second), (with_first, with_second) in zip(opened, answers, strict=True):
                _, context, neither, both, weight = question
                for child in (
                    _Question(first, context, neither, with_first, weight / 2),
                    _Question(second, context, neither, with_second, weight / 2),
                    _Question(first, (*context, second), with_second, both, weight / 2),
                    _Question(second, (*context, first), with_first, both, weight / 2),
                ):
                    heapq.heappush(queue, (-abs(child.credit), ties.randn(), child))
        return tree.spread(settled + [entry[2] for entry in queue])


class _Question(NamedTuple):
    """What a box adds to the output when the boxes of its context are already shown."""

    box: int
    context: tuple[int, ...]
    without: float
    with_box: float
    weight: float

    @property
    def credit(self) -> float:
        return (self.with_box - self.without) * self.weight


class _Tree:
    """shap's image tree, grown on demand. Its current leaves are the regions that the scorer shows or hides."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        # Channels first in memory, as the scorer wants them; a second half always gets a new label.
        self.regions = np.zeros((shape[2], *shape[:2]), dtype=np.int32).transpose(1, 2, 0)
        self._boxes = [tuple(slice(0, side) for side in shape)]
        self._halves: dict[int, tuple[int, int]] = {}
        # In depth-first order every box is one run of entries, so a region lies in a box if its start does.
        self._runs = [(0, self.regions.size)]
        self._region_starts = [0]

    def split(self, box: int) -> tuple[int, int] | None:
        """Halve the longer side, rows on a tie and channels last. None for a single entry."""
        start, stop = self._runs[box]
        if box not in self._halves and stop - start > 1:
            slices = self._boxes[box]
            sides = [part.stop - part.start for part in slices]
            axis = 2 if sides[0] == sides[1] == 1 else int(sides[1] > sides[0])
            # shap numbers entries from the far corner, so its first half, the smaller one, lies at the end.
            middle = slices[axis].stop - sides[axis] // 2
            border = start + (stop - start) // sides[axis] * (sides[axis] // 2)
            self._halves[box] = len(self._boxes), len(self._boxes) + 1
            for part in (slice(middle, slices[axis].stop), slice(slices[axis].start, middle)):
                self._boxes.append((*slices[:axis], part, *slices[axis + 1 :]))
            self._runs += [(start, border), (border, stop)]
            self.regions[self._boxes[-1]] = len(self._region_starts)
            self._region_starts.append(border)
        return self._halves.get(box)

    def keep(self, shown: list[tuple[int, ...]]) -> np.ndarray:
        """For each set of disjoint boxes, which regions lie inside."""
        starts = np.array(self._region_starts)
        edges = ([edge for box in boxes for edge in self._runs[box]] for boxes in shown)
        return np.array([np.searchsorted(sorted(row), starts, side="right") & 1 for row in edges], dtype=bool)

    def spread(self, questions: list[_Question]) -> np.ndarray:
        """Each box's credit, shared evenly among its entries."""
        credits = np.bincount([question.box for question in questions], [question.credit for question in questions])
        values = np.zeros(self.regions.shape)
        for box in credits.nonzero()[0]:
            start, stop = self._runs[box]
            values[self._boxes[box]] += credits[box] / (stop - start)
        return values
