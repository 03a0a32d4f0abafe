"""A model behind the one scorer."""

import copy
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, get_args

import numpy as np
import onnx
import onnxruntime

from xaigate.data.settings import Preprocessing
from xaigate.errors import BadInput, ServiceFailed, require, unknown
from xaigate.models.bundle import GRAPH, Bundle
from xaigate.models.graph import Signature, activate, read_graph, signature_of
from xaigate.models.importing.onnx_file import adapted_graph
from xaigate.models.importing.settings import ImportSettings
from xaigate.models.settings import IMAGENET_MEAN, IMAGENET_STD
from xaigate.progress import say
from xaigate.scoring.cpu import CpuRunner
from xaigate.scoring.device import Backend, Device, Precision, scoring_device
from xaigate.scoring.perturbations import Perturbations, Progress, ignore
from xaigate.scoring.siblings import Sibling, can_merge, merged
from xaigate.stats.decisions import decide

if TYPE_CHECKING:
    from torch import nn

    from xaigate.models.network import Network

JOBS_REMEMBERED, FEWEST_TO_REMEMBER = 4, 100


class Runner(Protocol):
    provider: str

    @property
    def precision(self) -> str: ...

    @property
    def backend(self) -> str: ...

    def expect(self, calls: int) -> None: ...

    def logits(self, images: np.ndarray) -> np.ndarray: ...

    def perturbed_logits(self, job: Perturbations) -> np.ndarray: ...


class Classifier:
    """Gives class probabilities for images and for perturbations of one. Safe to share between threads."""

    def __init__(
        self,
        graph: onnx.ModelProto,
        signature: Signature,
        network: Callable[[], "Network"] | None = None,
        *,
        device: Device = "auto",
        precision: Precision = "auto",
        backend: Backend = "auto",
    ) -> None:
        for name, value, kind in (("precision", precision, Precision), ("backend", backend, Backend)):
            if value not in get_args(kind):
                raise unknown(name, value, get_args(kind))
        require(
            backend != "fused" or (precision == "auto" and scoring_device(device) == "cuda"),
            "backend=fused needs a GPU and precision=auto, since it computes in half precision.",
        )
        self.signature, self.classes, self.size = signature, signature.classes, signature.preprocessing.size
        self._graph, self._network = graph, cache(network) if network else None
        self._device, self._precision, self._backend = device, precision, backend
        self._expected = 0
        outputs = graph.graph.output[0].type.tensor_type.shape.dim
        require(
            len(outputs) == 2 and outputs[1].dim_value in (0, len(self.classes)),
            f"{len(self.classes)} classes were named, but the model's output has the shape "
            f"{tuple(dim.dim_value or 'any' for dim in outputs)}.",
        )
        self._use(self._start_runner())

    @classmethod
    def load(
        cls, source: str | Path, *, device: Device = "auto", precision: Precision = "auto", backend: Backend = "auto"
    ) -> Self:
        """Open a bundle folder, or the ONNX file from one."""
        if Path(source).is_file():
            graph = read_graph(Path(source))
            if signature := signature_of(graph):
                return cls(graph, signature, device=device, precision=precision, backend=backend)
            raise BadInput(
                f"{source} does not name its classes. Bring it in with `xaigate import {source} classes=[a,b]`, "
                "or with Classifier.from_onnx(path, classes=...)."
            )
        bundle = Bundle.open(Path(source))
        graph = read_graph(bundle.folder / GRAPH)
        network = bundle.network if bundle.has_weights else None
        return cls(graph, bundle.signature, network, device=device, precision=precision, backend=backend)

    @classmethod
    def from_torch(
        cls,
        net: "nn.Module",
        *,
        classes: Sequence[str],
        size: int = 224,
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
        device: Device = "auto",
        precision: Precision = "auto",
        backend: Backend = "auto",
    ) -> Self:
        """Export a copy of `net`, which takes N×3×size×size normalised by `mean` and `std`, and gives logits."""
        from xaigate.models.export import export
        from xaigate.models.network import Network

        network = Network(copy.deepcopy(net).float().cpu(), mean, std).eval()
        signature = Signature(tuple(classes), Preprocessing(size=size))
        model = cls(
            export(network, size), signature, lambda: network, device=device, precision=precision, backend=backend
        )
        model.check_against_weights(np.random.default_rng(0).integers(0, 256, (3, size, size, 3), dtype=np.uint8))
        return model

    @classmethod
    def from_onnx(
        cls,
        path: str | Path,
        *,
        classes: Sequence[str] | None = None,
        device: Device = "auto",
        precision: Precision = "auto",
        backend: Backend = "auto",
        **described: Any,
    ) -> Self:
        """Any ONNX classifier. `described` takes the settings of `xaigate import`, such as size, mean and std."""
        settings = ImportSettings(tuple(classes) if classes else None, **described)
        graph, signature, assumed = adapted_graph(Path(path), settings)
        for assumption in assumed:
            say(f"Assumed: {assumption}")
        return cls(graph, signature, device=device, precision=precision, backend=backend)

    @property
    def graph(self) -> onnx.ModelProto:
        return self._graph

    @property
    def device(self) -> str:
        """Where it scores, by torch's name."""
        return "cpu" if self.provider == CpuRunner.provider else "cuda"

    @property
    def provider(self) -> str:
        """The ONNX Runtime provider really in use."""
        return self._runner.provider

    @property
    def precision(self) -> str:
        """Of perturbation scoring: "fp32", "fp16", or "auto" until the first perturbations decide.

        On the CPU each job decides for itself, and this is "bf16" if any has taken that since `expect`.
        """
        return self._runner.precision

    @property
    def backend(self) -> str:
        """What scores perturbations: "onnxruntime", "openvino" or "fused"."""
        return self._runner.backend

    def expect(self, calls: int) -> None:
        """Say how many perturbations are coming, so that `backend="auto"` knows whether compiling will pay."""
        self._expected = max(self._expected, calls)
        self._runner.expect(self._expected)

    @property
    def has_weights(self) -> bool:
        return self._network is not None

    @property
    def network(self) -> "Network":
        if self._network is None:
            raise BadInput("This needs the model's torch weights, and an ONNX graph alone has none.")
        return self._network()

    def with_network(self, network: "Network", images: np.ndarray) -> Self:
        """The same graph with another network's weights, checked on `images`."""
        from xaigate.models.export import with_weights

        graph = with_weights(self._graph, network.state_dict())
        model = self.with_graph(graph, lambda: network)
        model.check_against_weights(images)
        return model

    def with_graph(self, graph: onnx.ModelProto, network: Callable[[], "Network"] | None = None) -> Self:
        """Another graph that is fed and read in the same way."""
        model = type(self)(
            graph, self.signature, network, device=self._device, precision=self._precision, backend=self._backend
        )
        model.expect(self._expected)
        return model

    def can_run_together(self, count: int) -> bool:
        """Whether so many models like this one can be given to `together`."""
        return count > 1 and self.device == "cpu" and can_merge([self._graph] * count)

    @classmethod
    def together(cls, models: Sequence[Self]) -> list[Self]:
        """The same models, for when each will be asked for the same perturbations: layers that they share run once."""
        graphs = [model.graph for model in models]
        if not models or not models[0].can_run_together(len(models)):
            return list(models)
        of_all, width = cache(models[0]._cpu_runner(merged(graphs)).perturbed_logits), len(models[0].classes)
        siblings = [copy.copy(model) for model in models]
        for index, sibling in enumerate(siblings):
            sibling._use(Sibling(sibling._runner.logits, of_all, slice(index * width, (index + 1) * width)))
        return siblings

    def check_against_weights(self, images: np.ndarray) -> float:
        """Refuse a graph that does not give the torch network's logits. Returns the relative error."""
        from xaigate.models.export import check_parity

        return check_parity(self.network, self._runner.logits(images), images)

    def check_images(self, images: np.ndarray) -> None:
        require(
            images.dtype == np.uint8 and images.shape[1:] == (self.size, self.size, 3),
            f"The model takes uint8 images of shape ({self.size}, {self.size}, 3), as read_image(path, size="
            f"{self.size}) gives; it got {images.dtype} images of shape {images.shape[1:]}.",
        )

    def predict(self, images: np.ndarray) -> np.ndarray:
        """Probabilities, N×classes, of uint8 N×H×W×3 images."""
        images = np.asarray(images)
        self.check_images(images)
        if not len(images):
            return np.empty((0, len(self.classes)))
        return activate(self._runner.logits(images), self.signature.activation)

    def classify(self, images: np.ndarray) -> np.ndarray:
        """Class indices, at the model's operating threshold where it has one."""
        return decide(self.predict(images), self.signature.threshold)

    def score(
        self,
        image: np.ndarray,
        fill: np.ndarray,
        regions: np.ndarray,
        keep: np.ndarray,
        *,
        averaged: bool = False,
        progress: Progress = ignore,
    ) -> np.ndarray:
        """Probabilities, N×classes, of `image` with `fill` in the regions that each row of `keep` (N×D) leaves out.

        `regions` labels each pixel (H×W), or each channel of it (H×W×3), with 0..D-1. Equal rows are scored once.
        `averaged` says that the rows are random and only a fit to all of them is wanted, so that bf16 may do.
        """
        self.check_images(image[None])
        self.check_images(fill[None])
        keep = np.asarray(keep, dtype=bool)
        require(
            regions.shape[:2] == image.shape[:2] and 0 <= regions.min() <= regions.max() < keep.shape[1],
            f"Regions must label the image's pixels with 0 to {keep.shape[1] - 1}.",
        )
        packed = np.ascontiguousarray(np.packbits(keep, axis=1))
        _, first, copies = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        first, copies = np.unique(first[copies], return_inverse=True)  # back in the caller's random order
        job = Perturbations(_planes(image), _planes(fill), _planes(regions), keep[first], averaged, progress)
        logits = self._remembered(job) if len(first) >= FEWEST_TO_REMEMBER else self._runner.perturbed_logits(job)
        return activate(logits, self.signature.activation)[copies]

    def _use(self, runner: Runner) -> None:
        self._runner = runner
        # Explaining another class of the same image asks the same question again.
        self._remembered = lru_cache(JOBS_REMEMBERED)(runner.perturbed_logits)

    def _start_runner(self) -> Runner:
        if scoring_device(self._device) == "cuda":
            from xaigate.scoring.cuda import CudaRunner

            try:
                if CudaRunner.provider not in onnxruntime.get_available_providers():
                    raise ServiceFailed("The installed ONNX Runtime has no CUDA provider; install onnxruntime-gpu.")
                return CudaRunner(self._graph, self.size, len(self.classes), self._precision, self._backend)
            except Exception as error:  # ONNX Runtime's errors share no base class
                if self._device == "cuda":
                    raise ServiceFailed(f"device=cuda failed: {error}") from error
                say(f"Scoring on the CPU. {error}")
                self._device = "cpu"
        return self._cpu_runner(self._graph)

    def _cpu_runner(self, graph: onnx.ModelProto) -> CpuRunner:
        return CpuRunner(graph, self.signature, self._precision if self._backend == "auto" else "fp32")


def _planes(picture: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.atleast_3d(picture).transpose(2, 0, 1))
