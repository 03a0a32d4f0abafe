"""A prepared set: a manifest and memory-mapped pixels, in a folder that names no file and no patient."""

import copy
import hashlib
import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaigate.data.geometry import centre
from xaigate.data.settings import SPLITS, Preprocessing
from xaigate.data.splits import fold_split
from xaigate.errors import BadInput, require, unknown

FORMAT_VERSION = 2  # 2 adds the crop; a set without one is written as 1
DESCRIPTION = "dataset.json"
MANIFEST = "manifest.parquet"
PIXELS = "pixels.npy"
MASKS = {"lesion": "lesions.npy", "organ": "organs.npy"}
"""One bit a pixel, and only for the rows that have such a mask. Masks are stored cropped, so even with no rows their
shape puts the crop into the digest."""
REPORT = "report.html"
REPORT_WITHOUT_IMAGES = "report_without_images.html"


class PreparedSet:
    """Row i of `manifest` describes `pixels[i]`."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.description = _read_description(self.folder)
        self.name: str = self.description["name"]
        self.digest: str = self.description["digest"]
        self.classes: tuple[str, ...] = tuple(self.description["classes"])
        self.preprocessing = Preprocessing(**self.description["preprocessing"])
        self.report = self.folder / REPORT
        self.report_without_images = self.folder / REPORT_WITHOUT_IMAGES
        self.manifest_path = self.folder / MANIFEST
        needed = [self.folder / name for name in (DESCRIPTION, MANIFEST, PIXELS, *MASKS.values())]
        missing = [path.name for path in needed if not path.is_file()]
        require(not missing, f"The prepared set {self.folder} lacks {', '.join(missing)}; prepare or pull it again.")
        self.files = (*needed, self.report, self.report_without_images)
        self.manifest = pd.read_parquet(self.manifest_path)

    def __len__(self) -> int:
        return len(self.manifest)

    def __getstate__(self) -> dict[str, Any]:
        # A worker maps the files again instead of being sent their contents.
        return {name: value for name, value in vars(self).items() if name not in ("pixels", "uncropped", "_masks")}

    @cached_property
    def labels(self) -> np.ndarray:
        """int64 indices into `classes`."""
        return pd.Index(self.classes).get_indexer(self.manifest["label"]).astype(np.int64)

    @cached_property
    def pixels(self) -> np.ndarray:
        """What the network sees: read-only uint8, N×H×W×C, with one channel when every image is grey."""
        kept = centre(self.preprocessing.stored_size, self.preprocessing.size)
        return self.uncropped[:, kept, kept]

    @cached_property
    def uncropped(self) -> np.ndarray:
        """`pixels` with the margin that the crop takes off, if there is one."""
        return self._mapped(PIXELS, len(self))

    def rows(self, split: str) -> np.ndarray:
        if split not in SPLITS:
            raise unknown("split", split, SPLITS)
        return np.flatnonzero(self.manifest["split"] == split)

    def image(self, row: int) -> np.ndarray:
        """uint8, H×W×3."""
        pixels = np.asarray(self.pixels[row])
        return pixels.repeat(3 // pixels.shape[-1], axis=-1)

    def lesion(self, row: int) -> np.ndarray | None:
        """bool H×W, or None when the mask is absent or blank."""
        return self._mask("lesion", row)

    def organ(self, row: int) -> np.ndarray | None:
        """bool H×W, or None when the mask is absent or blank."""
        return self._mask("organ", row)

    def with_fold(self, fold: int, folds: int) -> "PreparedSet":
        """The same images, with fold number `fold` (from 0) of `folds` as the test split."""
        groups = self.manifest["group"].to_numpy()
        split = fold_split(self.labels, groups, fold, folds, self.description["val_share"], self.description["seed"])
        view = copy.copy(self)
        view.manifest = self.manifest.assign(split=split)
        return view

    @cached_property
    def _masks(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        masks = {}
        for kind, name in MASKS.items():
            present = self.manifest[f"has_{kind}"].to_numpy()
            masks[kind] = self._mapped(name, present.sum()), np.where(present, present.cumsum() - 1, -1)
        return masks

    def _mask(self, kind: str, row: int) -> np.ndarray | None:
        packed, position = self._masks[kind]
        if position[row] < 0:
            return None
        return np.unpackbits(np.asarray(packed[position[row]]), axis=-1, count=self.preprocessing.size).view(bool)

    def _mapped(self, name: str, rows: int) -> np.ndarray:
        damaged = f"{self.folder / name} is damaged; remove its folder, then prepare or pull the set again."
        try:
            array = np.load(self.folder / name, mmap_mode="r")
        except (ValueError, EOFError) as error:
            raise BadInput(damaged) from error
        require(len(array) == rows, damaged)
        return array


def content_digest(folder: Path) -> str:
    """Of the pixels, masks and manifest as they are on disk now; the same in any clone."""
    arrays = []
    for name in (PIXELS, *MASKS.values()):
        with (folder / name).open("rb") as file:
            arrays.append(hashlib.file_digest(file, "sha256").hexdigest())
    content = json.dumps([arrays, pd.read_parquet(folder / MANIFEST).to_dict("list")])
    return hashlib.sha256(content.encode()).hexdigest()[:32]


def _read_description(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        version = description["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadInput(
            f"{folder} is not a prepared set: it has no readable {DESCRIPTION}. For raw files, use data.root."
        ) from error
    require(
        version <= FORMAT_VERSION,
        f"{folder} has format version {version} and this xaigate reads up to {FORMAT_VERSION}; upgrade xaigate.",
    )
    require(description.get("validated") is True, f"{folder} did not pass validation; prepare it again.")
    return description
