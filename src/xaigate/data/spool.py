"""Pixels wait on disk until it is known which images stay, in what order, and whether any has colour."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from xaigate.data.settings import Preprocessing
from xaigate.data.store import MASKS, PIXELS


class Spool:
    def __init__(self, file: BinaryIO, preprocessing: Preprocessing) -> None:
        self.file, self.size, self.stored_size = file, preprocessing.size, preprocessing.stored_size

    def add(self, array: np.ndarray) -> int:
        """Keep a uint8 array, and return where."""
        offset = self.file.tell()
        self.file.write(array.tobytes())
        return offset

    def add_mask(self, mask: np.ndarray | None) -> tuple[int, ...]:
        return (self.add(np.packbits(mask, axis=-1)),) if mask is not None and mask.any() else ()

    def write_store(self, folder: Path, images: pd.DataFrame) -> None:
        """Write the pixels and masks of `images`, in their order.

        Several masks of one image are united. The files are streamed, as mapped pages would count as memory in use.
        """
        shape = (self.stored_size, self.stored_size, int(images["channels"].max()))
        pixels = (
            np.ascontiguousarray(np.broadcast_to(self._read(offset, (*shape[:2], own)), shape))
            for offset, own in zip(images["offset"], images["channels"], strict=True)
        )
        _write_array(folder / PIXELS, (len(images), *shape), pixels)
        packed = (self.size, (self.size + 7) // 8)
        for kind, name in MASKS.items():
            present = [offsets for offsets in images[kind] if offsets]
            masks = (np.bitwise_or.reduce([self._read(offset, packed) for offset in offsets]) for offsets in present)
            _write_array(folder / name, (len(present), *packed), masks)

    def _read(self, offset: int, shape: tuple[int, ...]) -> np.ndarray:
        self.file.seek(offset)
        return np.frombuffer(self.file.read(math.prod(shape)), np.uint8).reshape(shape)


def _write_array(path: Path, shape: tuple[int, ...], rows: Iterator[np.ndarray]) -> None:
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": shape})
        for row in rows:
            file.write(row.data)
