"""Near duplicates: copies of an image that were resized, recompressed, flipped or re-contrasted.

Scans of one body part share their outline, so the comparison is of fine detail: a band of spatial frequencies,
divided by its local strength. Two images are copies if that detail correlates, under some flip.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy.fft import dct
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

SIDE = 48
MIN_CORRELATION = 0.85
"""Altered copies typically reach 0.97; the most alike of 1,200 different chest X-rays reach 0.65."""
MIN_KEY_CORRELATION = 0.55
FREQUENCIES = slice(4, 20)
LEAF = 1024
TREES = 16

_IDENTITY = np.eye(SIDE, dtype=np.float32)
_BLUR, _WIDE_BLUR = (gaussian_filter1d(_IDENTITY, sigma, axis=0, mode="nearest") for sigma in (1.5, 3))
_COSINES = dct(_IDENTITY, axis=0, norm="ortho")[FREQUENCIES]


def signature(image: Image.Image) -> np.ndarray:
    """The image's detail as int8, SIDE×SIDE."""
    grey = np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32)
    detail = grey - _BLUR @ grey @ _BLUR.T
    strength = np.sqrt(_WIDE_BLUR @ detail**2 @ _WIDE_BLUR.T)
    # The constant keeps rounding noise in a flat image from passing for detail.
    detail /= strength + 0.3 * strength.mean() + 0.05
    return (32 * (detail - detail.mean())).round().clip(-127, 127).astype(np.int8)


def families(signatures: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of the `rows` of `signatures`, a number that it shares with its copies, and with theirs.

    Up to LEAF images are all compared with each other. More are sorted into the leaves of random projection trees,
    by a key that flips do not change, and compared within each leaf: the work grows as N log N.
    """
    if len(rows) <= LEAF:
        return _copies(signatures[rows])
    family = np.arange(len(rows))
    keys = _keys(signatures, rows)
    generator = np.random.default_rng(0)
    for _ in range(TREES):
        merged = np.arange(len(rows))
        for leaf in _leaves(keys, np.arange(len(rows)), generator):
            leaf_keys = keys[leaf]
            alike = (leaf_keys @ leaf_keys.T > MIN_KEY_CORRELATION) & (family[leaf, None] != family[leaf])
            suspects = leaf[alike.any(axis=1)]
            if len(suspects):
                merged[suspects] = suspects[_copies(signatures[rows[suspects]])]
        family = join(family, merged)
    return family


def join(*partitions: np.ndarray) -> np.ndarray:
    """The finest grouping that keeps together whatever shares a number in any partition; -1 joins nothing."""
    count = len(partitions[0])
    rows, columns, nodes = [], [], count
    for partition in partitions:
        known = np.flatnonzero(partition >= 0)
        rows.append(known)
        columns.append(nodes + partition[known])
        nodes += int(partition.max(initial=-1)) + 1
    edges = np.concatenate(rows), np.concatenate(columns)
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(nodes, nodes))
    return connected_components(graph, directed=False)[1][:count].astype(np.int64)


def _copies(signatures: np.ndarray) -> np.ndarray:
    """For each signature, the index of the first one in its family."""
    detail = signatures.astype(np.float32)
    detail /= np.linalg.norm(detail, axis=(1, 2), keepdims=True).clip(1e-6)
    flat = detail.reshape(len(detail), -1)
    alike = np.zeros((len(detail), len(detail)), bool)
    for flipped in (detail, detail[:, ::-1], detail[:, :, ::-1], detail[:, ::-1, ::-1]):
        alike |= flat @ np.ascontiguousarray(flipped).reshape(flat.shape).T > MIN_CORRELATION
    component = connected_components(alike, directed=False)[1]
    return np.unique(component, return_index=True)[1][component]


def _keys(signatures: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Unit vectors of the magnitudes of cosine coefficients, since a flip changes only their signs."""
    keys = np.empty((len(rows), len(_COSINES) ** 2), np.float32)
    for start in range(0, len(rows), LEAF):
        coefficients = _COSINES @ signatures[rows[start : start + LEAF]].astype(np.float32) @ _COSINES.T
        keys[start : start + LEAF] = np.abs(coefficients).reshape(len(coefficients), -1)
    # What all of the set's images have in common is taken out.
    keys -= keys.mean(axis=0)
    keys /= np.sqrt(np.einsum("ij,ij->j", keys, keys) / len(keys)).clip(1e-6)
    keys -= keys.mean(axis=1, keepdims=True)
    keys /= np.sqrt(np.einsum("ij,ij->i", keys, keys)).clip(1e-6)[:, None]
    return keys


def _leaves(keys: np.ndarray, members: np.ndarray, generator: np.random.Generator) -> Iterator[np.ndarray]:
    if len(members) <= LEAF:
        yield members
        return
    direction = generator.standard_normal(keys.shape[1], np.float32)
    along = np.concatenate([keys[part] @ direction for part in np.array_split(members, len(members) // LEAF)])
    for half in np.array_split(members[np.argsort(along, kind="stable")], 2):
        yield from _leaves(keys, half, generator)
