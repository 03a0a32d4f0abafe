"""A model on disk: safetensors weights, an ONNX graph and a JSON description. Nothing is pickled."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import onnx

from xaigate.errors import BadInput, require
from xaigate.models.graph import Signature, sign
from xaigate.models.settings import COLOUR_MIXES, ModelSettings, StockModel

if TYPE_CHECKING:
    from xaigate.models.network import Network

FORMAT_VERSION = 2  # 2 adds the crop and the answer "unknown"; a bundle with neither is written as 1
DESCRIPTION, WEIGHTS, GRAPH = "bundle.json", "weights.safetensors", "model.onnx"


@dataclass(frozen=True)
class TrainedOn:
    name: str
    digest: str
    fold: int = 0
    folds: int = 1  # 1: the set's own split


@dataclass(frozen=True)
class Bundle:
    folder: Path
    signature: Signature
    model: ModelSettings | StockModel | None  # None: an imported graph, with no torch weights
    data: TrainedOn | None  # None: imported, so its training data is unknown

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / DESCRIPTION).is_file():
            refuse_autoencoder(folder, str(folder))
            raise BadInput(f"{folder} is not a model bundle: it has no {DESCRIPTION}.")
        stored = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        require(
            stored["format_version"] <= FORMAT_VERSION,
            f"The bundle {folder} has format {stored['format_version']}; this xaigate reads up to {FORMAT_VERSION}.",
        )
        data = TrainedOn(**stored["data"]) if stored["data"] else None
        bundle = cls(folder, Signature.from_json(stored["signature"]), _model_from_json(stored["model"]), data)
        for file in bundle.files:
            require(file.is_file(), f"{folder} is not a model bundle: it has no {file.name}.")
        return bundle

    @property
    def has_weights(self) -> bool:
        return self.model is not None

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in (DESCRIPTION, WEIGHTS, GRAPH) if name != WEIGHTS or self.has_weights]

    def write(self, network: "Network") -> None:
        from safetensors.torch import save_file

        from xaigate.models.export import export

        self.write_graph(export(network, self.signature.preprocessing.size))
        save_file({name: tensor.contiguous() for name, tensor in network.state_dict().items()}, self.folder / WEIGHTS)

    def write_graph(self, graph: onnx.ModelProto) -> None:
        """All but the torch weights."""
        self.folder.mkdir(parents=True)
        sign(graph, self.signature)
        onnx.save(graph, self.folder / GRAPH)
        model = self.model
        if isinstance(model, ModelSettings):
            model = replace(model, weights=Path(model.weights).name)
        plain = self.signature.preprocessing.resize is None and self.signature.unknown_below is None
        description = {
            "format_version": 1 if plain else FORMAT_VERSION,
            "signature": self.signature.to_json(),
            "model": asdict(model) if model else None,
            "data": asdict(self.data) if self.data else None,
        }
        (self.folder / DESCRIPTION).write_text(json.dumps(description, indent=2), encoding="utf-8")

    def network(self) -> "Network":
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        from xaigate.models.network import build_network

        size = self.signature.preprocessing.size
        if isinstance(self.model, ModelSettings):
            network = build_network(replace(self.model, weights="random"), len(self.signature.classes), size)
        elif self.model:
            from xaigate.models.stock import StockNetwork, build_body

            unset = (1.0,) * len(COLOUR_MIXES[self.model.colour])  # the normalisation is among the weights
            network = StockNetwork(build_body(self.model, size), self.model, unset, unset)
        else:
            raise BadInput(f"The bundle {self.folder} holds a graph and no torch weights.")
        try:
            network.load_state_dict(load_file(self.folder / WEIGHTS))
        except (SafetensorError, RuntimeError) as error:
            raise BadInput(f"The weights in {self.folder} are damaged, or are another network's: {error}") from error
        return network.eval()


def refuse_autoencoder(folder: Path, name: str) -> None:
    """For a folder without a bundle. The two kinds of model share a registry, and are easily mixed up."""
    require(
        not any(any(folder.glob(f"{'*/' * depth}autoencoder.json")) for depth in range(3)),
        f"{name} is an autoencoder, not a classifier. Name a classifier as the model, and give this one to ABELE: "
        f"xaigate explain MODEL explainer=abele explainer.autoencoder={name}",
    )


def _model_from_json(stored: dict[str, Any] | None) -> ModelSettings | StockModel | None:
    if stored is None:
        return None
    if "library" in stored:
        return StockModel(**stored)
    return replace(ModelSettings(**stored), hidden=tuple(stored["hidden"]))
