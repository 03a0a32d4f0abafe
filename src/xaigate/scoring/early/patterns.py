"""Which perturbations look the same from each position of a layer. A table has one row for each that differs."""

import numpy as np

from xaigate.scoring.early.layers import PADDING, Layer

MOST_IN_REACH = 52  # a pattern is told by a number with a bit for each region, which must be exact in float64


def reach_of_pixels(regions: np.ndarray, count: int) -> np.ndarray:
    """Positions×words of 64 bits: the regions on which each pixel depends."""
    reach = np.zeros((regions[0].size, -(-count // 64)), np.uint64)
    for labels in regions.reshape(len(regions), -1).astype(np.uint64):
        reach[np.arange(len(labels)), labels // 64] |= 1 << labels % 64
    return reach


def reach_of(layer: Layer, reaches: dict[Layer, np.ndarray]) -> np.ndarray:
    reach = np.bitwise_or.reduce([reaches[earlier] for earlier in layer.inputs])
    if layer.window is None:
        return reach
    with_padding = np.vstack([reach, np.zeros_like(reach[:1])])
    return np.bitwise_or.reduce(with_padding[layer.window.T])


class Patterns:
    """Rows run position by position, and one more row, of zeros, stands for padding."""

    def __init__(self, reach: np.ndarray, keep: np.ndarray) -> None:
        """`keep` is float64, D×N. Positions that depend on the same regions form a group, and share their patterns."""
        as_bytes = np.ascontiguousarray(reach, "<u8").view(np.uint8)
        _, first, group = np.unique(
            as_bytes.view(f"V{as_bytes.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        seen = np.unpackbits(as_bytes[first], axis=1, count=len(keep), bitorder="little")
        codes = ((seen * 2.0 ** (seen.cumsum(axis=1) - 1.0)) @ keep).astype(np.int64)
        # Short integers get a radix sort.
        order = codes.astype(np.min_scalar_type(codes.max())).argsort(axis=1, kind="stable")
        is_new = np.diff(np.take_along_axis(codes, order, axis=1), axis=1, prepend=-1) != 0
        counts, self._samples = is_new.sum(axis=1), keep.shape[1]
        numbers = np.zeros((len(codes) + 1, self._samples), np.int32)
        np.put_along_axis(numbers[:-1], order, is_new.cumsum(axis=1) - 1, axis=1)
        self._numbers, self._examples = numbers.ravel(), order[is_new]
        self._first_example = (counts.cumsum() - counts)[group]
        # Both end with an entry for PADDING.
        self._numbers_from = np.append(group, len(codes)) * self._samples
        self._first_row = np.append(0, counts[group].cumsum())
        self.count = int(self._first_row[PADDING])

    def rows(self, positions: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return self._first_row[positions] + self._numbers[self._numbers_from[positions] + samples]

    def examples(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Of each of these rows: its position, and a perturbation that shows its pattern there."""
        rows = np.arange(start, stop)
        positions = self._first_row.searchsorted(rows, side="right") - 1
        return positions, self._examples[self._first_example[positions] + rows - self._first_row[positions]]
