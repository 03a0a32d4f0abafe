"""Cases and phantoms, decoded on every core into one table and a spool of pixels."""

import hashlib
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
from xaigate.data.geometry import fit, turn
from xaigate.data.images import Decoded, decode
from xaigate.data.masks import decode_mask, fit_mask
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
    """`pixels` (H×W×C) and the masks are at the stored size; the rest describes the original."""

    case: Case
    id: str
    traits: tuple[str, str, int, int]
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
    case.patient = case.patient or decoded.patient
    pixels = np.atleast_3d(np.asarray(fit(image, settings.size, settings.aspect)))
    return Sample(case, image_id(image), (decoded.format, decoded.mode, *image.size), pixels, lesion, organ)


def case_sample(case: Case, root: Path, settings: DataSettings) -> Sample:
    decoded = decode(root / case.path, settings.window)
    masks = [
        np.any([fit_mask(turn(*decode_mask(root / p)), settings.size, settings.aspect) for p in paths], axis=0)
        if paths
        else None
        for paths in (case.lesion, case.organ)
    ]
    return _sample(case, decoded, masks[0], masks[1], settings)


def phantom_sample(index: int, settings: DataSettings) -> Sample:
    phantom = draw_phantom(index, settings.phantoms, settings.size, settings.seed)
    case = Case(f"phantom-{index:07}", phantom.label, patient=str(phantom.patient))
    return _sample(
        case, Decoded(Image.fromarray(phantom.image), "phantom", "L"), phantom.lesion, phantom.organ, settings
    )


def load_samples(
    items: Sequence[Item], load: Callable[[Item], Sample], spool: Spool, settings: DataSettings, notes: Notes
) -> pd.DataFrame:
    """A row for each readable item."""
    rows, faults = [], []
    for sample in track(_on_every_core(items, load), "Reading images", len(items)):
        if isinstance(sample, str):
            faults.append(sample)
            continue
        case, pixels = sample.case, sample.pixels
        known = (sample.id, case.path, case.label, case.split, case.patient, *sample.traits)
        stored = (pixels.shape[-1], spool.add(pixels), spool.add_mask(sample.lesion), spool.add_mask(sample.organ))
        rows.append((*known, int(np.ptp(pixels)), *stored, *case.subgroups))
    notes.stop_or_skip(faults, "Files that cannot be read", "unreadable", settings.unreadable, most=len(faults))
    require(rows, "No image could be read.")
    return pd.DataFrame(rows, columns=[*COLUMNS, *(f"subgroup_{name}" for name in settings.subgroups)])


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
