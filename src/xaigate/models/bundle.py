"""A model on disk: safetensors weights, an ONNX graph and a JSON description. Nothing is pickled."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import onnx

from xaigate.errors import require
from xaigate.models.graph import Signature, sign
from xaigate.models.settings import ModelSettings

if TYPE_CHECKING:
    from xaigate.models.network import Network

FORMAT_VERSION = 1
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
    model: ModelSettings
    data: TrainedOn

    @classmethod
    def open(cls, folder: Path) -> Self:
        for name in (DESCRIPTION, WEIGHTS, GRAPH):
            require((folder / name).is_file(), f"{folder} is not a model bundle: it has no {name}.")
        stored = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
        require(
            stored["format_version"] <= FORMAT_VERSION,
            f"The bundle {folder} has format {stored['format_version']}; this xaigate reads up to {FORMAT_VERSION}.",
        )
        model = ModelSettings(**stored["model"] | {"hidden": tuple(stored["model"]["hidden"])})
        return cls(folder, Signature.from_json(stored["signature"]), model, TrainedOn(**stored["data"]))

    def write(self, network: "Network") -> None:
        from safetensors.torch import save_file

        from xaigate.models.export import export

        self.folder.mkdir(parents=True)
        save_file({name: tensor.contiguous() for name, tensor in network.state_dict().items()}, self.folder / WEIGHTS)
        graph = export(network, self.signature.preprocessing.size)
        sign(graph, self.signature)
        onnx.save(graph, self.folder / GRAPH)
        description = {
            "format_version": FORMAT_VERSION,
            "signature": asdict(self.signature),
            "model": asdict(replace(self.model, weights=Path(self.model.weights).name)),
            "data": asdict(self.data),
        }
        (self.folder / DESCRIPTION).write_text(json.dumps(description, indent=2), encoding="utf-8")

    def network(self) -> "Network":
        from safetensors.torch import load_file

        from xaigate.models.network import build_network

        empty = replace(self.model, weights="random")
        network = build_network(empty, len(self.signature.classes), self.signature.preprocessing.size)
        network.load_state_dict(load_file(self.folder / WEIGHTS))
        return network.eval()
