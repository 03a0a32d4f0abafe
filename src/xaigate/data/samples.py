"""Cases and phantoms, decoded on every core into one table and a spool of pixels."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
from PIL import Image

from xaigate.data.cases import Case, Notes
from xaigate.data.duplicates import SIDE, signature
from xaigate.data.geometry import crop_centre, fit
from xaigate.data.images import Decoded, decode
from xaigate.data.outlines import outline
from xaigate.data.phantoms import draw_phantom
from xaigate.data.settings import DataSettings
from xaigate.data.spool import Spool
from xaigate.errors import BadInput, require
from xaigate.machine import cores
from xaigate.progress import track

Item = TypeVar("Item")
COLUMNS = "id path label split patient format mode width height contrast channels offset lesion organ".split()  # noqa: SIM905


@dataclass
class Sample:
    """`pixels` (H×W×C) are at the stored size and the masks at the network's; the rest describes the original."""

    case: Case
    id: str
    traits: tuple[str, str, int, int]
    turned: bool
    signature: np.ndarray
    pixels: np.ndarray
    lesion: np.ndarray | None
    organ: np.ndarray | None


def image_id(image: Image.Image) -> str:
    """A hash of the pixels at full size, so that it does not depend on the file's name or format, or on data.size."""
    digest = hashlib.sha256(f"{image.mode}{image.size}".encode())
    digest.update(image.tobytes())
    return digest.hexdigest()[:16]


def _sample(
    case: Case, decoded: Decoded, lesion: np.ndarray | None, organ: np.ndarray | None, settings: DataSettings
) -> Sample:
    image = decoded.image
    if settings.dicom_patients:
        case.patient = case.patient or decoded.patient
    pixels = np.atleast_3d(np.asarray(fit(image, settings.preprocessing.stored_size, settings.aspect)))
    lesion, organ = (None if mask is None else crop_centre(mask, settings.size) for mask in (lesion, organ))
    traits = (decoded.format, decoded.mode, *image.size)
    return Sample(case, image_id(image), traits, decoded.orientation > 1, signature(image), pixels, lesion, organ)


def case_sample(case: Case, root: Path, settings: DataSettings) -> Sample:
    path = root / case.path
    decoded = decode(path, settings.window)
    lesion, organ = (outline(sources, decoded, path, root, settings) for sources in (case.lesion, case.organ))
    return _sample(case, decoded, lesion, organ, settings)


def phantom_sample(index: int, settings: DataSettings) -> Sample:
    phantom = draw_phantom(index, settings.phantoms, settings.preprocessing.stored_size, settings.seed)
    case = Case(f"phantom-{index:07}", phantom.label, patient=str(phantom.patient))
    return _sample(
        case, Decoded(Image.fromarray(phantom.image), "phantom", "L"), phantom.lesion, phantom.organ, settings
    )


def load_samples(
    items: Sequence[Item], load: Callable[[Item], Sample], spool: Spool, settings: DataSettings, notes: Notes
) -> tuple[pd.DataFrame, np.ndarray]:
    """A row and a signature for each readable item."""
    rows: list[tuple[object, ...]] = []
    signatures = np.empty((len(items), SIDE, SIDE), np.int8)
    faults, turned = [], 0
    for sample in track(_on_every_core(items, load), "Reading images", len(items)):
        if isinstance(sample, str):
            faults.append(sample)
            continue
        case, pixels = sample.case, sample.pixels
        signatures[len(rows)] = sample.signature
        turned += sample.turned and bool(case.lesion or case.organ)
        known = (sample.id, as_text(case.path), as_text(case.label), case.split, case.patient and as_text(case.patient))
        stored = (pixels.shape[-1], spool.add(pixels), spool.add_mask(sample.lesion), spool.add_mask(sample.organ))
        rows.append((*known, *sample.traits, int(np.ptp(pixels)), *stored, *case.subgroups))
    notes.stop_or_skip(faults, "Files that cannot be read", "unreadable", settings.unreadable, most=len(faults))
    require(rows, "No image could be read.")
    if turned:
        notes.add(
            f"{turned} annotated images have an EXIF orientation. Check their overlays: unless its shape or format "
            f"tells, an annotation is taken as drawn on the {settings.annotation_frame} pixels (data.annotation_frame)."
        )
    return pd.DataFrame(rows, columns=[*COLUMNS, *(f"subgroup_{name}" for name in settings.subgroups)]), signatures


def as_text(name: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which Parquet and HTML cannot."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _on_every_core(items: Sequence[Item], load: Callable[[Item], Sample], batch: int = 16) -> Iterator[Sample | str]:
    """Samples or faults, in order. Only a few batches are under way at a time, which bounds the memory."""

    def attempt(item: Item) -> Sample | str:
        try:
            return load(item)
        except BadInput as error:
            return str(error)

    under_way: deque[Future[list[Sample | str]]] = deque()
    with ThreadPoolExecutor(cores()) as pool:
        for start in range(0, len(items), batch):
            under_way.append(pool.submit(list, map(attempt, items[start : start + batch])))
            if len(under_way) > 2 * cores():
                yield from under_way.popleft().result()
        for future in under_way:
            yield from future.result()
