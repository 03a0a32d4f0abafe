"""What to prepare, and how. Imports stay light: bad settings are refused before anything heavy is loaded."""

import re
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, get_args

from xaigate.errors import BadInput, require

Aspect = Literal["stretch", "pad", "crop"]
Window = tuple[float, float]
Names = tuple[str, ...] | str
"""A list, for which one bare name may stand."""

SPLITS = ("train", "val", "test")
MAX_SIZE = 4096


@dataclass(frozen=True)
class Preprocessing:
    """Everything needed to turn a file into the network's input, of `size` × `size`. `window` is (centre, width).

    With `resize`, the image is first brought to that larger size, and the input is its centre.
    """

    size: int = 224
    aspect: Aspect = "stretch"
    window: Window | None = None
    resize: int | None = None

    def __post_init__(self) -> None:
        require(16 <= self.size <= MAX_SIZE, f"data.size must be from 16 to {MAX_SIZE}, not {self.size}.")
        require(self.aspect in get_args(Aspect), f"data.aspect must be stretch, pad or crop, not {self.aspect!r}.")
        if self.window is not None:
            require(
                len(self.window) == 2 and self.window[1] > 1,
                f"data.window must be [centre,width] with a width above 1, not {list(self.window)}.",
            )
            object.__setattr__(self, "window", tuple(self.window))
        require(
            self.size <= self.stored_size <= MAX_SIZE,
            f"data.resize must be from data.size ({self.size}) to {MAX_SIZE}, or null for no crop, not {self.resize}.",
        )
        if self.resize == self.size:
            object.__setattr__(self, "resize", None)

    @property
    def stored_size(self) -> int:
        return self.size if self.resize is None else self.resize

    def shrinks_to(self, other: "Preprocessing") -> bool:
        """Whether `other` shows the same part of a file in the same way, in fewer pixels."""
        same_part = self.size * other.stored_size == other.size * self.stored_size
        return same_part and (self.aspect, self.window) == (other.aspect, other.window) and other.size < self.size

    def to_json(self) -> dict[str, Any]:
        """Format 1 has no `resize`, and is still written wherever it is enough."""
        return {name: value for name, value in asdict(self).items() if name != "resize" or value}


@dataclass(frozen=True)
class PhantomSettings:
    """`marker` names the class whose images get a corner marker."""

    count: int = 600
    classes: tuple[str, ...] = ("healthy", "lesion")
    images_per_patient: int = 3
    marker: str | None = None

    def __post_init__(self) -> None:
        require(
            2 <= len(set(self.classes)) == len(self.classes) <= 4,
            "data.phantoms.classes must be 2 to 4 different names; the first has no lesions.",
        )
        require(self.images_per_patient >= 1, "data.phantoms.images_per_patient must be at least 1.")
        least = 3 * len(self.classes) * self.images_per_patient
        require(
            least <= self.count <= 1_000_000,
            f"data.phantoms.count must be from {least} (a patient per class and split) to 1000000, not {self.count}.",
        )
        require(
            self.marker is None or self.marker in self.classes,
            f"data.phantoms.marker must be one of {', '.join(self.classes)}, not {self.marker!r}.",
        )


@dataclass(frozen=True)
class DataSettings:
    """docs/data.md describes every field. Paths and glob patterns are relative to `root`."""

    name: str | None = None
    root: str | None = None
    prepared: str | None = None
    phantoms: PhantomSettings = field(default_factory=PhantomSettings)
    expectations: str = "default"
    seed: int = 0

    size: int = 224
    aspect: Aspect = "stretch"
    window: Window | None = None
    resize: int | None = None

    images: Names = ()
    exclude: Names = ()
    labels: Literal["auto", "folders", "table"] = "auto"
    class_level: int | None = None

    table: Names = ()
    table_header: Names = ()
    file_column: Names = ()
    label_column: Names = ()
    one_hot_columns: Names = ()
    patient_column: Names = ()
    split_column: Names = ()
    lesion_columns: Names = ()
    organ_columns: Names = ()
    subgroups: Names = ()
    patient_pattern: str | None = None
    dicom_patients: bool = True

    lesion_folders: Names = ()
    organ_folders: Names = ()
    lesion_suffixes: Names = ()
    organ_suffixes: Names = ()
    masks: Literal["auto", "lesion", "organ"] = "auto"
    annotations: Names = ()
    lesion_labels: Names = ()
    organ_labels: Names = ()
    annotation_frame: Literal["stored", "upright"] = "stored"

    drop: Names = ()
    rename: dict[str, str] = field(default_factory=dict)
    max_per_class: int | None = None

    split_lists: Names = ()
    resplit: bool = False
    test_share: float = 0.15
    val_share: float = 0.15
    near_duplicates: bool = True

    unreadable: Literal["stop", "skip"] = "stop"
    unmatched: Literal["stop", "skip"] = "stop"
    leaks: Literal["stop", "drop"] = "stop"
    conflicts: Literal["stop", "drop"] = "stop"

    def __post_init__(self) -> None:
        for setting in fields(self):
            if setting.type == Names:
                value = getattr(self, setting.name)
                object.__setattr__(self, setting.name, (value,) if isinstance(value, str) else tuple(value))
        object.__setattr__(self, "window", self.preprocessing.window)
        require(not (self.root and self.prepared), "Give data.root or data.prepared, not both.")
        require(self.root != "" and self.prepared != "", "data.root and data.prepared must not be empty.")
        require(self.seed >= 0, f"data.seed must not be negative, not {self.seed}.")
        for name in ("test_share", "val_share"):
            share = getattr(self, name)
            require(0 < share < 1, f"data.{name} must lie between 0 and 1, not {share}.")
        require(self.class_level is None or self.class_level >= 1, "data.class_level counts folders from 1.")
        require(self.max_per_class is None or self.max_per_class >= 3, "data.max_per_class must be at least 3.")
        require(
            not (self.label_column and self.one_hot_columns),
            "Give data.label_column or data.one_hot_columns, not both.",
        )
        try:
            re.compile(self.patient_pattern or "")
        except re.error as error:
            raise BadInput(f"data.patient_pattern is not a regular expression: {error}.") from error

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.size, self.aspect, self.window, self.resize)

    def require_source(self) -> None:
        """Not part of construction, as a preset is loaded before the root is laid over it."""
        require(
            self.root or self.prepared or self.name in (None, "phantoms"),
            f"The data set {self.name!r} needs data.root=DIR, the folder of your download; see docs/datasets.md.",
        )
        require(self.root or not self.subgroups, "data.subgroups names columns of a table under data.root.")
