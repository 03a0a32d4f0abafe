import re
from dataclasses import dataclass

from xaigate.errors import require


@dataclass(frozen=True)
class TrackingSettings:
    experiment: str | None = None  # by default MLFLOW_EXPERIMENT_NAME, or "xaigate"; a study uses its own name
    name: str | None = None  # in the registry; by default the study's or the data set's
    images: bool = True  # false keeps every pixel of the user's images out of MLflow

    def __post_init__(self) -> None:
        require(
            self.name is None or self.name == registry_name(self.name),
            f"tracking.name may hold only letters, digits and _ . - and {self.name!r} does not.",
        )


def registry_name(text: str) -> str:
    """Safe inside a models:/ URI."""
    return re.sub(r"[^\w.-]+", "_", text)
