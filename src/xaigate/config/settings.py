"""The settings of one cell. Loading them imports nothing heavy, so a bad one is refused at once."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xaigate.config.files import available, find, read_mapping
from xaigate.config.methods import Method, load_method
from xaigate.config.typed import below, flatten, keys_of, nest, typed
from xaigate.data.settings import DataSettings
from xaigate.errors import require, unknown
from xaigate.metrics.registry import metric_paths
from xaigate.metrics.settings import EvaluateSettings, SanitySettings
from xaigate.models.autoencoder_settings import AutoencoderSettings
from xaigate.models.settings import ModelSettings
from xaigate.scoring.device import Backend, Device, Precision
from xaigate.tracking.settings import TrackingSettings
from xaigate.training.settings import TrainSettings


@dataclass(frozen=True)
class _Plain:
    data: DataSettings = field(default_factory=DataSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    autoencoder: AutoencoderSettings = field(default_factory=AutoencoderSettings)
    evaluate: EvaluateSettings = field(default_factory=EvaluateSettings)
    sanity: SanitySettings = field(default_factory=SanitySettings)
    tracking: TrackingSettings = field(default_factory=TrackingSettings)
    seed: int = 0
    device: Device = "auto"
    precision: Precision = "auto"
    backend: Backend = "auto"
    workspace: Path = Path("outputs")

    def __post_init__(self) -> None:
        require(0 <= self.seed < 2**32, f"seed must be from 0 to {2**32 - 1}, not {self.seed}.")


@dataclass(frozen=True, kw_only=True)
class Settings(_Plain):
    model_name: str
    aug: Method
    explainer: Method
    lime: Method  # its top five segments set the area on which maps without segments are scored

    @property
    def import_paths(self) -> list[str]:
        """Of every augmentation, explainer, segmenter and metric in use."""
        methods = (self.aug, self.explainer, self.lime)
        return [*(path for method in methods for path in method.import_paths), *metric_paths(self.evaluate.metrics)]

    @property
    def expectations(self) -> Path:
        return find("conf/expectations", self.data.expectations, "expectation suite")


BLOCKS = {"data": "default", "model": "resnet18", "aug": "none", "explainer": "lime"}
METHODS = ("aug", "explainer")
KEYS = frozenset(keys_of(_Plain))


def load_settings(overrides: Mapping[str, Any]) -> Settings:
    """`overrides` has dotted keys. `data`, `model`, `aug` and `explainer` choose blocks, which the rest modify."""
    names = {group: typed(str, overrides.get(group, default), group) for group, default in BLOCKS.items()}
    blocks = {"data": read_mapping(find("conf/data", names["data"], "data preset")), "model": _model(names["model"])}
    plain = flatten(blocks, KEYS) | {
        key: value for key, value in overrides.items() if key not in BLOCKS and key.partition(".")[0] not in METHODS
    }
    methods = {group: load_method(group, names[group], below(overrides, group)) for group in METHODS}
    for key in plain.keys() - KEYS:
        options = [f"{group}.{option}" for group, method in methods.items() for option in method.options]
        valid = [*KEYS, *BLOCKS, *options]
        raise unknown("setting", key, [name for name in valid if name.endswith(f".{key}")] or valid)
    checked = typed(_Plain, nest(plain), "")
    checked.data.require_source()
    lime = methods["explainer"] if names["explainer"] == "lime" else load_method("explainer", "lime", {})
    return Settings(**vars(checked) | methods, model_name=Path(names["model"]).name, lime=lime)


def _model(name: str) -> dict[str, Any]:
    """A block in conf/model, or else any timm name."""
    if name in available("conf/model") or name.endswith((".yaml", ".yml")):
        return read_mapping(find("conf/model", name, "model"))
    return {"architecture": name}
