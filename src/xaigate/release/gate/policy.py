"""What a model must show to be promoted. Imports stay light, so that a bad policy is refused at once."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from xaigate.config.files import SHIPPED, find, read_mapping
from xaigate.config.methods import Method, load_method
from xaigate.config.typed import below, typed
from xaigate.errors import BadInput, require, unknown
from xaigate.plugins import resolve
from xaigate.steps.folders import digest_of

if TYPE_CHECKING:
    from xaigate.explainers.base import Explainer

# Without these, nothing that the other checks measure would mean anything.
FOUNDATIONS = ("data_integrity", "leakage", "onnx_parity", "outputs")
WAIVABLE = (
    "held_out",
    "accuracy",
    "sensitivity",
    "champion",
    "sanity",
    "faithfulness",
    "localisation",
    "organ_hidden",
    "lesion_hidden",
)
FEWEST_IMAGES = 4


@dataclass(frozen=True, kw_only=True)
class Policy:
    """conf/gate/default.yaml holds the defaults, and describes each field."""

    name: str
    waive: tuple[str, ...]
    accuracy_floor: float
    sensitivity_floor: float
    class_floors: dict[str, float]
    champion_margin: float
    champion_strict: bool
    explainer: Method
    images: int
    sanity_images: int
    sanity_samples: int
    most_images: int | None
    region: Literal["auto", "lesion", "organ"]
    lift_floor: float
    dilation: float
    hidden_auc_limit: float
    hidden_auc_strict: bool
    lesion_effect_floor: float

    def __post_init__(self) -> None:
        for check in self.waive:
            require(check not in FOUNDATIONS, f"The check {check} cannot be waived; only --override gets past it.")
            if check not in WAIVABLE:
                raise unknown("check in gate.waive:", check, WAIVABLE)
        shares = ("accuracy_floor", "sensitivity_floor", "champion_margin", "dilation", "lesion_effect_floor")
        floors = {f"class_floors.{name}": floor for name, floor in self.class_floors.items()}
        for key, share in ({key: getattr(self, key) for key in shares} | floors).items():
            require(0 <= share < 1, f"gate.{key} must be at least 0 and below 1, not {share}.")
        require(
            0.5 < self.hidden_auc_limit < 1,
            f"gate.hidden_auc_limit must lie between 0.5, which is chance, and 1, not {self.hidden_auc_limit}.",
        )
        require(self.lift_floor >= 1, f"gate.lift_floor must be at least 1, which is chance, not {self.lift_floor}.")
        for key in ("images", "sanity_images", "most_images"):
            count = getattr(self, key)
            require(count is None or count >= FEWEST_IMAGES, f"gate.{key} must be at least {FEWEST_IMAGES}: {count}.")
        require(self.sanity_samples >= 10, f"gate.sanity_samples must be at least 10, not {self.sanity_samples}.")

    @property
    def digest(self) -> str:
        return digest_of(self.to_json())

    def to_json(self) -> dict[str, Any]:
        """Enough to run the same gate again, without conf/."""
        return asdict(self) | {"waive": list(self.waive)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return typed(cls, dict(stored), "gate")

    def with_more_evidence(self) -> Self:
        """The same limits, starting from twice the images."""
        most = self.most_images and 2 * self.most_images
        return replace(self, images=2 * self.images, sanity_images=2 * self.sanity_images, most_images=most)

    def build_explainer(self) -> "Explainer":
        """A policy may come back from a shared store, so what it names is not called unless it is an explainer."""
        from xaigate.explainers.base import Explainer

        kind = resolve(self.explainer.path, "gate.explainer")
        require(
            isinstance(kind, type) and issubclass(kind, Explainer),
            f"gate.explainer names {self.explainer.path}, which is not an explainer.",
        )
        require(
            kind.weighs_evidence,
            f"gate.explainer={self.explainer.name} does not say which regions speak for a class, which the gate needs.",
        )
        require(
            not self.explainer.instance.refined,
            f"gate.explainer={self.explainer.name} erases the weight outside the organ, which shows a shortcut.",
        )
        return self.explainer.instance


KEYS = frozenset(field.name for field in fields(Policy)) - {"name"}


def load_policy(overrides: Mapping[str, Any]) -> tuple[Policy, dict[str, Any]]:
    """The policy that `gate=NAME` and `gate.key=value` describe, and the overrides that are left."""
    remaining = {key: value for key, value in overrides.items() if key.partition(".")[0] != "gate"}
    for key in remaining:
        if key.partition(".")[0] in ("explainer", "sanity", "evaluate"):
            raise BadInput(f"{key} does not affect the gate, whose policy has its own settings, as gate.explainer.")
    name = typed(str, overrides.get("gate", "default"), "gate")
    values: dict[str, Any] = {}
    for layer in (
        read_mapping(SHIPPED / "conf/gate/default.yaml"),
        read_mapping(find("conf/gate", name, "gate policy")),
        below(overrides, "gate"),
    ):
        if layer.get("explainer", values.get("explainer")) != values.get("explainer"):
            values = {key: value for key, value in values.items() if key in KEYS}  # the other explainer's options go
        values |= layer
    options = below(values, "explainer")
    for key in values.keys() - KEYS - {f"explainer.{option}" for option in options}:
        raise unknown("setting", f"gate.{key}", (f"gate.{known}" for known in KEYS))
    plain = {key: values[key] for key in KEYS} | {
        "name": Path(name).stem,
        "waive": [values["waive"]] if isinstance(values["waive"], str) else values["waive"],
        "explainer": load_method("explainer", typed(str, values["explainer"], "gate.explainer"), options),
    }
    return Policy.from_json(plain), remaining
